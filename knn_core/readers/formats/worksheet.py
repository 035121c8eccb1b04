"""A worksheet's values and metadata, and their conversion to the strings of its CSV export."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa

from knn_core.limits import MAX_SHEET_CELLS
from knn_core.readers.cell_grid import Cells
from knn_core.runtime.limit_checks import require_at_most

type Position = tuple[int, int]  # 0-based row index and column index.


class Percentage(float):
    """A number with a percent format: 0.33 is displayed as 33%."""


@dataclass
class Worksheet:
    rows: list[list[Any]]  # Equal-length rows, starting at cell A1. An empty cell is "".
    merged_ranges: list[tuple[Position, Position]] = field(default_factory=list)  # Inclusive.
    hidden_rows: list[int] = field(default_factory=list)  # Row indices.
    # Column index -> number of formulas that have no stored result.
    uncomputed_counts: Counter[int] = field(default_factory=Counter)


def check_sheet_size(row_count: int, column_count: int) -> None:
    """Raise `InputError` above `MAX_SHEET_CELLS`, because a sheet is loaded as a dense matrix."""
    remedy = "Delete the values outside the table, or save as CSV."
    require_at_most(row_count * column_count, MAX_SHEET_CELLS, "cells in a sheet", remedy)


def fill_merged_cells(sheet: Worksheet) -> None:
    """Copy a merged value to each of its rows, and a merged header to each of its columns."""
    rows = sheet.rows
    ranges = [
        (top, left, min(bottom, len(rows) - 1), min(right, len(rows[0]) - 1))
        for (top, left), (bottom, right) in sheet.merged_ranges
        if top < len(rows) and left < len(rows[0])
    ]
    # Valid ranges do not overlap, so this bounds the work for an invalid file only.
    areas = ((bottom - top + 1) * (right - left + 1) for top, left, bottom, right in ranges)
    check_sheet_size(sum(areas), 1)
    wide_cells = {(top, left) for top, left, _, right in ranges if right > left}
    header_rows = {
        top for top in {top for top, _ in wide_cells} if _is_header_row(rows, top, wide_cells)
    }
    for top, left, bottom, right in ranges:
        value = rows[top][left]
        if top in header_rows and bottom + 1 < len(rows):
            for column_index in range(left + 1, right + 1):
                if rows[bottom + 1][column_index] != "":
                    for row in rows[top : bottom + 1]:
                        row[column_index] = value
        # A header or title that spans rows is not repeated, or it would be read as data.
        if top > 0:
            for row in rows[top + 1 : bottom + 1]:
                row[left] = value


def _is_header_row(rows: list[list[Any]], row_index: int, wide_cells: set[Position]) -> bool:
    """Return whether a row with merged cells is neither a title nor a row with numbers or dates.

    A title or remark is the only value of its row, and no value in the next row is left of it.
    """
    cells = {index: cell for index, cell in enumerate(rows[row_index]) if cell != ""}
    if len(cells) == 1 and row_index + 1 < len(rows):
        return any(cell != "" for cell in rows[row_index + 1][: min(cells)])
    return all(
        isinstance(cell, str) or (row_index, index) in wide_cells for index, cell in cells.items()
    )


def format_column(values: tuple[Any, ...]) -> Cells:
    if values[0] == "" and values.count("") == len(values):
        return pa.chunked_array([pa.repeat("", len(values))])
    value_types = list(map(type, values))
    if value_types.count(Percentage) > value_types.count(float):
        # In a percentage column, a fraction without the percent format is also a percentage.
        values = tuple(
            Percentage(value) if type(value) is float and abs(value) <= 1 else value
            for value in values
        )
    texts = [value if type(value) is str else format_cell(value) for value in values]
    return pa.chunked_array([texts], pa.string())


def format_cell(cell: object) -> str:
    if isinstance(cell, Percentage):
        # Decimal arithmetic gives 7 for 0.07, where multiplication gives 7.000000000000001.
        return format_cell(float(Decimal(repr(cell)).scaleb(2))) + "%"
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # Pad 1.234 to 1.2340, so that the point is not parsed as a thousands separator.
        has_three_decimals = text[-4:-3] == "." and "e" not in text
        return text + "0" if has_three_decimals else text
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(abs(cell.total_seconds()), 3), 60)
        text = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
        return f"-{text}" if cell.days < 0 else text
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
