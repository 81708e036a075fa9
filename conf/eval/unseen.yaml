# Each joint locked, weakened and unpowered, and the ladder of projectile speeds.
conditions: [faults, speeds]
