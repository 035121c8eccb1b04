"""Cross-validated scores for many hyperparameters from few searches."""
