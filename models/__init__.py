"""The layer for learned models (JAX, Flax NNX, Optax; arrays in and out). It holds none."""
