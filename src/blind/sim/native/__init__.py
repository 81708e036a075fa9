"""`sim=native`: one Numba source for CPU and CUDA. A floating tree of hinges, a plane and spheres in flight.

The kernel (`algebra`, `dynamics`, `contact`, `kernel`) is written for one robot, over a type called Real. On CUDA,
Real is float32 and a thread is a robot. On the CPU, Real is a SIMD vector with a robot in each lane (`lanes`). So:

- there is no branch on a Real: use `where`, and `if some(...)` only to skip work that would add zero;
- every constant is a float32, since a Python float would drag CUDA into float64.
"""
