"""Compile every kernel, or load it from numba's cache, before its first use."""

import numpy as np

from knn_core.estimators.grid_search.search import KNNGridSearchCV
from knn_core.estimators.knn import KNNClassifier, KNNRegressor
from knn_core.estimators.preparer import Preparer
from knn_core.runtime.executor import limit_threads
from knn_core.search.engine.quantization import MIN_QUANTIZED_COLUMNS
from knn_core.search.engine.range_sums import build_range_sum_tree, compute_range_sums


def compile_kernels() -> None:
    X, y = np.arange(40.0).reshape(20, 2), np.arange(20) % 2
    X_wide = np.random.default_rng(0).normal(size=(64, MIN_QUANTIZED_COLUMNS))
    with limit_threads(1):  # A pool thread that is compiling would delay the process's exit.
        for estimator, scoring in ((KNNRegressor(), None), (KNNClassifier(), "roc_auc")):
            KNNGridSearchCV(estimator, {"n_neighbors": [1]}, scoring=scoring, cv=2).fit(X, y)
        Preparer("learned").fit(X, X[:, 0])
        KNNRegressor().fit(X_wide, X_wide[:, 0]).predict(X_wide)
        compute_range_sums(build_range_sum_tree(X, np.ones((1, len(X)))), X)
