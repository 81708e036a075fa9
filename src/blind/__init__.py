"""BLIND: which failures, injected in training, make a humanoid harder to knock over?"""
