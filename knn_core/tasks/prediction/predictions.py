"""Tables of predictions: for new rows, and out of fold for every row of the table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knn_core.dataset.coercion import CoercedRows
from knn_core.dataset.roles import find_id_column
from knn_core.dataset.table import Table
from knn_core.model.decision import Decision
from knn_core.model.fitted_model import FittedModel
from knn_core.model.intervals import COVERAGE
from knn_core.model.partitions import Half, assign_halves
from knn_core.model.trainer import Trainer
from knn_core.runtime.arrays import Ints, Mask
from knn_core.runtime.diagnostics import Diagnostic
from knn_core.search.queries import NeighborLists
from knn_core.tasks.prediction.reasons import (
    Reasons,
    adjust_neighbors,
    compute_effects,
    is_adjusted_regression,
    select_main_reasons,
)
from knn_core.tasks.prediction.row_checks import check_rows
from knn_core.validation.target import Target

IN_TRAINING_COLUMN = "in_training_table"
OUTSIDE_FILTER_COLUMN = "outside_filter"
REASON_COLUMNS = ["reason_1", "reason_2", "reason_3"]
VALUE_COLUMNS = ("prediction", f"lower_{COVERAGE * 100:.0f}", f"upper_{COVERAGE * 100:.0f}")
_MAX_LISTED_NEIGHBORS = 10
_MAX_CELLS_PER_CHUNK = 4_000_000


@dataclass(frozen=True, eq=False)
class PredictionTable:
    frame: pd.DataFrame  # Any `REASON_COLUMNS` are empty, for the renderer to fill from `reasons`.
    target: Target
    reasons: list[Reasons] | None  # None unless `with_reasons` is True.
    is_in_training: Mask
    is_outside_filter: Mask
    diagnostics: list[Diagnostic]


def get_probability_columns(target: Target) -> list[str]:
    return [f"probability_{label}" for label in target.classes]


def predict_new_rows(
    table: Table, model: FittedModel, rows: CoercedRows, with_reasons: bool = False
) -> PredictionTable:
    """Return the original columns of `rows`, followed by the prediction columns."""
    output, reasons, interval_diagnostics = _compute_output(table, model, rows.frame, with_reasons)
    row_checks = check_rows(table, model, rows)
    if row_checks.is_in_training.any():
        output[IN_TRAINING_COLUMN] = row_checks.is_in_training
    if row_checks.is_outside_filter.any():
        output[OUTSIDE_FILTER_COLUMN] = row_checks.is_outside_filter
    return PredictionTable(
        frame=_join_columns(rows.original, output),
        target=model.target,
        reasons=reasons if with_reasons else None,
        is_in_training=row_checks.is_in_training,
        is_outside_filter=row_checks.is_outside_filter,
        diagnostics=[*row_checks.diagnostics, *interval_diagnostics],
    )


def predict_table(
    table: Table,
    trainer: Trainer,
    decision: Decision,
    with_reasons: bool = False,
    extra_columns: Sequence[str] = (),
) -> PredictionTable:
    """Predict every row with a model that was fitted on neither that row nor its duplicates."""
    data, target = trainer.data, trainer.target
    time_columns = data.time_axis.columns if data.time_axis else ()
    inputs = table.frame[list(dict.fromkeys([*data.features.names, *time_columns]))]
    outputs, reasons = [], []
    for model, rows in _assign_models(trainer, len(table.frame)):
        output, model_reasons, _ = _compute_output(
            table, replace(model, decision=decision), inputs.take(rows), with_reasons
        )
        outputs.append(output.set_axis(rows))
        reasons += [reason._replace(rows=rows[reason.rows]) for reason in model_reasons]
    output, is_outside_filter = pd.concat(outputs).sort_index(), np.zeros(len(table.frame), bool)
    if table.filter_mask is not None:
        output[OUTSIDE_FILTER_COLUMN] = is_outside_filter = ~table.filter_mask

    identifier_columns = [
        name
        for name, column in table.schema.items()
        if column.exclusion_reason in ("identifier", "row number", "free text")
        and name != target.name
    ]
    names = list(dict.fromkeys([*identifier_columns, *extra_columns, target.name]))
    frame = _join_columns(table.frame[names], output)
    if not identifier_columns:
        frame = _join_columns(pd.DataFrame({"row": np.arange(1, len(frame) + 1)}), frame)
    return PredictionTable(
        frame=frame,
        target=target,
        reasons=reasons if with_reasons else None,
        is_in_training=np.zeros(len(frame), bool),
        is_outside_filter=is_outside_filter,
        diagnostics=[],
    )


def _assign_models(trainer: Trainer, row_count: int) -> Iterator[tuple[FittedModel, Ints]]:
    """Yield calibrated models, each with the table positions that it predicts out of sample."""
    split = trainer.data.split
    assignments = [*trainer.fit_folds(), *trainer.fit_test_windows()]
    unassigned_rows = np.setdiff1d(
        np.arange(row_count), np.concatenate([rows for _, rows in assignments])
    )
    # In a time-series split, some labelled rows are in no fold. Each half predicts the other.
    labelled_rows = np.intersect1d(unassigned_rows, split.rows)
    assignments.append((trainer.fit(), np.setdiff1d(unassigned_rows, labelled_rows)))
    for model, rows in assignments:
        yield trainer.calibrate(model), rows
    for half in (0, 1) if len(labelled_rows) else ():
        model = trainer.fit(Half(half))
        k = min(trainer.config.k, len(model.index.rows))
        model = trainer.with_parameters(k=k).calibrate(model.with_parameters(k=k))
        yield model, labelled_rows[assign_halves(split, labelled_rows) != half]


def _compute_output(
    table: Table, model: FittedModel, frame: pd.DataFrame, with_reasons: bool
) -> tuple[pd.DataFrame, list[Reasons], list[Diagnostic]]:
    """The columns are `prediction`, the probabilities or the interval, and any reason columns."""
    diagnostics: list[Diagnostic] = []
    class_indices = np.full(len(frame), model.decision.positive)
    if model.target.classes:
        y_proba = model.predict(frame)
        output = pd.DataFrame(y_proba, columns=get_probability_columns(model.target), copy=False)
        output.insert(0, "prediction", model.decode_predictions(y_proba))
        if len(model.target.classes) > 2:
            class_indices = model.decision.predict_classes(y_proba)
    else:
        y_pred, lower, upper, diagnostics = model.predict_intervals(frame)
        output = pd.DataFrame(dict(zip(VALUE_COLUMNS, (y_pred, lower, upper), strict=True)))
    if not with_reasons or not len(frame):
        return output, [], diagnostics
    reasons, neighbor_columns = _explain_rows(table, model, frame, class_indices)
    output[REASON_COLUMNS] = None
    return output.join(neighbor_columns), reasons, diagnostics


def _explain_rows(
    table: Table, model: FittedModel, frame: pd.DataFrame, class_indices: Ints
) -> tuple[list[Reasons], pd.DataFrame]:
    """Return the main reasons, and columns that list the nearest neighbours by number and id."""
    config, id_column = model.config, find_id_column(table)
    cells_per_row = max(config.k, (len(config.features) + 60) * (len(model.target.classes) or 1))
    chunk_size = 1 + _MAX_CELLS_PER_CHUNK // cells_per_row
    max_neighbors = max(config.k, _MAX_LISTED_NEIGHBORS)
    max_points = None if is_adjusted_regression(model) else max_neighbors
    reasons, neighbor_chunks = [], []
    for start in range(0, len(frame), chunk_size):
        rows = slice(start, start + chunk_size)
        chunk = frame.iloc[rows]
        neighbors = model.list_neighbors(chunk, max_duplicates=max_neighbors, max_points=max_points)
        adjusted = adjust_neighbors(model, chunk, config.features, neighbors)
        effects = compute_effects(
            model, chunk, config.features, neighbors, adjusted, class_indices[rows]
        )
        for reason in select_main_reasons(model, chunk, neighbors, effects, len(REASON_COLUMNS)):
            reasons.append(reason._replace(rows=reason.rows + start))
        neighbor_chunks.append(
            _join_neighbor_ids(neighbors, None if id_column is None else table.frame[id_column])
        )
    return reasons, pd.concat(neighbor_chunks, ignore_index=True)


def _join_neighbor_ids(
    neighbors: NeighborLists, identifiers: pd.Series[Any] | None
) -> pd.DataFrame:
    neighbor_counts = np.diff(neighbors.offsets)
    ranks = np.arange(neighbor_counts.sum()) - np.repeat(neighbors.offsets[:-1], neighbor_counts)
    rows = neighbors.rows[ranks < _MAX_LISTED_NEIGHBORS]
    offsets = np.append(0, neighbor_counts.clip(max=_MAX_LISTED_NEIGHBORS).cumsum())

    def join_values(values: Any) -> Any:
        strings = pa.array(np.asarray(values), from_pandas=True).cast(pa.string()).fill_null("")
        return pc.binary_join(pa.ListArray.from_arrays(offsets, strings), "; ").to_pandas()

    columns = {"neighbor_rows": join_values(rows + 1)}
    if identifiers is not None:
        columns["neighbor_ids"] = join_values(identifiers.take(rows))
    return pd.DataFrame(columns)


def _join_columns(input_frame: pd.DataFrame, output_frame: pd.DataFrame) -> pd.DataFrame:
    """On a name collision, the column of `input_frame` gets the suffix "_given"."""

    def find_unique_name(name: Any) -> Any:
        unique_name = name
        while unique_name in output_frame or (unique_name != name and unique_name in input_frame):
            unique_name = f"{unique_name}_given"
        return unique_name

    frames = input_frame.rename(columns=find_unique_name), output_frame
    return pd.concat([frame.reset_index(drop=True) for frame in frames], axis=1)
