"""Each column's knots or levels, and the initial values of its coordinates."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from knn_core.encoders.base import ColumnType
from knn_core.encoders.learned import LearnedEncoder
from knn_core.encoders.levels import find_common_levels, is_high_cardinality
from knn_core.learning.descent import Coordinate
from knn_core.limits import MAX_LEVELS
from knn_core.runtime.arrays import Floats

_MAX_KNOTS = 17
_OUTLIER_QUANTILES = (0.002, 0.998)
_MAX_INITIAL_RANGE = 6  # Maximum range of a numeric coordinate, in standard deviations.
_MAX_HIGH_CARDINALITY_LEVELS = 600
_MAX_CATEGORICAL_COORDINATES = 3
_PRIOR_ROW_COUNT = 10  # Pseudo-count that shrinks a level's effect towards the target mean.


def initialize_encoder(
    column: pd.Series[Any], column_type: ColumnType, max_basis_size: int
) -> LearnedEncoder:
    """Return an encoder with at most `max_basis_size` knots or levels, and no coordinates."""
    if column_type.is_categorical:
        max_levels = _MAX_HIGH_CARDINALITY_LEVELS if is_high_cardinality(column) else MAX_LEVELS
        levels = find_common_levels(column, min(max_basis_size, max_levels))
        return LearnedEncoder(knots=[], component_encoder=None, levels=levels)
    component_encoder = column_type.encoder_class.fit_components(column)
    max_knots = min(max_basis_size, _MAX_KNOTS)
    knots = [_select_knots(values, max_knots) for values in component_encoder.transform(column).T]
    return LearnedEncoder(knots=knots, component_encoder=component_encoder, levels=None)


def _select_knots(values: Floats, max_knots: int) -> list[float]:
    """Return the distinct `values`, or quantiles if there are more than `max_knots` of them.

    The quantiles exclude the extremes, so the encoder clips outliers to the first or last knot.
    """
    observed_values = values[~np.isnan(values)]
    knots = np.unique(observed_values)
    if len(knots) > max_knots:
        probabilities = np.linspace(0, 1, max_knots).clip(*_OUTLIER_QUANTILES)
        quantiles = np.unique(np.quantile(observed_values, probabilities, method="nearest"))
        knots = quantiles if len(quantiles) > 1 else knots[[0, -1]]
    return knots.tolist() or [0.0]


def initialize_numeric_coordinate(
    component_index: int, basis: sparse.csr_array, knots: list[float]
) -> Coordinate:
    """Initialize a knot to the mean of its value and rank z-scores, and missing values to 0."""
    row_counts = basis.sum(axis=0)[:-1] + 1e-9
    frequencies = row_counts / row_counts.sum()
    offsets = np.array(knots) / 2 - knots[0] / 2  # Halved so that the difference cannot overflow.
    value_z_scores = _standardize_values(offsets / (offsets[-1] or 1), frequencies)
    rank_z_scores = _standardize_values(frequencies.cumsum() - frequencies / 2, frequencies)
    knot_values = (value_z_scores + rank_z_scores) / 2
    values = np.append(knot_values / max(1, np.ptp(knot_values) / _MAX_INITIAL_RANGE), 0)
    indices = np.arange(len(values))
    is_monotonic = (indices > 0) & (indices < len(knots))
    return Coordinate(component_index, basis, values, is_monotonic)


def initialize_categorical_coordinates(
    component_index: int, basis: sparse.csr_array, target_matrix: Floats
) -> list[Coordinate]:
    """Initialize each level to its effects on `target_matrix`, padded with random values."""
    row_counts = basis.sum(axis=0)
    effects = basis.T @ target_matrix / (row_counts + _PRIOR_ROW_COUNT)[:, None]
    effects /= max(np.sqrt(row_counts @ (effects**2).sum(axis=1) / row_counts.sum()), 1e-9)
    rng = np.random.default_rng(component_index)
    random_values = rng.normal(0, 0.5, (len(row_counts), _MAX_CATEGORICAL_COORDINATES))
    random_values[-1] = 0  # Rare and unseen levels start at the origin.
    coordinate_count = np.clip(len(row_counts) - 2, 1, _MAX_CATEGORICAL_COORDINATES)
    initial_values = np.hstack([effects, random_values])[:, :coordinate_count]
    return [
        Coordinate(component_index, basis, values, is_monotonic=np.zeros(len(values), bool))
        for values in initial_values.T
    ]


def _standardize_values(values: Floats, frequencies: Floats) -> Floats:
    """Return the z-scores of `values`, weighted by `frequencies`."""
    centered_values = values - frequencies @ values
    return np.asarray(centered_values / (np.sqrt(frequencies @ centered_values**2) or 1))
