"""Fits the adjustment model: a link function, main effects and pairwise interactions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special

from knn_core.encoders.adjustment_model import AdjustmentModel, Link
from knn_core.encoders.base import ColumnType
from knn_core.encoders.learned import LearnedEncoder
from knn_core.encoders.target_encoding import center_targets
from knn_core.learning.additive import RidgeSmoother, count_scores
from knn_core.learning.design import Design, build_design, get_group_ids, sample_rows
from knn_core.learning.interactions import fit_interactions, select_interaction_features
from knn_core.runtime.arrays import Floats, Ints
from knn_core.runtime.executor import limit_blas_threads

# Fraction of the mean that is added to a target with zeros before the link function is applied.
_SHIFT_FRACTION = 0.05
_IDENTITY_LINK_BIAS = -0.01  # Favors the identity link, whose adjustments are easiest to interpret.
_MAX_LOGISTIC_ROWS = 5_000
_MAX_LOGISTIC_ITERATIONS = 40


def fit_adjustment_model(
    frame: pd.DataFrame, y: Any, is_classification: bool, column_types: Mapping[Any, ColumnType]
) -> AdjustmentModel:
    """Fit the model on a sample of the rows. It also scores the unsampled classes of `y`."""
    sample_frame, sample_y = sample_rows(frame, y)
    classes = np.unique(y) if is_classification else None
    return _fit_model(sample_frame, sample_y, is_classification, column_types, classes)


@limit_blas_threads
def _fit_model(
    frame: pd.DataFrame,
    y: Any,
    is_classification: bool,
    column_types: Mapping[Any, ColumnType],
    classes: Any,
) -> AdjustmentModel:
    design = build_design(frame, column_types, center_targets(y, is_classification))
    smoother = RidgeSmoother(design)
    link: Link
    if is_classification:
        link = "classes"
        shift = 0.0
        transformed_y = (y[:, None] == classes).astype(np.float64)
    else:
        link, shift, transformed_y = _select_link(np.asarray(y, np.float64), smoother)

    target_mean = transformed_y.mean(axis=0)
    target_std = float(transformed_y.std()) or 1.0
    standardized_y = (transformed_y - target_mean) / target_std
    principal_directions = np.linalg.eigh(standardized_y.T @ standardized_y).eigenvectors[:, ::-1]
    target_matrix = standardized_y @ principal_directions[:, : count_scores(transformed_y.shape[1])]

    additive_effects, penalized_eigenvalues = smoother.fit(target_matrix)
    feature_values, feature_columns = select_interaction_features(design, additive_effects)
    interaction_fit = fit_interactions(
        smoother,
        penalized_eigenvalues,
        features=design.matrix @ feature_values,
        column_indices=feature_columns,
        target_matrix=target_matrix,
        group_ids=get_group_ids(frame),
    )

    # Map the standardized scores to class logits, or to the units of `transformed_y`.
    if is_classification:
        coefficients, intercept = _fit_logistic_regression(interaction_fit.scores, transformed_y)
    else:
        coefficients = principal_directions * target_std
        intercept = target_mean
    effects = interaction_fit.effects @ coefficients
    return AdjustmentModel(
        encoders=_build_encoders(design, effects, feature_values, feature_columns),
        interaction_weights=interaction_fit.weights @ coefficients,
        intercept=intercept.tolist(),
        training_range=[float(transformed_y.min()), float(transformed_y.max())],
        link=link,
        shift=shift,
    )


def _build_encoders(
    design: Design, effects: Floats, feature_values: Floats, feature_columns: Ints
) -> dict[Any, LearnedEncoder]:
    """Return an encoder per selected column: its `effects`, then its interaction features."""
    basis_columns = np.repeat(design.column_indices, design.basis_sizes)
    encoders = {}
    for column_index, name in enumerate(design.selected_columns):
        is_in_column = basis_columns == column_index
        column_features = feature_values[is_in_column][:, feature_columns == column_index]
        coordinates = np.hstack([effects[is_in_column], column_features])
        encoders[name] = replace(design.encoders[name], coordinates=coordinates)
    return encoders


def _select_link(y: Floats, smoother: RidgeSmoother) -> tuple[Link, float, Floats]:
    """Select the link function with the best additive fit, by the Box-Cox criterion.

    Return the link, the shift added to `y` before it, and the transformed `y` as one column.
    """
    shift = 0.0 if y.min() > 0 else _SHIFT_FRACTION * float(y.mean())
    if y.min() < 0 or not np.ptp(y):
        return "plain", 0.0, y[:, None]
    log_y = np.log(y + shift)
    # Each link's transformed target, and the mean log Jacobian of its inverse.
    candidates: dict[Link, tuple[Floats, float]] = {
        "plain": (y, _IDENTITY_LINK_BIAS),
        "root": (np.exp(log_y / 2), np.log(2) + log_y.mean() / 2),
    }
    if not shift:  # The log link adjusts by ratios, which are unstable for targets near zero.
        candidates["log"] = (log_y, log_y.mean())

    def compute_criterion(link: Link) -> float:
        transformed_y, log_jacobian = candidates[link]
        standardized_y = (transformed_y - transformed_y.mean())[:, None] / transformed_y.std()
        effects, _ = smoother.fit(standardized_y)
        residuals = standardized_y - smoother.design_matrix @ effects
        return float(np.log((abs(residuals).mean() + 1e-9) * transformed_y.std()) + log_jacobian)

    best_link = min(candidates, key=compute_criterion)
    transformed_y, _ = candidates[best_link]
    return best_link, 0.0 if best_link == "plain" else shift, transformed_y[:, None]


def _fit_logistic_regression(scores: Floats, one_hot: Floats) -> tuple[Floats, Floats]:
    """Return the coefficients and intercepts of a ridge multinomial regression on `scores`."""
    X = np.column_stack([scores, np.ones(len(scores))])[:_MAX_LOGISTIC_ROWS]
    y = one_hot[: len(X)]
    coefficient_shape = (X.shape[1], y.shape[1])

    def compute_loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        log_probabilities = special.log_softmax(X @ parameters.reshape(coefficient_shape), axis=1)
        loss = parameters @ parameters / 2 - (log_probabilities * y).sum()
        cross_entropy_gradient = X.T @ (np.exp(log_probabilities) - y)
        return loss, parameters + cross_entropy_gradient.ravel()

    result = optimize.minimize(
        compute_loss_and_gradient,
        np.zeros(coefficient_shape).ravel(),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": _MAX_LOGISTIC_ITERATIONS},
    )
    coefficients = result.x.reshape(coefficient_shape)
    return coefficients[:-1], coefficients[-1]
