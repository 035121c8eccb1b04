"""The model's predictions over one or two features.

The other features are excluded from the distance, so the plotted rows are the actual neighbours.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from knn_core.dataset.schema import append_unit
from knn_core.encoders.date import DATE
from knn_core.encoders.numeric import NumericEncoder, to_numeric
from knn_core.model.fitted_model import FittedModel
from knn_core.model.neighbor_index import NeighborIndex
from knn_core.model.trainer import Trainer
from knn_core.recipe.model_config import Scaling
from knn_core.runtime.arrays import Floats, Ints, Mask
from knn_core.runtime.cache import memoize
from knn_core.tasks.exploration.axes import Axis, add_jitter, create_axis
from knn_core.validation.target import Target

_GRID_STEP_COUNT = 72
_LINE_STEP_COUNT = 240
_MAX_PLOTTED_ROWS = 600
_AXIS_SAMPLE_SIZE = 20_000
_MAX_ASPECT_RATIO = 3
_EMPTY_AXIS = Axis("", np.array([None]), np.zeros(1), [""])


@dataclass(frozen=True, eq=False)
class DecisionSurface:
    """The part of the plot that does not depend on k, weights or p. Positions are from 0 to 1."""

    features: tuple[str, ...]
    x_axis: Axis
    y_axis: Axis  # The target's axis if `is_line`.
    is_line: bool  # Whether the plot is a regression on one feature.
    has_date: bool
    aspect_ratio: float | None  # Gives one standard deviation the same length on both axes.
    rows: Ints
    x: Floats
    y: Floats
    targets: Any


def create_surface(model: FittedModel, features: tuple[str, ...]) -> DecisionSurface:
    return _create_surface(model.index, model.target, model.config.scaling, features)


def get_plotted_columns(
    index: NeighborIndex, target: Target, features: Sequence[str], rows: Ints
) -> pd.DataFrame:
    """Return `features`, followed by the target for a regression on one feature."""
    frame = index.dataset.frame[list(features)].take(rows)
    if len(features) == 1 and not target.classes:
        frame[target.name] = target.values[rows]
    return frame


def compute_positions(
    index: NeighborIndex, axes: Sequence[Axis], frame: pd.DataFrame
) -> list[Floats]:
    """Return x and y for the columns of `frame`. A missing number is drawn at its imputed value."""
    positions = [np.full(len(frame), 0.5), np.full(len(frame), 0.5)]
    for axis_index, ((name, column), axis) in enumerate(zip(frame.items(), axes, strict=False)):
        encoder = get_linear_encoder(index, str(name))
        if encoder and column.dtype.kind == "f":
            column = column.fillna(encoder.fill_value)
        positions[axis_index] = axis.normalize(column)
    return positions


def get_linear_encoder(index: NeighborIndex, name: str) -> NumericEncoder | None:
    """Return the feature's encoder if its distances are proportional to its differences."""
    encoder = index.encoder.columns.get(name)
    is_matched = name in index.encoder.match_encoders
    return encoder if isinstance(encoder, NumericEncoder) and not is_matched else None


def predict_surface(
    model: FittedModel, surface: DecisionSurface, k_values: Sequence[int]
) -> Floats:
    """Return a k x height x width array of predicted values or class indices."""
    y_axis = surface.y_axis if len(surface.features) == 2 else _EMPTY_AXIS
    mesh = np.meshgrid(surface.x_axis.values, y_axis.values)
    grid = pd.DataFrame(
        {name: values.ravel() for name, values in zip(surface.features, mesh, strict=False)}
    )
    predictions = model.predict_by_k(grid, k_values, surface.features)
    return predictions.T.reshape(len(k_values), *mesh[0].shape)


def find_misclassified(trainer: Trainer, surface: DecisionSurface, k_values: Sequence[int]) -> Mask:
    """Return a k x plotted row mask of the errors of cross-validation on all features."""
    is_misclassified = np.zeros((len(k_values), len(surface.rows)), bool)
    for model, validation_rows in trainer.fit_folds():
        if (is_in_fold := np.isin(surface.rows, validation_rows)).any():
            y_pred = model.predict_by_k(
                trainer.data.get_features(surface.rows[is_in_fold]), k_values
            )
            is_misclassified[:, is_in_fold] = surface.targets[is_in_fold] != y_pred.T
    return is_misclassified


@memoize
def _create_surface(
    index: NeighborIndex, target: Target, scaling: Scaling, features: tuple[str, ...]
) -> DecisionSurface:
    schema, rows = index.dataset.schema, index.rows[:_MAX_PLOTTED_ROWS]
    sample = get_plotted_columns(index, target, features, index.rows[:_AXIS_SAMPLE_SIZE])
    is_line = target.name in sample
    titles = [*map(schema.get_title, features), append_unit(target.name, target.unit)]
    axes = [
        create_axis(column, _LINE_STEP_COUNT if is_line else _GRID_STEP_COUNT, title)
        for (_, column), title in zip(sample.items(), titles, strict=False)
    ]
    x_axis, y_axis = [*axes, _EMPTY_AXIS][:2]
    x, y = compute_positions(index, axes, sample.iloc[: len(rows)])
    aspect_ratio = None
    if len(features) == 2:
        aspect_ratio = _compute_aspect_ratio(index, scaling, sample, axes)
    return DecisionSurface(
        features=features,
        x_axis=x_axis,
        y_axis=y_axis,
        is_line=is_line,
        has_date=any(schema[name].column_type == DATE.name for name in features),
        aspect_ratio=aspect_ratio,
        rows=rows,
        x=add_jitter(x_axis, x, seed=0),
        y=add_jitter(y_axis, y, seed=1),
        targets=target.values[rows],
    )


def _compute_aspect_ratio(
    index: NeighborIndex, scaling: Scaling, sample: pd.DataFrame, axes: list[Axis]
) -> float | None:
    """Return the ratio at which the p = 2 neighbourhood of standardized features is a circle."""
    axis_lengths = []
    for (name, column), axis in zip(sample.items(), axes, strict=True):
        encoder = get_linear_encoder(index, str(name))
        if not encoder or column.nunique() < 2:
            return None
        factor = 1 / np.nanstd(to_numeric(column)) if scaling == Scaling.NONE else encoder.factor
        axis_lengths.append(np.ptp(axis.limits) * factor)
    return float(
        np.clip(axis_lengths[0] / axis_lengths[1], 1 / _MAX_ASPECT_RATIO, _MAX_ASPECT_RATIO)
    )
