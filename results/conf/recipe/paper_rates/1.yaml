iterations: 200
