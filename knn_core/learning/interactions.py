"""The adjustment model's pairwise interactions: selecting their features and fitting them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from knn_core.learning.additive import RidgeSmoother
from knn_core.learning.design import Design, compute_effect_size
from knn_core.learning.initialization import initialize_numeric_coordinate
from knn_core.runtime.arrays import Floats, Ints

_MAX_FEATURE_COUNT = 28
_MAX_FEATURE_Z_SCORE = 4
# A candidate is collinear if its orthogonal component is below this fraction of its norm.
_MIN_ORTHOGONAL_FRACTION = 0.2
_RIDGE_PENALTIES = 10 ** np.arange(0, 7.1, 0.5)
_FOLD_COUNT = 3
# Multiplier of the cross-validated ridge penalty. The neighbors' residuals correct an underfitted
# interaction, but not one that extrapolates wrongly for an atypical row.
_PENALTY_MULTIPLIER = 10


class _CandidateFeature(NamedTuple):
    importance: float
    column_index: int
    basis_slice: slice  # The component's columns in the design matrix.
    values: Floats  # One per basis function of the component.


class InteractionFit(NamedTuple):
    effects: Floats  # basis function x score: the main effects, refitted given the interactions.
    weights: Floats  # feature x feature x score; symmetric, and 0 within a column.
    scores: Floats  # row x score: the fitted values.


def select_interaction_features(design: Design, effects: Floats) -> tuple[Floats, Ints]:
    """Return the basis function x feature values, and the column index of each feature.

    A component's candidates are its standardized value, if it is numeric, and its `effects` on the
    first two scores. The candidates of the components with the largest effects are selected.
    """
    basis_stops = np.cumsum(design.basis_sizes)
    candidates = []
    for component, column_index, stop in zip(
        design.components, design.column_indices, basis_stops, strict=True
    ):
        basis = component.basis
        basis_slice = slice(stop - basis.shape[1], stop)
        raw_features = list(effects[basis_slice, :2].T)
        if (knots := design.get_knots(component)) is not None:
            raw_features.insert(0, initialize_numeric_coordinate(0, basis, knots).initial_values)
        effect_size = compute_effect_size(basis, effects[basis_slice])
        for rank, values in enumerate(_orthogonalize_features(basis, raw_features), start=1):
            clipped_values = values.clip(-_MAX_FEATURE_Z_SCORE, _MAX_FEATURE_Z_SCORE)
            candidates.append(
                _CandidateFeature(effect_size / rank, column_index, basis_slice, clipped_values)
            )

    # The square root keeps the number of feature pairs below the number of rows.
    max_feature_count = min(_MAX_FEATURE_COUNT, int(1.2 * design.matrix.shape[0] ** 0.5))
    selected_features = sorted(candidates, key=lambda feature: -feature.importance)[
        :max_feature_count
    ]
    selected_features.sort(key=lambda feature: feature.column_index)
    feature_values = np.zeros((basis_stops[-1], len(selected_features)))
    for feature_index, feature in enumerate(selected_features):
        feature_values[feature.basis_slice, feature_index] = feature.values
    return feature_values, np.array(
        [feature.column_index for feature in selected_features], np.int64
    )


def _orthogonalize_features(basis: sparse.csr_array, features: list[Floats]) -> list[Floats]:
    """Make `features` centered, uncorrelated and of unit variance over the rows of `basis`.

    A feature that is nearly collinear with the preceding ones is dropped.
    """
    basis_values = np.column_stack(features)
    basis_values = basis_values - (basis @ basis_values).mean(axis=0)
    row_values = basis @ basis_values
    orthogonal_norms = abs(np.asarray(np.linalg.qr(row_values, mode="r")).diagonal())
    norms = np.linalg.norm(row_values, axis=0)[: len(orthogonal_norms)]
    independent_indices = np.flatnonzero(orthogonal_norms > _MIN_ORTHOGONAL_FRACTION * norms + 1e-9)
    if not len(independent_indices):
        return []
    inverse_factor = np.linalg.pinv(np.linalg.qr(row_values[:, independent_indices], mode="r"))
    return list((basis_values[:, independent_indices] @ inverse_factor * len(row_values) ** 0.5).T)


def fit_interactions(
    smoother: RidgeSmoother,
    penalized_eigenvalues: Floats,
    features: Floats,
    column_indices: Ints,
    target_matrix: Floats,
    group_ids: Ints,
) -> InteractionFit:
    """Fit the products of `features` from different columns to the additive model's residuals.

    `features` is row x feature, and `column_indices` has the column of each feature.
    """

    def compute_residuals(values: Floats) -> Floats:
        fitted_values = smoother.design_matrix @ smoother.solve_effects(
            values, penalized_eigenvalues
        )
        return np.asarray(values - fitted_values)

    left_indices, right_indices = np.nonzero(column_indices[:, None] < column_indices)
    products = features[:, left_indices] * features[:, right_indices]
    coefficients = _fit_ridge(
        compute_residuals(products), compute_residuals(target_matrix), group_ids % _FOLD_COUNT
    )
    effects = smoother.solve_effects(target_matrix - products @ coefficients, penalized_eigenvalues)
    weights = np.zeros((len(column_indices), len(column_indices), target_matrix.shape[1]))
    weights[left_indices, right_indices] = weights[right_indices, left_indices] = coefficients / 2
    scores = smoother.design_matrix @ effects + products @ coefficients
    return InteractionFit(effects, weights, scores)


def _fit_ridge(X: Floats, y: Floats, fold_ids: Ints) -> Floats:
    """Return the ridge coefficients at `_PENALTY_MULTIPLIER` times the cross-validated penalty.

    `fold_ids` must not split a group, such as one day's rows, because interactions overfit groups.
    """
    fold_grams = []
    fold_cross_products = []
    for fold_id in range(_FOLD_COUNT):
        X_fold = X[fold_ids == fold_id]
        fold_grams.append(X_fold.T @ X_fold)
        fold_cross_products.append(X_fold.T @ y[fold_ids == fold_id])
    gram = np.sum(fold_grams, axis=0)
    cross_products = np.sum(fold_cross_products, axis=0)

    # Squared validation errors, without the y.T @ y term, which is constant across penalties.
    errors = np.zeros(len(_RIDGE_PENALTIES))
    for fold_gram, fold_cross_product in zip(fold_grams, fold_cross_products, strict=True):
        eigenvalues, eigenvectors = np.linalg.eigh(gram - fold_gram)
        projections = eigenvectors.T @ (cross_products - fold_cross_product)
        for penalty_index, penalty in enumerate(_RIDGE_PENALTIES):
            coefficients = eigenvectors @ (projections / (eigenvalues + penalty)[:, None])
            error_terms = coefficients * (fold_gram @ coefficients - 2 * fold_cross_product)
            errors[penalty_index] += error_terms.sum()
    final_penalty = _PENALTY_MULTIPLIER * _RIDGE_PENALTIES[errors.argmin()]
    return np.linalg.solve(gram + final_penalty * np.eye(len(gram)), cross_products)
