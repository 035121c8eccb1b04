"""Scorers, with scikit-learn's signature, for the two metrics that scikit-learn lacks."""

from typing import Any

import numpy as np

from knn_core.validation.metric_functions import (
    BRIER,
    FORMULAS,
    MEDIAN_PERCENTAGE_ERROR,
    compute_brier_score,
)


def score_median_percentage_error(estimator: Any, X: Any, y: Any) -> float:
    """Return the negated median percentage error."""
    y_true, predicted = np.ravel(y), np.ravel(estimator.predict(X))
    return -float(FORMULAS["median_miss"](y_true, predicted, np.ones(len(y_true))))


def score_brier(estimator: Any, X: Any, y: Any) -> float:
    """Return the negated Brier score. A class missing from `classes_` has probability 0."""
    probabilities = np.asarray(estimator.predict_proba(X), np.float64)
    is_true_class = np.asarray(y)[:, None] == estimator.classes_
    brier_score = compute_brier_score(
        true_probability_sum=probabilities[is_true_class].sum(),
        squared_probability_sum=(probabilities**2).sum(),
        row_count=len(probabilities),
    )
    return -float(brier_score)


OWN_SCORERS = {MEDIAN_PERCENTAGE_ERROR: score_median_percentage_error, BRIER: score_brier}


def resolve_scoring(scoring: Any) -> Any:
    """Return the function for a name in `OWN_SCORERS`, and any other `scoring` unchanged."""
    return OWN_SCORERS.get(scoring, scoring) if isinstance(scoring, str) else scoring
