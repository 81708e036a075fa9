# One job after another, in this process.
name: none
