"""Runs in the Python 3.8 that has Isaac Gym, so it imports nothing else of BLIND and is told all it needs."""
