"""Conversion of the numbers that Stata and SPSS store for dates, times and durations.

A conversion returns None if the format is not temporal, or if a value is outside the years 1 to
9999. The column then keeps its numbers.
"""

import re

import numpy as np
import pyarrow as pa

from knn_core.readers.cell_grid import Cells
from knn_core.readers.formats.arrow_types import TIMESTAMP_RANGE
from knn_core.runtime.arrays import Floats

_SECONDS_PER_DAY = 86_400
_MIN_SECONDS, _MAX_SECONDS = TIMESTAMP_RANGE.astype(np.int64).tolist()
# The epochs, in Unix time.
_STATA_EPOCH = int(np.datetime64("1960-01-01", "s").astype(np.int64))
_SPSS_EPOCH = int(np.datetime64("1582-10-14", "s").astype(np.int64))

_SPSS_DATE_PATTERN = re.compile(r"(?:[AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR)[\d.]*")
_SPSS_DURATION_PATTERN = re.compile(r"[DM]?TIME[\d.]*")

# Captures the unit and the display codes. `%d` is the former spelling of `%td`.
_STATA_FORMAT_PATTERN = re.compile(r"%-?(?:t|(?=d))([cCdwmqhy])(.*)")
_STATA_DATE_CODE_PATTERN = re.compile("[CcYyJjNnDdWwq]")
_MONTHS_BY_STATA_UNIT = {"m": 1, "q": 3, "h": 6}
# The months that began after a leap second.
_LEAP_SECOND_MONTHS = np.array(
    [f"{year}-01" for year in (*range(1973, 1981), 1988, 1990, 1991, 1996, 1999, 2006, 2009, 2017)]
    + [f"{year}-07" for year in (1972, 1981, 1982, 1983, 1985, 1992, 1993, 1994, 1997, 2012, 2015)],
    "datetime64[s]",
)


def convert_spss_times(values: Floats, display_format: str) -> Cells | None:
    """SPSS stores every temporal value in seconds."""
    if _SPSS_DATE_PATTERN.fullmatch(display_format):
        return _convert_seconds(values + _SPSS_EPOCH, pa.timestamp("us"))
    if _SPSS_DURATION_PATTERN.fullmatch(display_format):
        return _convert_seconds(values, pa.duration("us"))
    return None


def convert_stata_times(values: Floats, display_format: str) -> Cells | None:
    """Stata counts units since 1960. A week, month, quarter or year becomes its first day."""
    if not (match := _STATA_FORMAT_PATTERN.fullmatch(display_format)):
        return None
    unit, display_codes = match.groups()
    if unit in "cC":
        seconds = values / 1000
        shows_only_time = display_codes and not _STATA_DATE_CODE_PATTERN.search(display_codes)
        if shows_only_time and not (np.abs(seconds) > 366 * _SECONDS_PER_DAY).any():
            return _convert_seconds(seconds, pa.duration("us"))
        seconds += _STATA_EPOCH
        if unit == "C":  # %tC counts leap seconds, and Unix time does not.
            leap_times = np.sort(_LEAP_SECOND_MONTHS).astype(np.int64)
            seconds -= np.searchsorted(leap_times + np.arange(len(leap_times)), seconds, "right")
    elif unit == "d":
        seconds = values * _SECONDS_PER_DAY + _STATA_EPOCH
    elif unit == "w":  # Every year has 52 weeks, and the first starts on 1 January.
        years, weeks = np.divmod(np.floor(values), 52)
        seconds = _convert_months(years * 12) + weeks * 7 * _SECONDS_PER_DAY
    elif unit == "y":
        seconds = _convert_months((np.floor(values) - 1960) * 12)
    else:
        seconds = _convert_months(np.floor(values) * _MONTHS_BY_STATA_UNIT[unit])
    return _convert_seconds(seconds, pa.timestamp("us"))


def _convert_months(months: Floats) -> Floats:
    """Convert months since January 1960 to Unix time."""
    offsets = np.nan_to_num(months).clip(-1e6, 1e6).astype("timedelta64[M]")
    seconds = (np.datetime64("1960-01") + offsets).astype("datetime64[s]").astype(np.int64)
    return np.where(np.isnan(months), np.nan, seconds)


def _convert_seconds(seconds: Floats, arrow_type: pa.DataType) -> Cells | None:
    if ((seconds < _MIN_SECONDS) | (seconds >= _MAX_SECONDS + 1)).any():
        return None
    # Rounded to 0.1 ms: float64 holds SPSS's seconds since 1582 only to 2 microseconds.
    microseconds = np.rint(np.nan_to_num(seconds) * 10_000).astype(np.int64) * 100
    return pa.chunked_array([pa.array(microseconds, arrow_type, mask=np.isnan(seconds))])
