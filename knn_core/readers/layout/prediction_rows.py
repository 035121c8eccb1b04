"""Extraction of the rows to predict, whose column names are known from the training table."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from knn_core.readers.cell_grid import CellGrid, Cells
from knn_core.readers.layout.header import MAX_SEARCH_ROWS
from knn_core.readers.layout.header_groups import apply_group_names
from knn_core.readers.layout.table_extraction import extract_table
from knn_core.runtime.names import normalize_name


class PredictionCells(NamedTuple):
    original: dict[str, Cells]
    aligned: dict[str, Cells]  # Blank in the rows whose cells cannot be assigned to columns.


def extract_prediction_rows(grid: CellGrid, column_names: Collection[str]) -> PredictionCells:
    """Return every row below the header. `column_names` are those of the training file."""
    if grid.names is None and grid.detected_options.header_row is None:
        header_row = _find_header_row(grid, column_names)
        grid.detected_options = grid.detected_options.change(header_row=header_row)
    original_cells = extract_table(grid, keep_all_rows=True)
    if grid.misaligned_mask is None:
        return PredictionCells(original_cells, original_cells)
    aligned_cells = {
        name: pc.if_else(grid.misaligned_mask, "", cells) for name, cells in original_cells.items()
    }
    return PredictionCells(original_cells, aligned_cells)


def _find_header_row(grid: CellGrid, column_names: Collection[str]) -> int | None:
    """Return the 1-based number of the first row that matches the most `column_names`.

    Names are matched because a short file has too few rows for column profiles.
    """
    expected_names = set(map(normalize_name, column_names))
    samples = (cells[:MAX_SEARCH_ROWS].to_pylist() for cells in grid.columns)
    rows = list(map(list, zip(*samples, strict=True)))
    headers = [*rows[:1], *map(apply_group_names, rows[1:], rows[:-1], strict=True)]
    match_counts = [
        len(expected_names.intersection(map(normalize_name, names))) for names in headers
    ]
    if any(match_counts):
        return int(np.argmax(match_counts)) + 1
    is_headerless = all(re.fullmatch(r"column_\d+", name) for name in expected_names)
    return 0 if is_headerless else None
