"""The computations of an analysis. Each returns a result record."""
