"""`sim=isaacgym`: Isaac Gym Preview 4, which loads only in Python 3.8 and so runs in a worker process."""
