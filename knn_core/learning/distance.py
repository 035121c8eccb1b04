"""Fits the learned distance: one `LearnedEncoder` per column, from a table and its target."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg

from knn_core.encoders.base import ColumnType
from knn_core.encoders.learned import LearnedEncoder
from knn_core.learning.additive import fit_additive_effects
from knn_core.learning.descent import Coordinate, optimize_coordinates
from knn_core.learning.design import (
    Design,
    build_design,
    compute_effect_size,
    get_group_ids,
    sample_rows,
)
from knn_core.learning.initialization import (
    initialize_categorical_coordinates,
    initialize_numeric_coordinate,
)
from knn_core.learning.targets import CenteredOneHot, TargetMatrix
from knn_core.runtime.arrays import Floats
from knn_core.runtime.executor import limit_blas_threads

_INITIAL_WEIGHT_SCALE = 0.6
_INITIAL_WEIGHT_OFFSET = 0.05  # Gives a component without a main effect a nonzero initial weight.
_MIN_COLUMN_SPREAD = 0.02  # A smaller distance has a negligible effect on a smooth weight.


def fit_learned_encoders(
    frame: pd.DataFrame, y: Any, is_classification: bool, column_types: Mapping[Any, ColumnType]
) -> dict[Any, LearnedEncoder]:
    """Return an encoder per column, fitted on a sample of the rows."""
    sample_frame, sample_y = sample_rows(frame, y)
    return _fit_encoders(sample_frame, sample_y, is_classification, column_types)


@limit_blas_threads
def _fit_encoders(
    frame: pd.DataFrame, y: Any, is_classification: bool, column_types: Mapping[Any, ColumnType]
) -> dict[Any, LearnedEncoder]:
    targets, class_count, target_matrix = _encode_targets(y, is_classification)
    design = build_design(frame, column_types, target_matrix)
    effects, directions = fit_additive_effects(design, target_matrix)
    component_effects = np.split(effects, np.cumsum(design.basis_sizes)[:-1])
    coordinates = _initialize_coordinates(design, target_matrix @ directions)
    initial_weights = _initialize_weights(design, component_effects)
    additive_scores = design.matrix @ effects
    coordinate_values, score_weight = optimize_coordinates(
        coordinates, additive_scores, initial_weights, targets, class_count, get_group_ids(frame)
    )

    component_values: list[list[Floats]] = [[] for _ in design.components]
    for coordinate, values in zip(coordinates, coordinate_values, strict=True):
        component_values[coordinate.component_index].append(values)
    coordinate_tables = {}
    for name in design.selected_columns:
        component_indices = [
            index
            for index, component in enumerate(design.components)
            if component.column_name == name
        ]
        blocks = [np.column_stack(component_values[index]) for index in component_indices]
        column_effects = np.vstack([component_effects[index] for index in component_indices])
        coordinate_tables[name] = np.hstack(
            [linalg.block_diag(*blocks), column_effects * score_weight]
        )
    return _build_encoders(frame, design, coordinate_tables, score_width=directions.shape[1])


def _encode_targets(y: Any, is_classification: bool) -> tuple[Any, int, TargetMatrix]:
    """Return the targets for `Index`, the class count (0 for a regression) and a target matrix."""
    if is_classification:
        classes, class_indices = np.unique(y, return_inverse=True)
        return class_indices, len(classes), CenteredOneHot.from_class_indices(class_indices)
    values = np.asarray(y, np.float64)
    values = values / (abs(values).max() or 1)
    candidates = [values]
    # Effects on prices and counts tend to be multiplicative. A root or a logarithm makes them
    # additive, so use the transform with the lowest absolute skewness.
    if values.min() >= 0 and values.max() > 0:
        candidates += [np.sqrt(values), np.log(values + 0.02 * values.mean())]
    standardized_candidates = [
        (candidate - candidate.mean()) / (candidate.std() or 1) for candidate in candidates
    ]
    targets = min(standardized_candidates, key=lambda z_scores: abs((z_scores**3).mean()))
    return targets, 0, targets[:, None]


def _initialize_coordinates(design: Design, projected_targets: Floats) -> list[Coordinate]:
    coordinates: list[Coordinate] = []
    for index, component in enumerate(design.components):
        knots = design.get_knots(component)
        if knots is None:
            coordinates += initialize_categorical_coordinates(
                index, component.basis, projected_targets
            )
        else:
            coordinates.append(initialize_numeric_coordinate(index, component.basis, knots))
    return coordinates


def _initialize_weights(design: Design, component_effects: list[Floats]) -> Floats:
    """Return a weight per component, linear in its effect size, then the additive score's."""
    effect_sizes = np.array(
        [
            compute_effect_size(component.basis, effects)
            for component, effects in zip(design.components, component_effects, strict=True)
        ]
    )
    component_weights = _INITIAL_WEIGHT_OFFSET + effect_sizes / (effect_sizes.max() or 1)
    return np.asarray(_INITIAL_WEIGHT_SCALE * np.append(component_weights, 1))


def _build_encoders(
    frame: pd.DataFrame, design: Design, coordinate_tables: dict[Any, Floats], score_width: int
) -> dict[Any, LearnedEncoder]:
    """Return every column's encoder, with its spread relative to the largest as its weight.

    A column's spread is the sum of the standard deviations of its coordinates. A column that was
    not selected, or whose spread is below `_MIN_COLUMN_SPREAD`, is encoded as zeros.
    """
    fitted_encoders = {
        name: replace(design.encoders[name], coordinates=table, score_width=score_width)
        for name, table in coordinate_tables.items()
    }
    spreads = {
        name: float(encoder.transform(frame[name]).std(axis=0).sum())
        for name, encoder in fitted_encoders.items()
    }
    max_spread = max(spreads.values()) or 1.0
    encoders = {}
    for name, encoder in design.encoders.items():
        if spreads.get(name, 0) >= _MIN_COLUMN_SPREAD:
            encoders[name] = replace(fitted_encoders[name], weight=spreads[name] / max_spread)
        else:
            zeros = np.zeros((sum(encoder.basis_sizes), score_width))
            encoders[name] = replace(encoder, coordinates=zeros, score_width=score_width)
    return encoders
