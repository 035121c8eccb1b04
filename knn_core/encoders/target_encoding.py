"""Target encoding for a high-cardinality category: a level's coordinate is its mean effect."""

from typing import Any

import numpy as np
import pandas as pd

from knn_core.encoders.levels import encode_levels, find_common_levels
from knn_core.runtime.arrays import Floats

_MAX_LEVELS = 20_000
_MAX_COORDINATES = 3
_MAX_CLASSES = 20
_MAX_SIGNAL_TO_NOISE = 10.0


def compute_target_encoding(
    column: pd.Series[Any], y: Any, is_classification: bool
) -> tuple[list[str | None], Floats]:
    """Return the levels and their coordinates, with a last row for any other level.

    The unit is the within-level standard deviation, so an informative column has a larger weight.
    Effects are shrunk towards zero by empirical Bayes, most strongly for levels with few rows.
    """
    levels = find_common_levels(column, _MAX_LEVELS)
    codes, code_count = encode_levels(column, levels), len(levels) + 1
    targets = center_targets(np.ravel(y), is_classification)
    level_counts = np.bincount(codes, minlength=code_count)[:, None]
    level_sums = np.column_stack([np.bincount(codes, values, code_count) for values in targets.T])
    level_means = level_sums / level_counts.clip(1)

    total_variance = targets.var(axis=0).sum()
    noise_variance = ((targets - level_means[codes]) ** 2).sum() / max(len(codes) - len(levels), 1)
    # With one row per level, all variance is attributed to noise.
    if not noise_variance and len(codes) == len(levels):
        noise_variance = total_variance
    signal_variance = max(0.0, total_variance - noise_variance)
    if not signal_variance:
        return [], np.zeros((1, 1))

    shrinkage = (
        level_counts * signal_variance / (level_counts * signal_variance + noise_variance + 1e-300)
    )
    effects = level_means * shrinkage
    effects[-1] = 0
    directions = np.linalg.svd(effects * np.sqrt(level_counts), full_matrices=False)[2]
    principal_directions = directions[: np.clip(targets.shape[1] - 1, 1, _MAX_COORDINATES)].T
    scale = max(noise_variance**0.5, signal_variance**0.5 / _MAX_SIGNAL_TO_NOISE)
    return levels, effects @ principal_directions / scale


def center_targets(y: Any, is_classification: bool) -> Floats:
    """Return zero-mean columns: the winsorized target, or indicators of the largest classes."""
    if is_classification:
        codes = np.unique(y, return_inverse=True)[1]
        targets = codes[:, None] == np.argsort(-np.bincount(codes), kind="stable")[:_MAX_CLASSES]
    else:
        values = np.asarray(y, np.float64)
        winsorized_values = values.clip(*np.quantile(values, [0.005, 0.995]))
        targets = winsorized_values[:, None] / (abs(values).max() or 1)
    return np.asarray(targets - targets.mean(axis=0))
