"""Compiled loops: arrays in, arrays out.

Kernels are serial and release the GIL. They check nothing, so the engine's wrappers fix dtypes,
make arrays contiguous and bound whatever steers an index.
"""
