"""A pytest plugin that runs scikit-learn's k-NN estimator tests on the `knn_core` estimators."""

import inspect

from sklearn import neighbors

from knn_core import KNNClassifier, KNNRegressor

neighbors.KNeighborsClassifier = KNNClassifier
neighbors.KNeighborsRegressor = KNNRegressor


def uses_patched_estimator(item):
    source = inspect.getsource(item.function)
    return "KNeighborsClassifier" in source or "KNeighborsRegressor" in source


def pytest_collection_modifyitems(items):
    items[:] = filter(uses_patched_estimator, items)
