"""Compare the 300-candidate, 5-fold sweep with GridSearchCV and with an optimized SciPy script.

All three use all cores. The times exclude kernel compilation and the start of joblib's workers.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor

from knn_core import Analysis, KNNGridSearchCV, KNNRegressor
from knn_core.estimators.warm_up import compile_kernels
from tests.benchmarks.timing import make_regression_data, measure_seconds

MAX_K = 30
GRID = {
    "n_neighbors": list(range(1, MAX_K + 1)),
    "weights": ["uniform", "distance"],
    "p": [1, 2, 3, 4, 5],
}
FOLDS = KFold(5, shuffle=True, random_state=0)
RMSE_SCORING = "neg_root_mean_squared_error"


def run_knn_grid_search(X, y, estimator_class=KNNRegressor, scoring=RMSE_SCORING):
    search = KNNGridSearchCV(estimator_class(), GRID, scoring=scoring, cv=FOLDS, n_jobs=-1)
    return search.fit(X, y).best_score_


def run_sklearn_grid_search(X, y, grid=GRID):
    search = GridSearchCV(KNeighborsRegressor(), grid, scoring=RMSE_SCORING, cv=FOLDS, n_jobs=-1)
    return search.fit(X, y).best_score_


def run_scipy_grid_search(X, y):
    """Run one cKDTree query per fold and p, and score every k from cumulative sums. Ignore ties."""
    rmse_sums = np.zeros((len(GRID["p"]), len(GRID["weights"]), MAX_K))
    for train_indices, validation_indices in FOLDS.split(X):
        tree = cKDTree(X[train_indices])
        for p_index, p in enumerate(GRID["p"]):
            distances, neighbor_indices = tree.query(X[validation_indices], MAX_K, p=p, workers=-1)
            targets = y[train_indices][neighbor_indices]
            weights = 1 / distances
            uniform_means = targets.cumsum(axis=1) / np.arange(1, MAX_K + 1)
            weighted_means = (targets * weights).cumsum(axis=1) / weights.cumsum(axis=1)
            for weights_index, y_pred in enumerate((uniform_means, weighted_means)):
                mse = ((y_pred - y[validation_indices, None]) ** 2).mean(axis=0)
                rmse_sums[p_index, weights_index] += np.sqrt(mse)
    return -rmse_sums.min() / FOLDS.n_splits


def time_auto_tune(train_row_count, column_count):
    """Return the seconds of Auto-tune on a table with `train_row_count` rows plus 20% test rows."""
    X, y = make_regression_data(train_row_count * 5 // 4, column_count)
    frame = pd.DataFrame(np.column_stack([X, y])).add_prefix("x")
    seconds, _ = measure_seconds(Analysis(frame).auto_tune, max_runs=1)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=["900x8", "3700x7"], metavar="ROWSxCOLUMNS")
    parser.add_argument(
        "--no-sklearn",
        dest="skip_sklearn",
        action="store_true",
        help="skip GridSearchCV, which takes minutes on large tables",
    )
    options = parser.parse_args()
    compile_seconds, _ = measure_seconds(compile_kernels, max_runs=1)
    print(f"Excluded: {compile_seconds:.1f} s to compile or load knn_core's kernels.")
    baselines = {"SciPy script": run_scipy_grid_search}
    if not options.skip_sklearn:
        baselines["GridSearchCV"] = run_sklearn_grid_search
        # Start joblib's worker processes before the measurement.
        run_sklearn_grid_search(*make_regression_data(200, 4), grid={"p": [1, 2]})
    for shape in options.shapes:
        X, y = make_regression_data(*map(int, shape.split("x")))
        seconds, score = measure_seconds(partial(run_knn_grid_search, X, y))
        line = f"{shape}: knn_core {seconds:.3f} s"
        for label, run_baseline in baselines.items():
            baseline_seconds, baseline_score = measure_seconds(partial(run_baseline, X, y))
            np.testing.assert_allclose(score, baseline_score, rtol=1e-9)
            line += f", {label} {baseline_seconds:.2f} s ({baseline_seconds / seconds:.1f}x)"
        print(f"{line}; Auto-tune {time_auto_tune(*X.shape):.1f} s", flush=True)


if __name__ == "__main__":
    main()
