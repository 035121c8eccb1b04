"""Header detection: finding the leading row that differs from the data rows below it."""

from collections.abc import Container
from itertools import pairwise
from statistics import median

from knn_core.readers.cells.missing_values import MISSING_MARKERS
from knn_core.readers.layout.column_profile import (
    ColumnProfile,
    count_type_mismatches,
    detect_cell_format,
    measure_row_widths,
    profile_columns,
    score_row,
)
from knn_core.readers.layout.description_rows import (
    count_description_rows,
    has_unique_nonblank_cells,
    is_annotation_row,
    is_units_row,
)
from knn_core.readers.layout.header_groups import find_group_spans

MAX_SEARCH_ROWS = 60


def find_header(
    rows: list[list[str]], header_row: int | None, short_rows: Container[int]
) -> tuple[int | None, int]:
    """Return the indices in `rows` of the header (None if absent) and of the first data row.

    `header_row` is the 1-based row number set by the user, 0 for no header, or None to detect it.
    `short_rows` are the indices of the lines that have fewer separators than the table.
    """
    widths = measure_row_widths(rows)
    median_width = median([width for width in widths[len(rows) // 2 :] if width] or [1])
    min_width = max(median_width / 2, min(median_width, 2))
    wide_indices = [
        index
        for index, width in enumerate(widths[:MAX_SEARCH_ROWS])
        if width >= min_width or (width and all(rows[index][1:]) and not rows[index][0])
    ]
    if header_row == 0 or not (wide_indices or header_row):
        return None, 0
    start = header_row - 1 if header_row else wide_indices[0]
    profiles = _profile_rows_below(rows, start)
    if description_count := count_description_rows(rows[start : start + 5], profiles):
        return start, start + 1 + description_count

    header_index = start if header_row else _detect_header_index(rows, wide_indices, profiles)
    if header_index is None:
        # A sparse row above the first wide row is data if its types match, or else the header.
        while start and widths[start - 1]:
            row = rows[start - 1]
            if not score_row(row, profiles).data:
                if start - 1 in short_rows or _is_metadata_row(row):
                    break
                if count_type_mismatches(row, profiles):
                    return start - 1, start
            start -= 1
        return None, start

    later_indices = [index for index in range(header_index + 1, len(rows)) if widths[index]]
    if len(later_indices) > 1:
        row, *rows_below = rows[later_indices[0] :]
        if is_units_row(row, profiles) or is_annotation_row(row, rows_below, profiles):
            return header_index, later_indices[0] + 1
    return header_index, header_index + 1


def _profile_rows_below(rows: list[list[str]], header_index: int) -> list[ColumnProfile]:
    header = rows[header_index]
    body = rows[header_index + 1 :]
    # Exclude occasional repetitions of the header, which would make its cells score as data.
    if body.count(header) < len(body) / 6:
        body = [row for row in body if row != header]
    return profile_columns(body, len(header))


def _detect_header_index(
    rows: list[list[str]], wide_indices: list[int], profiles: list[ColumnProfile]
) -> int | None:
    """Return the index of the header among `wide_indices`, or None if the best row is data."""
    preamble_end = _find_preamble_end(rows, wide_indices, profiles)
    candidate_indices = [
        index
        for index in wide_indices
        if index >= preamble_end and not _is_metadata_row(rows[index])
    ]
    header_index, *later_indices = candidate_indices or wide_indices
    for index in later_indices:
        row, header = rows[index], rows[header_index]
        scores = score_row(row, profiles)
        if scores.data or index == len(rows) - 1:
            break
        if index == header_index + 1 and _is_subheader(row, header, profiles):
            header_index = index
        elif not _could_be_names(row, profiles):
            if all(header[1:]):  # Only a narrow title can be followed by further titles.
                break
        elif _is_better_header(row, header, profiles):
            header_index = index

    header = rows[header_index]
    if not any(profile.value_counts for profile in profiles):  # No data row has a value.
        return None if any(map(detect_cell_format, header)) else header_index
    # The profiles include every row below the first wide row, so such a row counts itself once.
    min_occurrences = 2 if header_index > wide_indices[0] else 1
    scores = score_row(header, profiles, min_occurrences)
    is_header = (
        scores.header >= scores.data
        or _is_index_sequence(header)
        or _has_text_above_numeric_column(header, profiles)
    )
    return header_index if is_header else None


def _could_be_names(row: list[str], profiles: list[ColumnProfile]) -> bool:
    """Return whether `row` has no data value, and a name above every number or date column."""
    scores = score_row(row, profiles)
    if scores.data or not scores.header or is_units_row(row, profiles):
        return False
    typed_cells = [cell for cell, profile in zip(row, profiles, strict=True) if profile.cell_format]
    # A number that is not scored as data is a year, used as a name.
    name_count = count_type_mismatches(row, profiles) + sum(map(str.isdigit, typed_cells))
    return name_count > len(typed_cells) / 2 or not typed_cells


def _is_better_header(row: list[str], header: list[str], profiles: list[ColumnProfile]) -> bool:
    """Return whether `header` is a title above the names in `row`."""
    score = score_row(row, profiles).header
    # The first name is often blank, above an index.
    if score >= 1 and sum(map(bool, row[1:])) > sum(map(bool, header[1:])):
        return True
    if not has_unique_nonblank_cells(row) or not any(profile.cell_format for profile in profiles):
        return False
    if not has_unique_nonblank_cells(header):
        return score > 1
    # Either row could be the header, so no cell of `row` may be plausible as a value. A score of
    # 1 is insufficient: a data row may have one invalid cell.
    return score > 1 and all(
        score_row([cell], [profile]).header or cell.isdigit()
        for cell, profile in zip(row, profiles, strict=True)
    )


def _is_subheader(row: list[str], header: list[str], profiles: list[ColumnProfile]) -> bool:
    """Return whether `row` names the columns of the groups that span several cells of `header`."""
    spans = find_group_spans(header)
    if not spans or not all(has_unique_nonblank_cells(row[span]) for span in spans):
        return False
    if not all(header) and is_units_row(row, profiles):
        return False
    is_merged_vertically = any(
        cell and cell == name for cell, name in zip(row, header, strict=True)
    )
    has_years = all(cell.isdigit() for span in spans for cell in row[span]) and all(
        profile.cell_format for span in spans for profile in profiles[span]
    )
    return is_merged_vertically or has_years or bool(count_type_mismatches(row, profiles))


def _find_preamble_end(
    rows: list[list[str]], wide_indices: list[int], profiles: list[ColumnProfile]
) -> int:
    """Return the index of the first header-like row after a blank row, or 0 if there is none.

    In a narrow table, metadata such as "Rows,891" is as wide as the data, so only the blank row
    separates the two.
    """
    widths = [sum(map(bool, row)) for row in rows]
    has_typed_column = any(profile.cell_format for profile in profiles)
    for index in wide_indices[1:20]:
        widths_before, widths_after = widths[:index], widths[index:]
        if widths_before[-1] or widths[index] < max(widths_before) or rows[index] in rows[:index]:
            continue
        if (
            _could_be_names(rows[index], profiles)
            and (has_typed_column or not any(score_row(row, profiles).data for row in rows[:index]))
            and sum(map(bool, widths_after)) > sum(map(bool, widths_before))
            and any(width and next_width for width, next_width in pairwise(widths_after))
        ):
            return index
    return 0


def _has_text_above_numeric_column(row: list[str], profiles: list[ColumnProfile]) -> bool:
    """Return whether `row` has text in a purely numeric column and no value of a text column.

    This identifies a header whose other names are numbers, such as 400, 450 and 500.
    """
    cell_profile_pairs = [
        (cell, profile)
        for cell, profile in zip(row, profiles, strict=True)
        if cell not in MISSING_MARKERS
    ]
    has_text = any(
        profile.cell_format
        and not detect_cell_format(cell)
        and all(map(detect_cell_format, profile.value_counts))
        for cell, profile in cell_profile_pairs
    )
    return has_text and not any(
        not profile.cell_format and profile.value_counts[cell]
        for cell, profile in cell_profile_pairs
    )


def _is_metadata_row(row: list[str]) -> bool:
    is_key_value_pair = row[0].endswith((":", "：")) and not any(row[2:])
    is_comment = row[0].startswith("# ") and not all(row)
    return is_key_value_pair or is_comment


def _is_index_sequence(row: list[str]) -> bool:
    """Return whether `row` contains the generated column names 0, 1, 2 and so on."""
    numbers = [cell for cell in row if cell.isdigit()]
    expected_numbers = [str(index) for index in range(len(numbers))]
    return len(numbers) >= max(3, len(row) - 2) and numbers == expected_numbers
