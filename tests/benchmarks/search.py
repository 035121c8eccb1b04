"""Compare `fit` plus `predict` (k = 5) with other exact k-NN libraries, using all cores.

faiss is included, although its float32 arithmetic is not quite exact. Each library is timed on
growing subsets of the queries. It is eliminated when a subset takes longer than another library
needs for all queries, or 5 times longer than `KNNRegressor` does.
"""

import argparse
import heapq
from functools import partial

import faiss
import numpy as np
from scipy.spatial import cKDTree
from sklearn.neighbors import KNeighborsRegressor

from knn_core import KNNRegressor
from knn_core.estimators.warm_up import compile_kernels
from tests.benchmarks.timing import make_regression_data, measure_seconds

K = 5
# With more columns, a cKDTree query visits the entire tree, for one query row at a time.
MAX_KD_TREE_COLUMNS = 32
# Rows x columns x queries. Wide tables get fewer queries, or the other libraries would take hours.
SHAPES = [
    *("10000x3x10000", "10000x16x2000", "10000x100x2000"),
    *("20000x18x3000", "9600x90x2400", "24000x384x1000"),
    *("100000x3x20000", "100000x16x2000", "100000x100x1000"),
    *("1000000x3x100000", "1000000x8x10000", "1000000x100x1000"),
]


def predict_with_estimator(estimator_class, X, y, queries, p, **options):
    return estimator_class(K, p=p, **options).fit(X, y).predict(queries)


def predict_with_scipy(X, y, queries, p):
    _, neighbor_indices = cKDTree(X, balanced_tree=False).query(queries, K, p=p, workers=-1)
    return y[neighbor_indices].mean(axis=1)


def predict_with_faiss(X, y, queries, p):
    metrics = {1: faiss.METRIC_L1, 2: faiss.METRIC_L2, np.inf: faiss.METRIC_Linf}
    index = faiss.IndexFlat(X.shape[1], metrics.get(p, faiss.METRIC_Lp))
    index.metric_arg = p
    index.add(X.astype(np.float32))
    _, neighbor_indices = index.search(queries.astype(np.float32), K)
    return y[neighbor_indices].mean(axis=1)


def get_baselines(column_count):
    """Return the prediction function of each applicable library, keyed by its name."""
    baselines = {
        "faiss": predict_with_faiss,
        "scikit-learn": partial(predict_with_estimator, KNeighborsRegressor, n_jobs=-1),
    }
    if column_count <= MAX_KD_TREE_COLUMNS:
        baselines["SciPy"] = predict_with_scipy
    try:
        from sklearnex.neighbors import KNeighborsRegressor as IntelexRegressor
    except ImportError:  # intelex is available for x86 only.
        return baselines
    return baselines | {"intelex": partial(predict_with_estimator, IntelexRegressor, n_jobs=-1)}


def find_fastest_baseline(X, y, queries, p, expected_predictions, timeout_seconds):
    """Return the seconds and the name of the fastest library.

    If all exceed `timeout_seconds`, return a lower bound of their seconds, and an empty name.
    """
    baselines = get_baselines(X.shape[1])
    # A min-heap of (seconds, name, query_count), with each library's latest measurement.
    heap = [(0.0, name, 1) for name in baselines]
    fastest_result = (np.inf, "")
    while heap and heap[0][0] < min(fastest_result[0], timeout_seconds):
        _, name, query_count = heapq.heappop(heap)
        query_count = min(2 * query_count, len(queries))
        predict = partial(baselines[name], X, y, queries[:query_count], p)
        seconds, predictions = measure_seconds(predict, budget_seconds=0.2, max_runs=5)
        if query_count < len(queries):
            heapq.heappush(heap, (seconds, name, query_count))
        else:
            assert np.isclose(predictions, expected_predictions, atol=1e-4).mean() > 0.99
            fastest_result = min(fastest_result, (seconds, name))
    return min(fastest_result, (heap[0][0], "")) if heap else fastest_result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=SHAPES, metavar="ROWSxCOLUMNSxQUERIES")
    speedups = []
    compile_kernels()
    print("| Rows | Columns | Queries | p = 1 | p = 2 | p = 3 | p = ∞ |\n" + "|---" * 7 + "|")
    for shape in parser.parse_args().shapes:
        row_count, column_count, query_count = map(int, shape.split("x"))
        X, y = make_regression_data(row_count, column_count)
        queries, _ = make_regression_data(query_count, column_count, seed=1)
        cells = [f"{row_count:,}", str(column_count), f"{query_count:,}"]
        for p in (1, 2, 3, np.inf):
            predict = partial(predict_with_estimator, KNNRegressor, X, y, queries, p)
            # Warm-up, to exclude page faults. The query subsets do the same for the baselines.
            predict()
            seconds, expected_predictions = measure_seconds(predict, budget_seconds=0.3, max_runs=7)
            baseline_seconds, baseline_name = find_fastest_baseline(
                X, y, queries, p, expected_predictions, timeout_seconds=5 * seconds
            )
            speedup = baseline_seconds / seconds
            speedups.append(speedup)
            cells.append(f"{seconds * 1000:,.0f} ms, {speedup:.1f}x {baseline_name or 'or more'}")
        print(f"| {' | '.join(cells)} |", flush=True)
    geometric_mean = np.exp(np.log(speedups).mean())
    print(f"Geometric mean at least {geometric_mean:.1f}x, lowest {min(speedups):.2f}x.")


if __name__ == "__main__":
    main()
