"""Measure how the 300-candidate sweep scales with rows, ties, classes and the metric."""

import contextlib
import io
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from knn_core import KNNClassifier, cli
from knn_core.runtime.cache import result_cache
from knn_core.scoring.accumulators import CLASSIFICATION_SCORERS, REGRESSION_SCORERS
from tests.benchmarks.sweep import GRID, run_knn_grid_search
from tests.benchmarks.timing import make_regression_data, measure_seconds

# Prints the seconds, the peak megabytes added after a warm-up run, and the total peak megabytes.
MEASUREMENT_SCRIPT = """
from tests.benchmarks.sweep import run_knn_grid_search
from tests.benchmarks.timing import get_peak_megabytes, make_regression_data, measure_seconds
run_knn_grid_search(*make_regression_data(200, 4))
initial_megabytes = get_peak_megabytes()
X, y = make_regression_data({row_count}, 4)
seconds, _ = measure_seconds(lambda: run_knn_grid_search(X, y), max_runs=1)
print(seconds, get_peak_megabytes() - initial_megabytes, get_peak_megabytes())
"""


def benchmark_row_counts():
    results = {}
    for row_count in (100_000, 1_000_000):
        command = [sys.executable, "-c", MEASUREMENT_SCRIPT.format(row_count=row_count)]
        process = subprocess.run(command, capture_output=True, check=True)
        results[row_count] = np.array(process.stdout.split(), float)
        seconds, added_megabytes, total_megabytes = results[row_count]
        print(
            f"{row_count:,} x 4: {seconds:.2f} s, {added_megabytes:.0f} MB added, "
            f"{total_megabytes:.0f} MB in total"
        )
    time_ratio, memory_ratio, _ = results[1_000_000] / results[100_000]
    print(f"Ten times the rows: {time_ratio:.1f}x the time, {memory_ratio:.1f}x the memory")


def prepare_cli_sweep(X, y, directory):
    """Write `X` and `y` to a CSV file, and return a function that runs `knn-lab sweep` on it.

    The command reads the file, holds out 20% of the rows, sweeps `GRID` and scores the test set.
    """
    path = Path(directory) / "table.csv"
    pd.DataFrame(X).add_prefix("x").assign(y=y).round(5).to_csv(path, index=False)
    arguments = ["sweep", str(path), "--target", "y"]
    arguments += ["--k", *map(str, GRID["n_neighbors"])]
    arguments += ["--p", *map(str, GRID["p"])]
    arguments += ["--scaling", "none"]

    def run_cli_sweep():
        result_cache.clear()
        output = io.TextIOWrapper(io.BytesIO())
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
            assert cli.main(arguments) == 0

    return run_cli_sweep


def build_cases(X, y):
    """Return functions that sweep variants of `X`, `y` and the scorer, keyed by label."""
    rng = np.random.default_rng(0)

    def build_classification_case(class_count, scoring):
        labels = pd.qcut(y, class_count, labels=False)
        return partial(run_knn_grid_search, X, labels, KNNClassifier, scoring)

    cases = {}
    for scoring in REGRESSION_SCORERS[2:]:
        cases[scoring] = partial(run_knn_grid_search, X, y, scoring=scoring)
    for scoring in CLASSIFICATION_SCORERS:
        cases[scoring] = build_classification_case(2, scoring)
    for class_count in (10, 100):
        cases[f"{class_count} classes"] = build_classification_case(class_count, "accuracy")
    for level_count in (2, 3, 5):
        X_tied = rng.integers(0, level_count, X.shape)
        cases[f"tied, {level_count} values per column"] = partial(run_knn_grid_search, X_tied, y)
    cluster_centers = 20 * rng.normal(size=(30, 8))
    X_clustered = X + cluster_centers[rng.integers(0, 30, len(X))]
    cases["clustered"] = partial(run_knn_grid_search, X_clustered, y)
    return cases


def benchmark_variants():
    X, y = make_regression_data(20_000, 8)
    cases = build_cases(X, y)
    with tempfile.TemporaryDirectory() as directory:
        cases["knn-lab sweep"] = prepare_cli_sweep(X, y, directory)
        baseline_seconds, _ = measure_seconds(
            partial(run_knn_grid_search, X, y), budget_seconds=1.5
        )
        print(f"20,000 x 8, RMSE: {baseline_seconds:.2f} s. Relative to that:")
        for label, run_case in cases.items():
            run_case()  # Warm-up: the first run imports modules and loads kernels.
            seconds, _ = measure_seconds(run_case, budget_seconds=0.7)
            print(f"  {label}: {seconds / baseline_seconds:.2f}x", flush=True)


if __name__ == "__main__":
    benchmark_variants()
    benchmark_row_counts()
