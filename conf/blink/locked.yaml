# Not in the paper: one joint jams where it is.
locked: {background: true}
