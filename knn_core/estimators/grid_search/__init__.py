"""`KNNGridSearchCV`, and what it needs to reproduce the results of `GridSearchCV`."""
