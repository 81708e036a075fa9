# Branch E: all three.
defaults: [sensor, actuator, radar]
