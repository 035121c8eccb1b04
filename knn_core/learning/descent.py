"""Gradient descent (Adam) on each column's weight and on the values of its knots or levels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from knn_core.learning.gradient import compute_error_and_gradient
from knn_core.runtime.arrays import Floats, Ints, Mask

_STEP_COUNT = 100
_BATCH_SIZE = 400  # Expected number of query rows per step.
_MAX_BATCH_FRACTION = 0.25
_WEIGHT_LEARNING_RATE = 0.12
_SPACING_LEARNING_RATE = 0.35 * _WEIGHT_LEARNING_RATE
_FIRST_MOMENT_RATE = 0.2  # Adam's 1 - beta1.
_SECOND_MOMENT_RATE = 0.05  # Adam's 1 - beta2.
_SPACING_PENALTY = 6.0  # Ridge penalty on the spacing parameters.
_SPARSITY_PENALTY = 0.3  # Penalty on the ratio of the weights' L1 norm to their L2 norm.
_MAX_WEIGHT = 10.0  # The weight of a column that must match exactly would otherwise diverge.


@dataclass(frozen=True)
class Coordinate:
    """One coordinate of the distance: a value for each knot or level of one component."""

    component_index: int
    basis: sparse.csr_array  # row x basis function
    initial_values: Floats
    is_monotonic: Mask  # True for the values that must remain greater than the previous value.


class _Spacing:
    """Maps unconstrained parameters to the concatenated values of all coordinates.

    The parameter of a monotonic value is the log scale factor of its increment over the previous
    value, which preserves the order of the knots. Any other parameter is an additive offset.
    """

    def __init__(self, coordinates: list[Coordinate]) -> None:
        self._initial_values = np.concatenate(
            [coordinate.initial_values for coordinate in coordinates]
        )
        self._is_monotonic = np.concatenate([coordinate.is_monotonic for coordinate in coordinates])
        self._increments = np.diff(self._initial_values, prepend=0) * self._is_monotonic
        self._cumulative_sum = sparse.block_diag(
            [_build_cumulative_sum_matrix(coordinate.is_monotonic) for coordinate in coordinates],
            format="csr",
        )

    def compute_values(self, parameters: Floats) -> Floats:
        changes = np.where(self._is_monotonic, self._increments * np.expm1(parameters), parameters)
        return np.asarray(self._initial_values + self._cumulative_sum @ changes)

    def compute_gradient(self, parameters: Floats, value_gradient: Floats) -> Floats:
        """Backpropagate `value_gradient` through `compute_values` to `parameters`."""
        derivatives = np.where(self._is_monotonic, self._increments * np.exp(parameters), 1)
        return np.asarray(self._cumulative_sum.T @ value_gradient * derivatives)


def _build_cumulative_sum_matrix(is_monotonic: Mask) -> sparse.coo_array:
    """Return a matrix that accumulates the monotonic entries and is the identity on the others."""
    lower_triangle = np.tri(len(is_monotonic)) * np.outer(is_monotonic, is_monotonic)
    return sparse.coo_array(lower_triangle + np.diag(~is_monotonic))


def optimize_coordinates(
    coordinates: list[Coordinate],
    additive_scores: Floats,
    initial_weights: Floats,
    targets: Any,
    class_count: int,
    group_ids: Ints,
) -> tuple[list[Floats], float]:
    """Return each coordinate's optimized, weighted values and the weight of `additive_scores`.

    `initial_weights` has one entry per component, then one for `additive_scores`. Each step holds
    out whole groups, as cross-validation does, so duplicate rows cannot leak their targets.
    """
    row_count, score_count = additive_scores.shape
    coordinate_count = len(coordinates)
    weight_count = len(initial_weights)
    basis_sizes = [len(coordinate.initial_values) for coordinate in coordinates]
    value_components = np.repeat(
        [coordinate.component_index for coordinate in coordinates], basis_sizes
    )
    block_basis = sparse.block_diag([coordinate.basis for coordinate in coordinates], format="csr")
    spacing = _Spacing(coordinates)

    parameters = np.concatenate([np.log(initial_weights), np.zeros(sum(basis_sizes))])
    # Both are views, so they reflect the in-place updates of `parameters`.
    log_weights = parameters[:weight_count]
    spacing_parameters = parameters[weight_count:]
    learning_rates = np.full(len(parameters), _SPACING_LEARNING_RATE)
    learning_rates[:weight_count] = _WEIGHT_LEARNING_RATE
    first_moment = np.zeros_like(parameters)
    second_moment = np.zeros_like(parameters)
    smoothed_error = 0.0
    batch_fraction = min(_MAX_BATCH_FRACTION, _BATCH_SIZE / row_count)
    rng = np.random.default_rng(0)

    for step in range(1, _STEP_COUNT + 1):
        is_query = (rng.random(group_ids.max() + 1) < batch_fraction)[group_ids]
        if is_query.all() or not is_query.any():
            continue
        weights = np.exp(log_weights)
        weighted_values = spacing.compute_values(spacing_parameters) * weights[value_components]
        embedding = np.empty((row_count, coordinate_count + score_count))
        embedding[:, :coordinate_count] = (
            (block_basis @ weighted_values).reshape(coordinate_count, row_count).T
        )
        embedding[:, coordinate_count:] = additive_scores * weights[-1]
        error, embedding_gradient = compute_error_and_gradient(
            embedding, targets, class_count, np.flatnonzero(is_query), np.flatnonzero(~is_query)
        )
        # Dividing by the error's moving average makes the penalties independent of its scale.
        smoothed_error = 0.8 * smoothed_error + 0.2 * error if smoothed_error else error
        embedding_gradient /= smoothed_error + 1e-4

        value_gradient = block_basis.T @ embedding_gradient[:, :coordinate_count].T.ravel()
        log_weight_gradient = np.append(
            np.bincount(value_components, value_gradient * weighted_values),
            (embedding_gradient[:, coordinate_count:] * embedding[:, coordinate_count:]).sum(),
        )
        log_weight_gradient += _compute_sparsity_gradient(weights, row_count)
        spacing_gradient = spacing.compute_gradient(
            spacing_parameters, value_gradient * weights[value_components]
        )
        spacing_gradient += _SPACING_PENALTY * spacing_parameters / row_count
        gradient = np.concatenate([log_weight_gradient, spacing_gradient])

        first_moment += _FIRST_MOMENT_RATE * (gradient - first_moment)
        second_moment += _SECOND_MOMENT_RATE * (gradient**2 - second_moment)
        parameters -= _compute_adam_update(first_moment, second_moment, learning_rates, step)
        log_weights.clip(max=np.log(_MAX_WEIGHT), out=log_weights)

    final_values = (
        spacing.compute_values(spacing_parameters) * np.exp(log_weights)[value_components]
    )
    return np.split(final_values, np.cumsum(basis_sizes)[:-1]), float(np.exp(log_weights[-1]))


def _compute_sparsity_gradient(weights: Floats, row_count: int) -> Floats:
    """Return the gradient of the sparsity penalty with respect to the logarithms of `weights`."""
    normalized_weights = weights / np.linalg.norm(weights)
    gradient = (
        _SPARSITY_PENALTY * normalized_weights * (1 - normalized_weights * normalized_weights.sum())
    )
    return np.asarray(gradient / row_count**0.5)


def _compute_adam_update(
    first_moment: Floats, second_moment: Floats, learning_rates: Floats, step: int
) -> Floats:
    """Return the bias-corrected update. It decays linearly over the second half of the steps."""
    decay = min(1, 2 * (1 - step / (_STEP_COUNT + 1)))
    step_size = decay / (1 - (1 - _FIRST_MOMENT_RATE) ** step)
    gradient_rms = np.sqrt(second_moment / (1 - (1 - _SECOND_MOMENT_RATE) ** step))
    return np.asarray(learning_rates * step_size * first_moment / (gradient_rms + 1e-9))
