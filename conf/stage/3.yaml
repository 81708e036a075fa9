# From stage 2, and with its schedule: under projectiles, and the blinks of `blink`.
defaults: ["2"]
