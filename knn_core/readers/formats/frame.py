"""Conversion of a DataFrame to a cell grid, preserving numeric and datetime types."""

from typing import Any

import pandas as pd
import pyarrow as pa

from knn_core.readers.cell_grid import CellGrid, Cells, check_table_size
from knn_core.readers.formats.arrow_types import normalize_arrow_type
from knn_core.recipe.reading import ReadOptions


def read_frame(frame: pd.DataFrame, options: ReadOptions) -> CellGrid:
    check_table_size(*frame.shape)
    columns = [series_to_cells(column) for _, column in frame.items()]
    return CellGrid(columns, options, names=list(map(str, frame.columns)))


def reset_datetime_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Move a DatetimeIndex or PeriodIndex into a column, so that its dates are data."""
    name = frame.index.name or "date"
    if isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex) and name not in frame.columns:
        return frame.reset_index(names=name)
    return frame


def series_to_cells(column: pd.Series[Any]) -> Cells:
    try:
        return normalize_arrow_type(pa.table({"values": column.infer_objects()}).column(0))
    except pa.ArrowException, OverflowError:  # Values of mixed types, or lists.
        return normalize_arrow_type(pa.table({"values": column.astype("str")}).column(0))
