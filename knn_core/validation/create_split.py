"""Infer the splitter and its parameters for a table, and create the split."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from knn_core.dataset.table import Table
from knn_core.recipe.validation import Validation
from knn_core.runtime.arrays import Ints, Mask
from knn_core.runtime.diagnostics import create_diagnostic
from knn_core.runtime.errors import InputError
from knn_core.validation.grouping.groups import compute_canonical_order, hash_unordered_rows
from knn_core.validation.grouping.inference import RowGrouping, infer_grouping, merge_day_groups
from knn_core.validation.grouping.sample import RowSample
from knn_core.validation.splits import Split
from knn_core.validation.splitters.base import EXCLUDED, TEST, UNASSIGNED
from knn_core.validation.splitters.shuffled import ShuffledSplitter, compute_strata
from knn_core.validation.splitters.time_series import NO_WINDOW, TimeSeriesSplitter
from knn_core.validation.time.axis import count_repeated_days, find_time_columns, get_timestamps
from knn_core.validation.time.drift import find_drift_column


def create_split(
    table: Table,
    target: str,
    requested_validation: Validation,
    get_previous_fold_ids: Callable[[Validation], Ints | None] = lambda _: None,
    row_mask: Mask | None = None,
) -> tuple[Validation, Split]:
    """Return the requested validation with its defaults inferred, and the resulting split.

    The split depends on `table.original_frame`, so selecting features or changing a column's type
    changes no fold id. `get_previous_fold_ids` maps a resolved validation to the fold ids to
    preserve, by position in the table, or to None. `row_mask` restricts the split to a row subset.
    """
    table, target = _drop_formula_columns(table, target, requested_validation)
    frame = table.original_frame
    content_columns = [
        name for name in frame.columns if name not in table.non_feature_columns and name != target
    ]
    row_hashes = hash_unordered_rows(frame[[*content_columns, target]])
    canonical_order = compute_canonical_order(frame, row_hashes)
    sample = RowSample.from_frame(frame, content_columns, canonical_order)
    grouping = infer_grouping(table, target, requested_validation, sample)
    validation = requested_validation.change(group=grouping.group_column)

    rows = canonical_order[np.random.default_rng(requested_validation.seed).permutation(len(frame))]
    if row_mask is not None:
        rows = rows[row_mask[rows]]

    if requested_validation.forward or (
        requested_validation.forward is None
        and (requested_validation.time or requested_validation.horizon)
    ):
        # If `time` is unset, `forward=True` uses the row order, and `horizon` infers a time column.
        time_column = requested_validation.time
        if not time_column:
            time_column = (
                None if requested_validation.forward else next(iter(find_time_columns(table)), None)
            )
        validation = validation.change(forward=True, time=time_column)
        return validation, _create_time_series_split(table, target, validation, rows, grouping)

    shuffled_validation = validation.change(forward=False, time=None, horizon=None)
    shuffled_split = _create_shuffled_split(
        table,
        target,
        shuffled_validation,
        rows,
        grouping,
        get_previous_fold_ids(shuffled_validation),
    )
    drift_column = find_drift_column(table, target, content_columns, shuffled_split)
    if drift_column is None:
        return shuffled_validation, shuffled_split
    if requested_validation.forward is None:
        validation = validation.change(forward=True, time=drift_column)
        grouping = grouping.add_diagnostic(create_diagnostic("inferred time series", drift_column))
        # With too few timestamps or groups, fall back to the shuffled split.
        with suppress(InputError):
            return validation, _create_time_series_split(table, target, validation, rows, grouping)
    diagnostics = (*shuffled_split.diagnostics, create_diagnostic("drift", drift_column))
    return shuffled_validation, replace(shuffled_split, diagnostics=diagnostics)


def _drop_formula_columns(table: Table, target: str, validation: Validation) -> tuple[Table, str]:
    """Return the table and target that determine the split, so formulas change no fold id.

    A target derived from one numeric column is replaced by that column: log(price) has the test
    rows of price.
    """
    if not table.schema.added_columns:
        return table, target
    source_columns = table.schema.get_source_columns([target])
    non_date_sources = {name for name in source_columns if table.frame[name].dtype.kind != "M"}
    if (
        len(source_columns) == len(non_date_sources) == 1
        and table.frame[source_columns[0]].dtype.kind in "if"
    ):
        is_source_missing = table.frame[target].notna() & table.frame[source_columns[0]].isna()
        if not is_source_missing.any():
            target = source_columns[0]
    columns = table.schema.keys() - {*table.schema.added_columns, *non_date_sources}
    columns |= {target, validation.group or target, validation.time or target}
    return table.select(columns), target


def _create_shuffled_split(
    table: Table,
    target: str,
    validation: Validation,
    rows: Ints,
    grouping: RowGrouping,
    previous_fold_ids: Ints | None,
) -> Split:
    """Split the shuffled `rows`. `previous_fold_ids` is indexed by position in the table."""
    if not validation.group:
        grouping = merge_day_groups(table, grouping)
    previous_ids = None if previous_fold_ids is None else previous_fold_ids[rows]
    splitter = ShuffledSplitter(
        fold_count=validation.folds,
        test_fraction=validation.test_share,
        groups=grouping.groups[rows],
        strata=compute_strata(table.original_frame[target])[rows],
        seed=None,
        previous_fold_ids=previous_ids,
    )
    fold_ids = splitter.assign_rows(len(rows)).fold_ids

    diagnostics = list(grouping.diagnostics)
    if previous_ids is not None:
        is_unchanged = (previous_ids != UNASSIGNED) & ((fold_ids == TEST) == (previous_ids == TEST))
        diagnostics.append(create_diagnostic("preserved split", count=is_unchanged.sum()))
    return Split(
        rows=rows,
        fold_ids=fold_ids,
        duplicate_groups=grouping.duplicate_groups,
        groups=grouping.groups,
        fold_count=validation.folds,
        is_time_series=False,
        diagnostics=tuple(diagnostics),
    )


def _create_time_series_split(
    table: Table, target: str, validation: Validation, rows: Ints, grouping: RowGrouping
) -> Split:
    """Split the labelled rows among the shuffled `rows` by `validation.time`."""
    time_column = validation.time
    is_labelled = table.get_filtered_column(target).notna().to_numpy()
    rows = rows[is_labelled[rows]]
    timestamps = get_timestamps(table, time_column)
    is_date = time_column in find_time_columns(table) or time_column in table.schema.date_columns
    if is_date and count_repeated_days(timestamps) and (validation.horizon or 1) >= 1:
        timestamps = np.floor(timestamps)  # Keep the rows of one day in one block.
    splitter = TimeSeriesSplitter(
        fold_count=validation.folds,
        test_fraction=validation.test_share,
        groups=grouping.groups[rows],
        timestamps=timestamps[rows],
        horizon=validation.horizon,
    )
    assignment = splitter.assign_rows(len(rows))

    is_scored = np.ones(len(is_labelled), bool)
    is_scored[rows] = assignment.is_scored
    windows = None
    if assignment.windows is not None:
        windows = np.full(len(is_labelled), NO_WINDOW)
        windows[rows] = assignment.windows

    diagnostics = [
        *grouping.diagnostics,
        create_diagnostic("forward" if time_column else "forward by order", time_column),
    ]
    if validation.horizon:
        unit = _get_horizon_unit(time_column, is_date)
        diagnostics.append(create_diagnostic("horizon", horizon=validation.horizon, unit=unit))
    if undated_count := np.isnan(timestamps[rows]).sum():
        diagnostics.append(create_diagnostic("undated", count=undated_count))
    if excluded_count := (assignment.fold_ids == EXCLUDED).sum():
        diagnostics.append(create_diagnostic("unused rows", count=excluded_count))

    split = Split(
        rows=rows,
        fold_ids=assignment.fold_ids,
        duplicate_groups=grouping.duplicate_groups,
        groups=grouping.groups,
        fold_count=validation.folds,
        is_time_series=True,
        diagnostics=tuple(diagnostics),
        is_scored=is_scored,
        windows=windows,
    )
    # All rows are labelled, so this only raises `InputError` for too few rows or an empty fold.
    return split.filter_rows(is_labelled, "have a target")


def _get_horizon_unit(time_column: str | None, is_date: bool) -> str:
    if is_date:
        return "days"
    return f"in '{time_column}'" if time_column else "rows"
