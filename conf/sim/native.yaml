# Our Numba kernel, on CPU threads or CUDA.
name: native
