"""Cross-validation of a hyperparameter grid, and the curves and estimates derived from it."""
