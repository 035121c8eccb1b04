"""Parsing of dates by a pattern of Java's `SimpleDateFormat`, which ARFF files declare."""

import re
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa

from knn_core.readers.cell_grid import Cells
from knn_core.readers.formats.frame import series_to_cells

_MAX_TWO_DIGIT_YEAR = 2040
# A field is looked up by its first four letters, and then by its letter.
_DIRECTIVE_BY_FIELD = {"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d"}
_DIRECTIVE_BY_FIELD |= {"D": "%j", "EEEE": "%A", "E": "%a", "H": "%H", "h": "%I", "m": "%M"}
_DIRECTIVE_BY_FIELD |= {"s": "%S", "S": "%f", "a": "%p", "Z": "%z", "X": "%z", "z": "%Z"}
_FIELD_PATTERN = re.compile(r"'([^']*)'|([A-Za-z])\2*")


def parse_java_dates(values: Sequence[str | None], pattern: str) -> Cells | None:
    """Return timestamps, or durations if `pattern` has no date field. Invalid values are null.

    Return None if `pattern` has an unsupported field, or matches at most half of `values`.
    """
    texts = pd.Series(pd.array(values, dtype="str"))
    try:
        date_format = _FIELD_PATTERN.sub(_convert_field, pattern.replace("%", "%%"))
        if "%p" not in date_format:  # Without AM or PM, `hh` is written for hours up to 23.
            date_format = date_format.replace("%I", "%H")
        has_zone = "%z" in date_format.lower()
        dates = pd.to_datetime(texts, format=date_format, errors="coerce", utc=has_zone)
    except KeyError, ValueError, re.PatternError:
        return None
    if dates.count() <= texts.count() / 2:
        return None
    if not re.search("%[yYmbBdj]", date_format):
        return pa.chunked_array([pa.array(dates - dates.dt.normalize(), pa.duration("us"))])
    if "%y" in date_format:
        dates = dates.mask(dates.dt.year > _MAX_TWO_DIGIT_YEAR, dates - pd.DateOffset(years=100))
    return series_to_cells(dates)


def _convert_field(match: re.Match[str]) -> str:
    if match[2] is None:
        return match[1] or "'"
    return _DIRECTIVE_BY_FIELD.get(match[0][:4]) or _DIRECTIVE_BY_FIELD[match[2]]
