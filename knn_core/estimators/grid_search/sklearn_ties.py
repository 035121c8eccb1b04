"""Delegation to scikit-learn of the rows whose prediction depends on tie-breaking."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from knn_core.runtime.arrays import Floats, Mask
from knn_core.search.engine.distance import TIE_TOLERANCE
from knn_core.search.votes import Weighting

_FLOAT32_TIE_TOLERANCE = 1e-5
# scikit-learn subtracts a float32 dot product from 1, so the error is absolute.
_FLOAT32_COSINE_ERROR = 4e-6
# Up to this cosine distance, that error is significant in the weight 1 / distance.
_MAX_UNSTABLE_COSINE_DISTANCE = 0.01
# Error of a squared distance from a matrix product, relative to the largest squared row norm.
_MATRIX_PRODUCT_ERROR = 1e-13
# The engine's rounding can lose a probability below this.
_MIN_RELIABLE_PROBABILITY = 1e-6


def find_near_ties(
    distances: Floats, max_squared_norm: float, is_float32: bool, is_cosine: bool
) -> Mask:
    """Return a mask of the `distances` within scikit-learn's rounding error of the previous one.

    `distances` has the shape (queries, neighbours) and is sorted along the last axis. The first
    neighbour's distance is compared with 0.
    """
    previous = np.hstack([np.zeros((len(distances), 1)), distances[:, :-1]])
    tolerance = _FLOAT32_TIE_TOLERANCE if is_float32 else 2 * TIE_TOLERANCE
    is_near_tie = distances <= previous * (1 + tolerance)
    squared_differences = distances**2 - previous**2
    if is_float32 and is_cosine:
        is_near_tie |= squared_differences <= _FLOAT32_COSINE_ERROR
        is_near_tie[:, 0] |= distances[:, 0] ** 2 <= _MAX_UNSTABLE_COSINE_DISTANCE
    is_near_tie |= squared_differences <= _MATRIX_PRODUCT_ERROR * max_squared_norm
    return np.asarray(is_near_tie)


def find_ambiguous_rows(
    near_ties: Mask,
    k: int,
    weighting: Weighting,
    probabilities: Floats | None,
    compares_rows: bool,
    margin: float,
) -> Mask:
    """Return a mask of the rows for which scikit-learn's prediction may differ from the engine's.

    `near_ties` comes from `find_near_ties`, and `probabilities` is None for a regressor. Set
    `compares_rows` if a scorer may compare probabilities across rows, as ROC AUC does. A vote is
    tied if its two highest probabilities differ by less than `margin`.
    """
    if k < near_ties.shape[1]:
        is_ambiguous = near_ties[:, k].copy()
    else:
        is_ambiguous = np.zeros(len(near_ties), bool)
    if weighting == "uniform":
        return is_ambiguous
    is_ambiguous |= near_ties[:, :k].any(axis=1) if callable(weighting) else near_ties[:, 0]
    if probabilities is None or probabilities.shape[1] < 2:
        return is_ambiguous
    if compares_rows and near_ties[:, 1:].any():
        # On lattice data, scikit-learn's rounding errors decide the order of equal probabilities.
        is_ambiguous |= probabilities.max(axis=1) < 1
    if compares_rows and callable(weighting):
        # A fast-decaying weight function yields probabilities that the engine rounds to 0.
        is_ambiguous |= probabilities.min(axis=1) < _MIN_RELIABLE_PROBABILITY
    is_near_max = probabilities > probabilities.max(axis=1, keepdims=True) - margin
    return np.asarray(is_ambiguous | (is_near_max.sum(axis=1) > 1))


@dataclass(frozen=True, eq=False)
class SklearnReference:
    """A scikit-learn k-NN estimator with one fold's rows, as transformed by its pipeline."""

    estimator: Any
    X_train: Any
    y_train: Any
    X_scored: Any

    def validate_estimator(self) -> None:
        """Fit on one row, so that the estimator raises for invalid parameters or input types."""
        clone(self.estimator).fit(_safe_indexing(self.X_train, [0]), self.y_train[:1])

    def predict_rows(self, method: str, row_mask: Mask, k: int, weighting: Weighting) -> Any:
        """Fit the estimator and return the output of `method` for `X_scored[row_mask]`."""
        weights = self.estimator.weights if weighting == "uniform" else weighting
        model = clone(self.estimator).set_params(n_neighbors=k, weights=weights)
        predict = getattr(model.fit(self.X_train, self.y_train), method)
        if model._fit_method == "brute":  # A row's result can depend on the rest of its batch.
            return predict(self.X_scored)[row_mask]
        return predict(_safe_indexing(self.X_scored, np.flatnonzero(row_mask)))
