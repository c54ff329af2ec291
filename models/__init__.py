"""Learned delay models, in JAX, Flax NNX and Optax: arrays in and out, and lags in samples."""
