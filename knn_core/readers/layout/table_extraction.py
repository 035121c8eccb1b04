"""Extraction of the column names and the data rows from a cell grid."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from knn_core.readers.cell_grid import (
    CellGrid,
    Cells,
    DroppedRow,
    check_table_size,
    get_nonblank_mask,
)
from knn_core.readers.layout.column_profile import detect_cell_format, sample_rows
from knn_core.readers.layout.footer import find_footer_rows
from knn_core.readers.layout.header import find_header
from knn_core.readers.layout.header_groups import apply_group_names
from knn_core.readers.layout.summary_rows import find_summary_rows
from knn_core.runtime.arrays import Mask
from knn_core.runtime.diagnostics import create_diagnostic
from knn_core.runtime.errors import InputError
from knn_core.runtime.names import remove_invisible
from knn_core.runtime.text import format_count

_HEADER_SAMPLE_ROWS = 1000
_MAX_RECORDED_CELLS = 12  # Cells per entry in `CellGrid.dropped_rows`.
_MAX_NAMED_ROWS = 20  # Row numbers per diagnostic.
_MAX_OVERLONG_FRACTION = 0.05


def extract_table(grid: CellGrid, keep_all_rows: bool = False) -> dict[str, Cells]:
    """Return the data cells by column name, and report removals in `grid.diagnostics`.

    With `keep_all_rows`, used for prediction input, every row below the header is data.
    `grid.columns` is cleared, so that a column's memory can be released once it is parsed.
    """
    if not grid.columns or not len(grid.columns[0]):
        raise InputError("The file holds no rows. Choose a file with a table.")
    names = grid.names if grid.names is not None else _remove_non_data_rows(grid, keep_all_rows)
    check_table_size(len(grid.columns[0]), len(names))
    if not len(grid.columns[0]):
        raise InputError("The file has a header but no rows. Export it again with its data.")
    _name_column_diagnostics(grid, names)
    named_columns = [
        (name, cells)
        for name, cells in zip(names, grid.columns, strict=True)
        if _clean_name(name) or get_nonblank_mask(cells).any()
    ]
    grid.columns.clear()
    raw_names = [name for name, _ in named_columns]
    unique_names = deduplicate_names(raw_names)
    table = dict(zip(unique_names, (cells for _, cells in named_columns), strict=True))

    name_pairs = list(zip(raw_names, unique_names, strict=True))
    suffixed_names = [
        name for raw_name, name in name_pairs if _clean_name(raw_name) not in ("", name)
    ]
    if any(raw_names):
        grid.unnamed_columns = [name for raw_name, name in name_pairs if not _clean_name(raw_name)]
    grid.declared_types = {
        _clean_name(name): cell_type for name, cell_type in grid.declared_types.items()
    }
    if len(table) < len(names):
        grid.diagnostics.append(create_diagnostic("empty columns", count=len(names) - len(table)))
    if suffixed_names:
        grid.diagnostics.append(create_diagnostic("repeated names", names=suffixed_names))
    return table


def deduplicate_names(raw_names: list[str]) -> list[str]:
    """Return unique names: a duplicate gets a numeric suffix, a blank becomes `column_<number>`."""
    names = list(map(_clean_name, raw_names))
    reserved_names = set(names)
    unique_names: dict[str, None] = {}  # An ordered set.
    for column_number, name in enumerate(names, 1):
        stem = candidate_name = name or f"column_{column_number}"
        suffix = 1
        while candidate_name in unique_names or (
            candidate_name != name and candidate_name in reserved_names
        ):
            suffix += 1
            candidate_name = f"{stem}_{suffix}"
        unique_names[candidate_name] = None
    return list(unique_names)


def _name_column_diagnostics(grid: CellGrid, names: list[str]) -> None:
    name_by_index = dict(enumerate(deduplicate_names(names)))
    for index, diagnostic in sorted(grid.column_diagnostics.items()):
        name = name_by_index.get(index, f"column_{index + 1}")
        grid.diagnostics.append(replace(diagnostic, column=name))


def _clean_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", remove_invisible(name)).split())


def _remove_non_data_rows(grid: CellGrid, keep_all_rows: bool) -> list[str]:
    """Reduce `grid.columns` to the data rows, and return the column names."""
    header_index, data_start = _locate_header(grid)
    is_nonblank = _find_nonblank_rows(grid.columns)
    row_indices = np.arange(len(is_nonblank))
    if header_index is None:
        grid.diagnostics.append(create_diagnostic("no header"))
        names = header = [""] * len(grid.columns)
        body_start = data_start
    else:
        names = header = _get_row(grid, header_index)
        body_start = header_index + 1
    is_body = row_indices >= body_start
    keep_mask = (is_body | is_nonblank) & (row_indices != header_index)
    if header_index:
        names = apply_group_names(header, _get_row(grid, header_index - 1))
        keep_mask[header_index - 1] &= (
            names == header
        )  # A row of group names is part of the header.

    if keep_all_rows:
        _drop_rows(grid, keep_mask, ~is_body, "rows above header")
        _mark_overlong_rows(grid, keep_mask, header_index)
        # An empty row is retained, so that the predictions align with the input rows.
        blank_count = int(is_nonblank[::-1].argmax())
        if grid.trailing_blank_line_count is not None:
            blank_count = min(blank_count, grid.trailing_blank_line_count)
        _drop_rows(grid, keep_mask, row_indices >= len(row_indices) - blank_count, "empty rows")
    else:
        _drop_rows(grid, keep_mask, ~is_body, "titles")
        is_description = is_body & (row_indices < data_start)
        keep_mask &= is_nonblank | ~is_description
        _drop_rows(grid, keep_mask, is_description, "description rows")
        _drop_rows(grid, keep_mask, ~is_nonblank, "empty rows")
        _drop_rows(grid, keep_mask, _find_repeated_headers(grid.columns, header), "repeated header")
        is_footer = find_footer_rows(grid.columns, keep_mask & is_body, grid.short_rows)
        _drop_rows(grid, keep_mask, is_footer, "footer")
        if grid.is_truncated:
            _drop_rows(grid, keep_mask, row_indices == row_indices[-1], "truncated row")
        is_summary, is_unconfirmed = find_summary_rows(grid.columns, keep_mask)
        _drop_rows(grid, keep_mask, is_summary, "totals")
        for index in np.flatnonzero(is_unconfirmed)[:3]:
            grid.diagnostics.append(create_diagnostic("not a total", row=int(index) + 1))
        _drop_overlong_rows(grid, keep_mask)
    if short_indices := [index for index in grid.short_rows if keep_mask[index]]:
        grid.diagnostics.append(
            create_diagnostic("short rows", count=len(short_indices), row=short_indices[0] + 1)
        )
    _filter_rows(grid, keep_mask)
    return names


def _get_row(grid: CellGrid, index: int) -> list[str]:
    return [_clean_name(cells[index].as_py()) for cells in grid.columns]


def _locate_header(grid: CellGrid) -> tuple[int | None, int]:
    """Run `find_header` on the first rows, and store the result in `grid.detected_options`."""
    header_row = grid.detected_options.header_row
    max_header_row = min(len(grid.columns[0]), _HEADER_SAMPLE_ROWS)
    if header_row is not None and not 0 <= header_row <= max_header_row:
        raise InputError(
            f"The header row must be from 1 to {max_header_row}, or 0 for none, not {header_row}."
        )
    rows = sample_rows(grid.columns, 0, _HEADER_SAMPLE_ROWS)
    header_index, data_start = find_header(rows, header_row, set(grid.short_rows))
    grid.detected_options = grid.detected_options.change(
        header_row=0 if header_index is None else header_index + 1
    )
    return header_index, data_start


def _drop_rows(grid: CellGrid, keep_mask: Mask, drop_mask: Mask, code: str) -> None:
    """Clear the `drop_mask` rows in `keep_mask`, and record them in `grid` under `code`.

    Rows listed in the `keep_rows` option are never dropped.
    """
    row_indices = np.flatnonzero(drop_mask & keep_mask)
    row_indices = row_indices[~np.isin(row_indices + 1, grid.detected_options.keep_rows)]
    if not len(row_indices):
        return
    keep_mask[row_indices] = False
    grid.diagnostics.append(
        create_diagnostic(code, count=len(row_indices), row=int(row_indices[0]) + 1)
    )
    if code != "empty rows":
        columns = [
            cells.take(row_indices).to_pylist() for cells in grid.columns[:_MAX_RECORDED_CELLS]
        ]
        for index, row in zip(row_indices.tolist(), zip(*columns, strict=True), strict=True):
            grid.dropped_rows.append(DroppedRow(index + 1, code, row))


def _drop_overlong_rows(grid: CellGrid, keep_mask: Mask) -> None:
    """Drop the overlong rows, or raise `InputError` if they exceed `_MAX_OVERLONG_FRACTION`."""
    is_overlong = np.isin(np.arange(len(keep_mask)), list(grid.overlong_rows)) & keep_mask
    overlong_count = int(is_overlong.sum())
    if overlong_count > max(1, _MAX_OVERLONG_FRACTION * keep_mask.sum()):
        first_index = int(is_overlong.argmax())
        raise InputError(
            f"Row {first_index + 1} has {grid.overlong_rows[first_index]} cells but the table has "
            f"{len(grid.columns)} columns ({format_count(overlong_count, 'such row')} in all). "
            "Choose the separator, or quote the cells that contain it.",
            "separator",
        )
    _drop_rows(grid, keep_mask, is_overlong, "overlong rows")


def _mark_overlong_rows(grid: CellGrid, keep_mask: Mask, header_index: int | None) -> None:
    """Set `grid.misaligned_mask` for the rows that have more cells than the header."""
    is_overlong = np.isin(np.arange(len(keep_mask)), list(grid.overlong_rows))
    if header_index is not None and header_index in grid.short_rows:
        # In a small file, the overlong rows can determine the width of the grid.
        header = _get_row(grid, header_index)
        width = max((index + 1 for index, name in enumerate(header) if name), default=0)
        if width < len(header):
            is_overlong |= _find_nonblank_rows(grid.columns[width:])
        grid.short_rows = [index for index in grid.short_rows if index < header_index]
    if row_numbers := (np.flatnonzero(is_overlong & keep_mask) + 1).tolist():
        grid.misaligned_mask = is_overlong
        reported_row_numbers = row_numbers[:_MAX_NAMED_ROWS]
        grid.diagnostics.append(
            create_diagnostic("misaligned rows", count=len(row_numbers), rows=reported_row_numbers)
        )


def _filter_rows(grid: CellGrid, keep_mask: Mask) -> None:
    """Apply `keep_mask` to `grid.columns`, as a zero-copy slice if the rows are contiguous."""
    start = int(keep_mask.argmax())
    stop = start + int(keep_mask.sum())
    is_contiguous = keep_mask[start:stop].all()
    grid.last_row_number = len(keep_mask) - int(keep_mask[::-1].argmax())
    if grid.misaligned_mask is not None:
        grid.misaligned_mask = grid.misaligned_mask[keep_mask]
    for index, cells in enumerate(grid.columns):
        grid.columns[index] = cells[start:stop] if is_contiguous else cells.filter(keep_mask)


def _find_nonblank_rows(columns: list[Cells]) -> Mask:
    is_nonblank = get_nonblank_mask(columns[0]).copy()
    for cells in columns[1:]:
        if not is_nonblank.all():
            is_nonblank[~is_nonblank] = get_nonblank_mask(cells.filter(~is_nonblank))
    return is_nonblank


def _is_name_unique(cells: Cells, name: str) -> bool:
    """Return True if the raw buffers prove that `name` occurs once, without per-cell matching."""
    word = max(re.findall(rb"[A-Za-z0-9]+", name.encode()), key=len, default=b"")
    word_count = 0
    for chunk in filter(len, cells.chunks):
        buffer = chunk.buffers()[2].to_pybytes()
        word_count += buffer.count(word) if word[:1] in buffer else 0
        if word_count > 1 or not buffer.isascii():
            return False
    return True


def _find_repeated_headers(columns: list[Cells], header: list[str]) -> Mask:
    """Return a mask of the rows equal to `header`, unless its names could be values."""
    if any(map(_is_name_unique, columns, header, strict=True)):
        return np.zeros(len(columns[0]), bool)
    is_equal = np.full(
        len(columns[0]), any(name and not detect_cell_format(name) for name in header)
    )
    # The column with the longest name comes first, because it excludes the most rows.
    for cells, name in sorted(zip(columns, header, strict=True), key=lambda pair: -len(pair[1])):
        if is_equal.sum() < 2:  # No row other than the header matches.
            return np.zeros_like(is_equal)
        texts = cells if is_equal.all() else cells.filter(is_equal)
        # Cleaning is slow, so it is applied only to the cells that start with the name's letters.
        letters = re.findall("[A-Za-z0-9]", name)[:20]
        pattern = "[^A-Za-z0-9]*".join(["^", *letters]) if name.isascii() else r"[^\x00-\x7f]"
        candidate_texts = pc.unique(
            texts.filter(pc.match_substring_regex(texts, pattern))
        ).to_pylist()
        # A byte-order mark before an opening quote makes the quotes part of the cell.
        spellings = [text for text in candidate_texts if _clean_name(text) in (name, f'"{name}"')]
        is_equal[is_equal] = np.asarray(pc.is_in(texts, pa.array(spellings, texts.type)))
    return is_equal
