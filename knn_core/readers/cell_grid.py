"""The unparsed cells of a file, with the metadata collected while reading it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from knn_core.limits import MAX_CELLS, MAX_COLUMNS, MAX_ROWS
from knn_core.recipe.reading import CellType, ReadOptions
from knn_core.runtime.arrays import Mask
from knn_core.runtime.diagnostics import Diagnostic
from knn_core.runtime.limit_checks import require_at_most

type Cells = pa.ChunkedArray  # One column: strings, unless the file format stores types.


class DroppedRow(NamedTuple):
    row_number: int  # 1-based row number in the file.
    code: str  # Code of the diagnostic that gives the reason.
    cells: tuple[str, ...]


@dataclass
class CellGrid:
    columns: list[Cells]
    detected_options: ReadOptions
    diagnostics: list[Diagnostic] = field(default_factory=list)
    # Column names if the format stores them (Parquet). None if the header must be detected.
    names: list[str] | None = None
    sheets: tuple[str, ...] = ()
    is_truncated: bool = False  # Whether the last row is incomplete.
    # Row index -> cell count, for rows with more cells than the grid has columns.
    overlong_rows: dict[int, int] = field(default_factory=dict)
    short_rows: list[int] = field(default_factory=list)  # Indices of rows padded with blank cells.
    declared_types: dict[str, CellType] = field(default_factory=dict)  # From the file's metadata.
    # Empty lines at the end of a text file. Unlike a line of separators, they are not rows.
    trailing_blank_line_count: int | None = None
    misaligned_mask: Mask | None = None  # Mask of the overlong prediction rows.
    # Column index -> diagnostic. Its `column` is set after header detection.
    column_diagnostics: dict[int, Diagnostic] = field(default_factory=dict)
    dropped_rows: list[DroppedRow] = field(default_factory=list)
    last_row_number: int | None = None  # 1-based row number in the file of the last data row.
    unnamed_columns: list[str] = field(default_factory=list)  # Columns with a blank header cell.


def get_nonblank_mask(cells: Cells) -> Mask:
    if not pa.types.is_string(cells.type):
        return np.asarray(cells.is_valid())
    return np.asarray(pc.and_not(pc.not_equal(cells, ""), pc.utf8_is_space(cells)))


def check_table_size(row_count: int, column_count: int, row_allowance: int = 0) -> None:
    """Raise `InputError` if the table exceeds `MAX_COLUMNS`, `MAX_ROWS` or `MAX_CELLS`.

    `row_allowance` is the number of extra rows to tolerate while `row_count` still includes
    title rows and blank lines.
    """
    require_at_most(column_count, MAX_COLUMNS, "columns", "Keep the columns that you need.")
    if row_count > MAX_ROWS + row_allowance:
        require_at_most(row_count, MAX_ROWS, "rows", "Use a random sample of the rows.")
    if (row_count - min(row_allowance, 100)) * column_count > MAX_CELLS:
        require_at_most(row_count * column_count, MAX_CELLS, "cells", "Use fewer rows or columns.")
