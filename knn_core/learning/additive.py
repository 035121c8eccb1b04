"""An additive model of the target: the sum of one main effect per column."""

import numpy as np
from scipy import linalg

from knn_core.learning.design import Design
from knn_core.learning.targets import TargetMatrix, compute_sum_of_squares
from knn_core.runtime.arrays import Floats

_MAX_SCORE_COUNT = 8
_RIDGE_PENALTIES = 10 ** np.arange(-1, 4.1, 0.25)
# Generalized cross-validation (GCV) tends to overfit, so it inflates the degrees of freedom.
_GCV_INFLATION = 1.4
# Weights in a numeric component's penalty matrix, relative to that of the first differences.
_CURVATURE_PENALTY = 10
_MAGNITUDE_PENALTY = 0.02


class RidgeSmoother:
    """A ridge regression on the design matrix.

    One generalized eigendecomposition of the Gram and penalty matrices is reused for every
    target and every ridge penalty.
    """

    def __init__(self, design: Design) -> None:
        self.design_matrix = design.matrix
        encoders = [design.encoders[name] for name in design.selected_columns]
        penalty_blocks = [
            _build_penalty_matrix(basis_size, is_numeric=encoder.levels is None)
            for encoder in encoders
            for basis_size in encoder.basis_sizes
        ]
        gram = (self.design_matrix.T @ self.design_matrix).toarray()
        self.eigenvalues, self.eigenvectors = linalg.eigh(gram, linalg.block_diag(*penalty_blocks))

    def fit(self, target_matrix: TargetMatrix) -> tuple[Floats, Floats]:
        """Return the basis function x target effects, and the eigenvalues plus the ridge penalty.

        The penalty is the one of `_RIDGE_PENALTIES` with the lowest GCV error.
        """
        projections = self._project_targets(target_matrix)
        penalties = _RIDGE_PENALTIES[:, None]
        eigenvalues_by_penalty = self.eigenvalues + penalties  # penalty x eigenvalue
        explained_squares = (
            (projections**2).sum(axis=1)
            * (eigenvalues_by_penalty + penalties)
            / eigenvalues_by_penalty**2
        )
        residual_squares = compute_sum_of_squares(target_matrix) - explained_squares.sum(axis=1)
        degrees_of_freedom = (self.eigenvalues / eigenvalues_by_penalty).sum(axis=1)
        gcv_factors = (1 - _GCV_INFLATION * degrees_of_freedom / target_matrix.shape[0]).clip(1e-3)
        penalized_eigenvalues = eigenvalues_by_penalty[np.argmin(residual_squares / gcv_factors**2)]
        effects = self.eigenvectors @ (projections / penalized_eigenvalues[:, None])
        return effects, penalized_eigenvalues

    def solve_effects(self, target_matrix: Floats, penalized_eigenvalues: Floats) -> Floats:
        """Return the effects on `target_matrix` at the ridge penalty that `fit` selected."""
        projections = self._project_targets(target_matrix)
        return np.asarray(self.eigenvectors @ (projections / penalized_eigenvalues[:, None]))

    def _project_targets(self, target_matrix: TargetMatrix) -> Floats:
        return np.asarray(self.eigenvectors.T @ (self.design_matrix.T @ target_matrix))


def fit_additive_effects(design: Design, target_matrix: TargetMatrix) -> tuple[Floats, Floats]:
    """Return the effects along the principal directions of the fitted values, and the directions.

    The effects are scaled so that the score along the first direction has unit variance.
    """
    smoother = RidgeSmoother(design)
    effects, _ = smoother.fit(target_matrix)
    centered_effects = effects - design.matrix.mean(axis=0) @ effects / len(design.components)
    # `reduced_fit` has the same Gram matrix as the fitted values, but one row per eigenvector.
    reduced_fit = (
        np.linalg.solve(smoother.eigenvectors, centered_effects)
        * np.sqrt(smoother.eigenvalues.clip(0))[:, None]
    )
    _, singular_values, right_vectors = np.linalg.svd(reduced_fit, full_matrices=False)
    directions = right_vectors[: count_scores(target_matrix.shape[1])].T
    score_std = singular_values[0] / design.matrix.shape[0] ** 0.5
    return effects @ directions / max(score_std, 1e-9), directions


def count_scores(target_column_count: int) -> int:
    """Return 1 for regression, or the centered one-hot matrix's rank up to `_MAX_SCORE_COUNT`."""
    return min(max(target_column_count - 1, 1), _MAX_SCORE_COUNT)


def _build_penalty_matrix(basis_size: int, is_numeric: bool) -> Floats:
    """Shrink level effects towards zero, and knot effects towards a line and then a constant.

    The last basis function of a numeric component, for missing values, is penalized like a level.
    """
    if not is_numeric:
        return np.eye(basis_size)
    identity = np.eye(basis_size - 1)
    first_differences = np.diff(identity, 1, axis=0)
    second_differences = np.diff(identity, 2, axis=0)
    knot_penalty = (
        first_differences.T @ first_differences
        + _CURVATURE_PENALTY * second_differences.T @ second_differences
        + _MAGNITUDE_PENALTY * identity
    )
    return np.asarray(linalg.block_diag(knot_penalty, 1))
