"""Detect rows outside the training range. k-NN cannot extrapolate, so they have no interval."""

import numpy as np
import pandas as pd

from knn_core.encoders.numeric import to_numeric
from knn_core.model.neighbor_index import NeighborIndex
from knn_core.runtime.arrays import Ints, Mask
from knn_core.runtime.cache import memoize
from knn_core.runtime.diagnostics import Diagnostic, create_diagnostic
from knn_core.validation.labeled_dataset import LabeledDataset, TimeAxis
from knn_core.validation.splits import Split
from knn_core.validation.time.axis import compute_timestamps

_RANGE_MARGIN = 0.1  # As a fraction of a feature's range.


def find_extrapolated_rows(
    data: LabeledDataset, index: NeighborIndex, frame: pd.DataFrame, is_valid_for_future: bool
) -> tuple[Mask, list[Diagnostic]]:
    """Return a mask of the rows that are out of range or beyond the horizon, and diagnostics."""
    diagnostics = []
    is_beyond_horizon = _find_rows_beyond_horizon(data, index, frame, is_valid_for_future)
    if is_beyond_horizon.any():
        is_validated = data.split.is_time_series and is_valid_for_future
        code = "too far ahead" if is_validated else "later rows"
        diagnostics.append(create_diagnostic(code, count=is_beyond_horizon.sum()))

    time_columns = data.time_axis.columns if data.time_axis else ()
    is_out_of_range, out_of_range_columns = np.zeros(len(frame), bool), []
    for name, column_type in data.features.schema.get_types().items():
        if column_type.can_extrapolate and name in frame and name not in time_columns:
            minimum, maximum = index.compute_value_range(name)
            values, margin = to_numeric(frame[name]), _RANGE_MARGIN * (maximum - minimum)
            is_outside = (
                (values < minimum - margin) | (values > maximum + margin)
            ) & ~is_beyond_horizon
            if minimum < maximum and is_outside.any():
                is_out_of_range |= is_outside
                out_of_range_columns.append(name)
    if out_of_range_columns:
        row_count = is_out_of_range.sum()
        diagnostics.append(
            create_diagnostic("outside the range", count=row_count, names=out_of_range_columns)
        )
    return is_out_of_range | is_beyond_horizon, diagnostics


def _find_rows_beyond_horizon(
    data: LabeledDataset, index: NeighborIndex, frame: pd.DataFrame, is_valid_for_future: bool
) -> Mask:
    """Return a mask of the rows beyond the validated horizon."""
    axis, is_time_series = data.time_axis, data.split.is_time_series
    if not axis or not axis.columns or not set(axis.columns).issubset(frame.columns):
        # Rows without a timestamp are assumed to be later than the training rows.
        return np.full(len(frame), is_time_series and not is_valid_for_future)
    last_timestamp, test_duration = _measure_time_span(index, axis, data.split)
    horizon = (axis.horizon or test_duration) if is_time_series and is_valid_for_future else 0
    return np.floor(compute_timestamps(frame, axis.columns)) > last_timestamp + horizon


@memoize
def _measure_time_span(index: NeighborIndex, axis: TimeAxis, split: Split) -> tuple[float, float]:
    """Return the last timestamp in `index`, and the duration of the test period."""

    def find_last_timestamp(rows: Ints) -> float:
        return float(pd.Series(axis.timestamps[rows]).max())

    test_duration = find_last_timestamp(split.test_rows) - find_last_timestamp(split.train_rows)
    return find_last_timestamp(index.rows), test_duration
