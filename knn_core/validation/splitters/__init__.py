"""Splitters assign rows to the test set and the folds, and work as a scikit-learn `cv`."""
