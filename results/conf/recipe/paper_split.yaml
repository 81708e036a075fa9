# The robust recipe, with 60%, 20% and 20% of the steps in the three stages.
defaults: [robust]
