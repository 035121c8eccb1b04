"""Text markers that denote a missing value."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from knn_core.readers.cell_grid import Cells

_PUNCTUATION_MARKERS = ("", "?", "-", "--", "–", "—", ".")
_NOT_AVAILABLE_MARKERS = ("NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "<NA>")
_NULL_LITERALS = ("NaN", "nan", "NAN", "NaT", "NULL", "null", "Null", "\\N")
SPREADSHEET_ERRORS = (
    "#SPILL!",
    "#CALC!",
    "#N/A",
    "#DIV/0!",
    "#VALUE!",
    "#REF!",
    "#NUM!",
    "#NAME?",
    "#NULL!",
)
MISSING_MARKERS = frozenset(
    _PUNCTUATION_MARKERS + _NOT_AVAILABLE_MARKERS + _NULL_LITERALS + SPREADSHEET_ERRORS
)

# Missing values in a numeric or date column, but valid levels in a categorical column: words,
# Stata's .a to .z, and placeholder dates.
NUMERIC_MISSING_PATTERN = (
    r"^(?:(?i:none|missing|unknown)|\.[a-z])$|^(?:000[01]|9999)[-/.]\d+[-/.]|^\d+[-/.]\d+[-/.]9999"
)


def mask_missing_values(
    cells: Cells, extra_markers: Sequence[str] = (), literal_values: Sequence[str] = ()
) -> Cells:
    """Trim `cells` and replace the missing-value markers with null.

    The markers are `MISSING_MARKERS` minus `literal_values`, plus `extra_markers`.
    """
    trimmed_cells = pc.utf8_trim_whitespace(cells)
    markers = MISSING_MARKERS.difference(literal_values).union(map(str.strip, extra_markers))
    is_missing = pc.is_in(trimmed_cells, pa.array(list(markers), trimmed_cells.type))
    return (
        pc.if_else(is_missing, None, trimmed_cells) if pc.any(is_missing).as_py() else trimmed_cells
    )
