# The robust recipe, with the learning rates and action noise of stage/.
defaults: [robust]
