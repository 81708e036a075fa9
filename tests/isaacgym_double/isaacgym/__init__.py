"""A test double of Isaac Gym Preview 4, for Python 3.8: MuJoCo's physics behind the calls that the worker makes.

Where Isaac Gym would silently do the wrong thing if one of its rules were broken, the double raises. It applies the
GPU pipeline's rules to both pipelines, and its tensors are always on the CPU. It shows nothing about PhysX itself.
"""

import os
import sys

if "torch" in sys.modules:
    raise ImportError("PyTorch was imported before isaacgym modules")
if sys.version_info[:2] > (3, 8):
    raise ImportError("isaacgym has no binding for this Python")
os.environ["MUJOCO_GL"] = "disable"
print("Importing the double of isaacgym")  # the real one prints banners on stdout too
