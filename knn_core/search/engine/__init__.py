"""Exact nearest-neighbor search, implemented as numba kernels."""
