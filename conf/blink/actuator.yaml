# Branch C: one joint goes limp.
actuator: {background: true}
