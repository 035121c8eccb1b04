"""Exact nearest-neighbor search and voting on NumPy arrays."""
