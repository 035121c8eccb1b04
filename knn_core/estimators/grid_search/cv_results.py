"""Per-fold scores in the format of GridSearchCV's `cv_results_`."""

from numbers import Real
from typing import Any

import numpy as np

from knn_core.runtime.arrays import Floats

ScoreMatrices = dict[str, Floats]  # By column name: a matrix of shape (candidates, folds).


def create_score_matrices(
    score_names: list[str], candidate_count: int, fold_count: int
) -> ScoreMatrices:
    """Return zero-filled matrices for the timings and NaN-filled ones for `score_names`."""
    shape = (candidate_count, fold_count)
    timings = {name: np.zeros(shape) for name in ("fit_time", "score_time")}
    return timings | {name: np.full(shape, np.nan) for name in score_names}


def format_results(candidates: list[dict[str, Any]], matrices: ScoreMatrices) -> dict[str, Any]:
    """Return `cv_results_`, with its keys in GridSearchCV's order."""
    results: dict[str, Any] = {}
    for name, matrix in matrices.items():
        if not name.endswith("_time"):
            results |= {f"split{fold}_{name}": scores for fold, scores in enumerate(matrix.T)}
        results[f"mean_{name}"] = matrix.mean(axis=1)
        results[f"std_{name}"] = matrix.std(axis=1)
        if name.startswith("test_"):
            results[f"rank_{name}"] = _rank_scores(results[f"mean_{name}"])
        if name == "score_time":
            parameters = dict.fromkeys(key for candidate in candidates for key in candidate)
            for parameter in parameters:
                results[f"param_{parameter}"] = _build_parameter_column(candidates, parameter)
            results["params"] = candidates
    return results


def _rank_scores(mean_scores: Floats) -> Any:
    """Rank the highest score 1. Tied scores share the minimum rank, and NaN ranks last."""
    from scipy.stats import rankdata  # Slow to import.

    losses = np.where(np.isnan(mean_scores), np.inf, -mean_scores)
    return rankdata(losses, method="min").astype(np.int32)


def _build_parameter_column(candidates: list[dict[str, Any]], parameter: str) -> Any:
    """Return each candidate's value of `parameter`, masked where the candidate does not set it."""
    indices = [index for index, candidate in enumerate(candidates) if parameter in candidate]
    values = [candidates[index][parameter] for index in indices]
    is_numeric = all(issubclass(value_type, Real) for value_type in set(map(type, values)))
    value_array = np.array(values) if is_numeric else np.fromiter(values, object)
    column = np.ma.MaskedArray(np.empty(len(candidates), value_array.dtype), mask=True)
    column[indices] = value_array
    return column
