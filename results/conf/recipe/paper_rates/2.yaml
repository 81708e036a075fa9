iterations: 40
