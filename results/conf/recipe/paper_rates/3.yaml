iterations: 760
