"""Evaluate a what-if scenario: the prediction and the neighbours of one optionally edited row."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from knn_core.dataset.schema import Schema
from knn_core.dataset.table import Table
from knn_core.dataset.transforms import compute_added_columns, find_rows_outside_filter
from knn_core.encoders.matching import find_matches
from knn_core.model.decision import Decision
from knn_core.model.fitted_model import FittedModel
from knn_core.model.trainer import Trainer
from knn_core.recipe.bookmarks import Cell, Scenario
from knn_core.recipe.model_config import ModelConfig
from knn_core.runtime.arrays import Floats
from knn_core.runtime.diagnostics import Diagnostic, create_diagnostic
from knn_core.runtime.errors import InputError
from knn_core.search.engine.distance import TIE_TOLERANCE
from knn_core.search.queries import NeighborList, NeighborLists
from knn_core.tasks.prediction.novelty import check_novelty
from knn_core.tasks.prediction.reasons import AdjustedNeighbors, adjust_neighbors
from knn_core.tasks.prediction.starting_rows import compute_typical_row

_MAX_LISTED_TIE_SIZE = 12


@dataclass(frozen=True, eq=False)
class WhatIfResult:
    table: Table
    model: FittedModel  # Excludes the starting row and its duplicates.
    scenario: Scenario
    frame: pd.DataFrame  # The query row's known features.
    fields: pd.DataFrame  # The query row, including the source columns of its features.
    output: Floats  # The class probabilities, or the predicted value.
    initial_output: Floats  # `output` for the unedited starting row.
    interval: tuple[float, float] | None
    neighbor_lists: NeighborLists
    adjusted_neighbors: AdjustedNeighbors | None
    diagnostics: list[Diagnostic]

    @property
    def neighbors(self) -> NeighborList:
        return self.neighbor_lists.split_by_query()[0]

    @property
    def prediction(self) -> Any:
        classes = self.model.target.classes
        return classes[self._class_index] if classes else float(self.output[0])

    @property
    def probability(self) -> float:
        """The probability of the predicted class."""
        return float(self.output[self._class_index])

    @property
    def _class_index(self) -> int:
        return int(self.model.decision.predict_classes(self.output[None])[0])


def get_row_values(table: Table, trainer: Trainer, scenario: Scenario) -> dict[str, Any]:
    """Return the starting row's fields with the type-compatible edits. A missing value is None.

    An added feature is represented by its source columns, from which it is computed.
    """
    dataset = table.dataset.select(table.schema.get_source_columns(trainer.config.features))
    if scenario.row is None or not 0 <= scenario.row < len(table.frame):
        values = dict(compute_typical_row(dataset, trainer.data.split.train_rows))
    else:
        cells = {name: dataset[name].iloc[scenario.row] for name in dataset.names}
        values = {name: None if pd.isna(cell) else cell for name, cell in cells.items()}
    for name in values.keys() & scenario.edits.keys():
        with suppress(ValueError, TypeError):  # The column's type may have changed since the edit.
            values[name] = _convert_edit(dataset[name], scenario.edits[name])
    return values


def get_known_features(schema: Schema, config: ModelConfig, scenario: Scenario) -> list[str]:
    unknown_fields = set(scenario.unknown)
    return [
        name for name in config.features if unknown_fields.isdisjoint(schema.expand_inputs([name]))
    ]


def evaluate_scenario(
    table: Table, trainer: Trainer, decision: Decision, scenario: Scenario
) -> WhatIfResult:
    if not (known_features := get_known_features(table.schema, trainer.config, scenario)):
        raise InputError(
            "Every field is unknown, so no row is nearer than another. Fill in at least one."
        )
    model = replace(trainer.calibrate(trainer.fit()), decision=decision)
    if scenario.row is not None and 0 <= scenario.row < len(table.frame):
        model = model.exclude_row(scenario.row)
    else:
        scenario = scenario.change(row=None)
    values = get_row_values(table, trainer, scenario)
    fields = _create_row(
        table, {name: values[name] for name in values if name not in scenario.unknown}
    )
    initial_row = _create_row(table, get_row_values(table, trainer, Scenario(scenario.row)))

    frame = fields[known_features]
    neighbors = model.list_neighbors(frame, known_features)
    diagnostics = check_novelty(model, frame, neighbors.distances[0])
    for name in filter(known_features.__contains__, model.config.match):
        is_match = find_matches(table.frame[name].take(neighbors.rows), frame[name])
        if not is_match.all():
            diagnostics.append(
                create_diagnostic("match relaxed", name, is_match.sum(), neighbors=len(is_match))
            )
    if _is_outside_filter(table, scenario, fields, list(values)):
        diagnostics.append(create_diagnostic("row outside filter", formula=table.where))
    interval = None
    if not model.target.classes:
        _, lower_bounds, upper_bounds, interval_diagnostics = model.predict_intervals(
            frame, known_features
        )
        interval = (
            None if interval_diagnostics else (float(lower_bounds[0]), float(upper_bounds[0]))
        )
        diagnostics += interval_diagnostics
    return WhatIfResult(
        table=table,
        model=model,
        scenario=scenario,
        frame=frame,
        fields=fields,
        output=model.predict(frame, known_features)[0],
        initial_output=model.predict(initial_row)[0],
        interval=interval,
        neighbor_lists=neighbors,
        adjusted_neighbors=adjust_neighbors(model, frame, known_features, neighbors),
        diagnostics=diagnostics,
    )


def group_neighbors(result: WhatIfResult) -> pd.DataFrame:
    """Return one group per neighbour, or per class for a tie larger than `_MAX_LISTED_TIE_SIZE`.

    `row` is a table position, `rows` the group's row count, and `target` its mean target.
    """
    target, order = result.model.target, np.argsort(result.neighbors.distances, kind="stable")
    rows, distances, weights = (array[order] for array in result.neighbors)
    tie_ids = np.cumsum(np.diff(distances, prepend=-np.inf) > TIE_TOLERANCE * distances)
    y, is_listed = target.values[rows], np.bincount(tie_ids)[tie_ids] <= _MAX_LISTED_TIE_SIZE
    keys_within_tie = np.where(is_listed, np.arange(len(rows)), y if target.classes else 0)
    _, first_entries, group_ids, row_counts = np.unique(
        tie_ids * (len(rows) + len(target.classes)) + keys_within_tie,
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    group_weights = np.bincount(group_ids, weights)

    def average_by_group(values: Floats) -> Any:
        return np.bincount(group_ids, weights * values) / group_weights

    group_targets = y[first_entries] if target.classes else average_by_group(y)
    adjusted_targets = group_targets
    if result.adjusted_neighbors:
        adjusted_targets = average_by_group(result.adjusted_neighbors.values[order])
    return pd.DataFrame(
        {
            "adjusted": adjusted_targets,
            "row": rows[first_entries],
            "rows": row_counts,
            "distance": distances[first_entries],
            "share": group_weights,
            "target": group_targets,
        }
    )


def format_field(value: Any) -> str:
    if pd.isna(value):
        return ""
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _convert_edit(column: pd.Series[Any], cell: Cell) -> Any:
    if cell is None:
        return None
    if column.dtype.kind == "M":
        return pd.Timestamp(datetime.fromisoformat(str(cell)))
    return float(cell) if column.dtype.kind in "if" else format_field(cell)


def _create_row(table: Table, values: dict[str, Any]) -> pd.DataFrame:
    dtypes: dict[str, Any] = {"i": float, "f": float, "M": "datetime64[us]"}
    columns = {
        name: np.array([value], dtypes.get(table.dataset[name].dtype.kind, object))
        for name, value in values.items()
    }
    return compute_added_columns(table.schema, pd.DataFrame(columns, index=[0]))


def _is_outside_filter(
    table: Table, scenario: Scenario, fields: pd.DataFrame, field_names: list[str]
) -> bool:
    """The starting row supplies the filter's columns that are not fields."""
    if scenario.row is not None and table.where:
        other_columns = table.frame.iloc[[scenario.row]].drop(columns=[*field_names, *fields])
        fields = compute_added_columns(
            table.schema, fields.join(other_columns.reset_index(drop=True))
        )
    return bool(find_rows_outside_filter(table, fields)[0])
