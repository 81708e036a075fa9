# Branch D: the radar reads zero.
radar: {background: true, impact: true}
