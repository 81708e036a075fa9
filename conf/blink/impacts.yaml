# What stage 2 trains under: blinks from hits alone.
sensor: {impact: true}
radar: {impact: true}
