"""Detection of the rows below a header that hold units, questions or type names."""

import re

from knn_core.readers.cells.missing_values import MISSING_MARKERS
from knn_core.readers.layout.column_profile import ColumnProfile, count_type_mismatches, score_row

_TYPE_NAMES = {"continuous", "discrete", "string", "time", "numeric", "nominal", "integer", "int"}
_TYPE_NAMES |= {"float", "text", "date", "categorical"}
_ROLE_NAMES = {"class", "meta", "ignore", "weight", ""}  # The third header row of an Orange file.
_UNIT_PATTERN = re.compile(
    r"[(\[].*[)\]]|.{0,4}[%°$€£¥/²³].{0,5}|[kcmµμ]?(?:m|g|l|s|w|wh|pa|v|hz)[23]?|"
    r"hpa|h|min|sec|hr|in|ft|sqft|lbs?|mph|mpg|ppm|hp|cc|deg|pcs|usd|eur|gbp|units?|count|"
    r"(?:year|yr|month|day|hour|second|dollar|euro)s?",
    re.IGNORECASE,
)


def count_description_rows(rows: list[list[str]], profiles: list[ColumnProfile]) -> int:
    """Count the rows below the header `rows[0]` that hold questions, type names or import IDs."""
    header, *body = rows
    body = body[:-1]  # The last row is data, so that a one-row file keeps its row.
    if not body or not has_unique_nonblank_cells(header) or score_row(header, profiles).data:
        return 0
    if len(rows) > 2 and _is_import_id_row(rows[2]):
        return 2
    row_count = int(_is_question_row(body[0], profiles) or _is_import_id_row(body[0]))
    if row_count < len(body) and _is_type_name_row(body[row_count], profiles):
        row_count += 1
        if row_count < len(body) and _is_role_name_row(body[row_count], profiles):
            row_count += 1
    return row_count


def is_units_row(row: list[str], profiles: list[ColumnProfile]) -> bool:
    """Return whether `row` has no data value, and mostly known units in the numeric columns."""
    words = _get_mismatched_words(row, profiles)
    return 0 < len(words) <= 2 * sum(bool(_UNIT_PATTERN.fullmatch(word)) for word in words)


def is_annotation_row(
    row: list[str], rows_below: list[list[str]], profiles: list[ColumnProfile]
) -> bool:
    """Return whether `row` holds only unknown units in the numeric columns, or "-" for no unit."""
    if "-" in row and len(row) > 1 and set(row) <= {"-", ""}:
        return not any("-" in later_row for later_row in rows_below)
    words = _get_mismatched_words(row, profiles)
    return len(set(words)) > 1 and len(words) == sum(cell not in MISSING_MARKERS for cell in row)


def has_unique_nonblank_cells(row: list[str]) -> bool:
    return all(row) and len(set(row)) == len(row)


def _get_mismatched_words(row: list[str], profiles: list[ColumnProfile]) -> list[str]:
    """Return the cells in the number and date columns, or [] if any cell is a data value."""
    cells = [
        cell
        for cell, profile in zip(row, profiles, strict=True)
        if profile.cell_format and cell not in MISSING_MARKERS
    ]
    has_data = count_type_mismatches(row, profiles) < len(cells) or score_row(row, profiles).data
    return [] if has_data else cells


def _is_import_id_row(row: list[str]) -> bool:
    """Return whether `row` holds the import IDs of a Qualtrics survey export."""
    return any(row) and all(cell.startswith('{"ImportId"') for cell in row if cell)


def _is_type_name_row(row: list[str], profiles: list[ColumnProfile]) -> bool:
    cells = {cell.lower() for cell in row}
    if not cells <= _TYPE_NAMES | _ROLE_NAMES or score_row(row, profiles).data:
        return False
    is_all_categorical = len(row) > 1 and cells <= {"discrete", "nominal", "categorical", "string"}
    return is_all_categorical or bool(count_type_mismatches(row, profiles))


def _is_role_name_row(row: list[str], profiles: list[ColumnProfile]) -> bool:
    return {cell.lower() for cell in row} <= _ROLE_NAMES and not score_row(row, profiles).data


def _is_question_row(row: list[str], profiles: list[ColumnProfile]) -> bool:
    """Return whether `row` cannot be data because it has text in every numeric or date column.

    A single phrase may be a comment on a missing value, so it counts only if it ends with "?".
    """
    if not MISSING_MARKERS.isdisjoint(row):
        return False
    phrases = {word for word in _get_mismatched_words(row, profiles) if " " in word}
    has_evidence = len(phrases) > 1 or any(phrase.endswith("?") for phrase in phrases)
    return has_evidence and not is_units_row(row, profiles)
