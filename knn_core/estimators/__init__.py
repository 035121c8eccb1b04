"""The scikit-learn adapters: the k-NN estimators, `Preparer` and `KNNGridSearchCV`."""
