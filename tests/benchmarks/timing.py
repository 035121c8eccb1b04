"""Helpers for the benchmarks: time and memory measurement, synthetic data and output formatting."""

import re
from pathlib import Path
from time import perf_counter

import numpy as np


def measure_seconds(function, budget_seconds=2.0, max_runs=9):
    """Return the median seconds of `function()`, and its last result.

    Call it at least once, and repeat until `budget_seconds` or `max_runs` is reached.
    """
    durations = []
    while not durations or (sum(durations) < budget_seconds and len(durations) < max_runs):
        start_time = perf_counter()
        result = function()
        durations.append(perf_counter() - start_time)
    return float(np.median(durations)), result


def make_regression_data(row_count, column_count, seed=0):
    """Return X and y. X is i.i.d. normal: it has no ties, and is the worst case for a tree."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, column_count))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + X.mean(axis=1) + rng.normal(0, 0.3, row_count)
    return X, y


def get_peak_megabytes():
    """Return the peak resident memory of this process. Linux only."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def format_seconds(seconds):
    if seconds < 1:
        return f"{seconds:.2f}"
    if seconds < 10:
        return f"{seconds:.1f}"
    return f"{seconds:.0f}"


def print_table(index_header, columns):
    """Print `columns`, a `{column label: {row label: cell text}}` mapping, as a Markdown table."""
    print(f"| {index_header} | {' | '.join(columns)} |")
    print("|---" * (len(columns) + 1) + "|")
    for row_label in max(columns.values(), key=len):
        cells = [column.get(row_label, "") for column in columns.values()]
        print(f"| {row_label} | {' | '.join(cells)} |")
    print(flush=True)
