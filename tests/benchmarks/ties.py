"""Measure p = ∞ on categorical data, where many rows tie at the k-th distance."""

import math

from knn_core import Analysis
from knn_core.estimators.warm_up import compile_kernels
from tests.benchmarks.shapes import make_csv
from tests.benchmarks.timing import measure_seconds


def main():
    compile_kernels()
    for row_count in (1_000, 10_000, 100_000):
        analysis = Analysis(make_csv("categories", row_count), target="y")
        analysis.change(p=1).score()  # Cache the preprocessed folds before the measurement.
        euclidean_seconds, _ = measure_seconds(analysis.change(p=2).score, max_runs=1)
        chebyshev_seconds, _ = measure_seconds(analysis.change(p=math.inf).score, max_runs=1)
        ratio = chebyshev_seconds / euclidean_seconds
        print(f"{row_count:,} rows: {chebyshev_seconds:.2f} s, {ratio:.1f}x p = 2", flush=True)


if __name__ == "__main__":
    main()
