"""Column statistics that measure whether a row resembles a header or a data row."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

from knn_core.readers.cell_grid import Cells
from knn_core.readers.cells.missing_values import MISSING_MARKERS, NUMERIC_MISSING_PATTERN
from knn_core.runtime.names import remove_invisible

type CellFormat = Literal["number", "date"]

_NUMBER_PATTERN = re.compile(
    r"[^\w\s]{0,3}\s?(?:[A-Z]{3}\s|R\$\s?)?[-+]?[.,]?\d[\d\s.,'’]*(?:[eE][-+]?\d+)?\s?"
    r"(?:[^\w\s]{0,2}|[A-Z]{3})"
)
_DATE_PATTERN = re.compile(r"\d{1,4}[-/.](?:\d\d?|[A-Za-z]{3})[-/.]\d{1,4}(?:[ T].*)?")
_YEAR_PATTERN = re.compile(r"(?:19|20)\d\d")
_QUANTITY_PATTERN = re.compile(r"[^\w(\[]{0,3}\d")  # The start of "<0.05", "6+" or "12 kg".
_SAMPLE_SIZE = 50
_SAMPLE_COLUMNS = 100


@dataclass(frozen=True)
class ColumnProfile:
    cell_format: CellFormat | None  # Format of the majority of the cells. None for a text column.
    has_years: bool  # Whether the majority of the cells are in the range 1000 to 2999.
    value_counts: Counter[str]


class RowScores(NamedTuple):
    """Weighted counts of the cells in a row that resemble column names and data values."""

    header: float
    data: float


def detect_cell_format(cell: str) -> CellFormat | None:
    if _DATE_PATTERN.fullmatch(cell):
        return "date"
    return "number" if _NUMBER_PATTERN.fullmatch(cell) else None


def sample_rows(columns: list[Cells], start: int, stop: int) -> list[list[str]]:
    """Return the trimmed rows from `start` to `stop`, without the columns that are blank there."""
    samples = [
        [remove_invisible(cell).strip() for cell in cells[start:stop].to_pylist()]
        for cells in columns[:_SAMPLE_COLUMNS]
    ]
    return [list(row) for row in zip(*(list(filter(any, samples)) or samples), strict=True)]


def measure_row_widths(rows: list[list[str]]) -> list[int]:
    """Count each row's non-blank cells. A caption that is merged across columns counts as one."""
    widths = [sum(map(bool, row)) for row in rows]
    cell_counts = Counter(cell for row in rows for cell in row)
    for index, row in enumerate(rows):
        text = max(row)
        is_merged = row.count(text) == widths[index] == cell_counts[text]
        if is_merged and not detect_cell_format(text):
            widths[index] = 1
    return widths


def count_type_mismatches(row: list[str], profiles: list[ColumnProfile]) -> int:
    """Count the cells of `row` that are words in a number or date column.

    A word that recurs in its column, such as "on request", is a data value and is not counted.
    """
    return sum(
        profile.cell_format is not None
        and cell not in MISSING_MARKERS
        and not re.search(NUMERIC_MISSING_PATTERN, cell)
        and profile.value_counts[cell] < 2
        and not (detect_cell_format(cell) or _QUANTITY_PATTERN.match(cell))
        for cell, profile in zip(row, profiles, strict=True)
    )


def profile_columns(rows: list[list[str]], column_count: int) -> list[ColumnProfile]:
    return [_profile_column([row[index] for row in rows]) for index in range(column_count)]


def _profile_column(cells: list[str]) -> ColumnProfile:
    values = [cell for cell in cells if cell not in MISSING_MARKERS]
    sample = values[:: 1 + len(values) // _SAMPLE_SIZE]
    format_counts = Counter(map(detect_cell_format, sample))
    cell_format, format_count = format_counts.most_common(1)[0] if sample else (None, 0)
    year_count = sum(bool(re.fullmatch(r"[12]\d{3}(?:[.,]\d+)?", cell)) for cell in sample)
    return ColumnProfile(
        cell_format=cell_format if format_count > len(sample) / 2 else None,
        has_years=year_count > len(sample) / 2,
        value_counts=Counter(values),
    )


def score_row(row: list[str], profiles: list[ColumnProfile], min_occurrences: int = 2) -> RowScores:
    """Score `row` against the column `profiles`.

    A text cell or a year counts as data if its column contains it at least `min_occurrences`
    times. A strictly monotonic series of years counts as column names.
    """
    header_score = data_score = 0.0
    years = [int(cell) for cell in row if _YEAR_PATTERN.fullmatch(cell)]
    is_monotonic = years in (sorted(years), sorted(years, reverse=True))
    is_year_series = len(set(years)) == len(years) > 1 and is_monotonic
    for cell, profile in zip(row, profiles, strict=True):
        if cell in MISSING_MARKERS:
            continue
        if profile.cell_format:
            is_unexpected_year = (
                _YEAR_PATTERN.fullmatch(cell)
                and (is_year_series or not profile.has_years)
                and profile.value_counts[cell] < min_occurrences
            )
            has_other_format = detect_cell_format(cell) != profile.cell_format
            if has_other_format or (is_unexpected_year and is_year_series):
                header_score += 1
            elif not is_unexpected_year:
                data_score += 1
        elif profile.value_counts[cell] >= min_occurrences:
            data_score += 1
        elif len(profile.value_counts) <= profile.value_counts.total() / 2:
            header_score += 0.5  # A rare value in a low-cardinality column.
    return RowScores(header_score, data_score)
