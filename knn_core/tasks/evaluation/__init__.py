"""Model evaluation: test scores, baselines and feature importance."""
