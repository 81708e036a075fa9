# Several jobs at once on this machine, sharing out its cores or GPUs.
name: local
jobs: auto # one per GPU; else one per two cores, and at least two
