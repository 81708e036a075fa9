# Not in the paper: one joint loses most of its torque.
weakened: {background: true}
