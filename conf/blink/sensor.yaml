# Branch B: one joint's velocity reads zero.
sensor: {background: true, impact: true}
