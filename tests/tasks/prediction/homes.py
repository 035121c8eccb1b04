"""A synthetic table of homes whose value is a known linear function of the features."""

import numpy as np
import pandas as pd

from knn_core import Analysis

QUERY_ROW = {"area": 170.0, "age": 12.0, "pool": "yes", "zone": "z3"}
TARGET_TYPES = ["linear", "exponential", "quadratic", "binary", "multiclass"]


def generate_homes(row_count=900, seed=0):
    """The coefficients of `y` are 30 for `area`, -20 for `age` and 500 for `pool`."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": [f"H-{seed}-{row}" for row in range(row_count)],
            "area": rng.uniform(50, 200, row_count),
            "age": rng.uniform(0, 60, row_count),
            "pool": rng.choice(["yes", "no"], row_count),
            "zone": rng.choice([f"z{index}" for index in range(8)], row_count),
        }
    )
    expected_y = 3_000 + 30 * frame["area"] - 20 * frame["age"] + 500 * (frame["pool"] == "yes")
    return frame.assign(y=expected_y + rng.normal(0, 100, row_count))


def create_homes_analysis(target_type, **parameters):
    """`target_type` is one of `TARGET_TYPES`, and selects a transformation of `y`."""
    frame = generate_homes()
    noisy_y = frame["y"] + np.random.default_rng(1).normal(0, 400, len(frame))
    targets = {
        "linear": frame["y"],
        "exponential": np.exp(noisy_y / 1_500),
        "quadratic": ((noisy_y - 4_000) / 100).clip(0) ** 2,
        "binary": np.where(noisy_y > 7_000, "expensive", "cheap"),
        "multiclass": pd.qcut(noisy_y, 3, labels=["a", "b", "c"]),
    }
    frame["y"] = targets[target_type]
    return Analysis(frame, target="y", features=list(QUERY_ROW), **parameters)
