"""Parsing of common date and time formats."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from knn_core.readers.cells.column_format import ColumnFormat
from knn_core.readers.cells.letters import LETTER
from knn_core.readers.cells.month_names import NAMED_MONTH_DATE_PATTERN, translate_months
from knn_core.readers.cells.numbers import parse_numbers
from knn_core.readers.cells.time_zones import ZONE_PATTERN, apply_time_zone, parse_utc_offset
from knn_core.runtime.arrays import Floats, Mask

DatetimeArray = NDArray[np.datetime64]

_DATETIME_PATTERN = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<date>[\da-z][\da-z ,./年月日-]{3,24}?)"
    r"(?:(?:T|,? +)(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?"
    rf" ?(?P<meridiem>[ap]m)? ?(?P<zone>{ZONE_PATTERN}))?$"
)
_MONTH_NAME_PATTERN = (
    r"(?i)(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b"
)
# (pattern, replacement) pairs that reduce a date to space-separated fields.
_NORMALIZATION_RULES = (
    (r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3"),
    (r"(?i)(\d)(?:st|nd|rd|th)\b", r"\1"),
    (_MONTH_NAME_PATTERN, r" \1 "),
    ("[ ,./年月日-]+", " "),
)
_DAY_FIRST_FORMATS = ("%d %m %Y", "%d %m %y")
_MONTH_FIRST_FORMATS = ("%m %d %Y", "%m %d %y")
_UNAMBIGUOUS_FORMATS = (
    *("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y", "%Y %b %d"),
    *("%b %Y", "%b %y", "%Y %m", "%m %Y"),
)
# Two-digit years from 41 belong to the 20th century, so the birth year 50 is 1950.
_PIVOT_YEAR = np.datetime64("2041")
_YEARLESS_PATTERN = rf"^({LETTER}{{3}} \d\d?)$"
_DEFAULT_YEAR = 2000  # A leap year, so that every day of a month is valid.
_MIN_DATE, _MAX_DATE = np.datetime64("1600"), np.datetime64("2301")
_SPREADSHEET_EPOCH = np.datetime64("1899-12-30", "us")
_SERIAL_DAY_RANGE = (10_000, 80_000)  # 1927 to 2119.
_UNIX_SECOND_RANGE = (1e8, 4.2e9)  # 1973 to 2103.
UNIX_TIME_SCALES = (1, 1e3, 1e6, 1e9)  # Ticks per second.


def parse_dates(texts: pa.Array, column_format: ColumnFormat) -> DatetimeArray:
    """Return local times in `column_format.time_zone`, or NaT. Texts are parsed independently."""
    local_times, offsets = parse_local_times(texts, column_format)
    if (is_unparsed := np.isnat(local_times)).any():
        numbers = parse_numbers(texts.filter(is_unparsed), ".")
        local_times[is_unparsed], is_unix_time = convert_numeric_dates(numbers)
        offsets[is_unparsed] = np.where(is_unix_time, 0, np.nan)
    return np.asarray(apply_time_zone(local_times, offsets, column_format.time_zone))


def parse_local_times(texts: pa.Array, column_format: ColumnFormat) -> tuple[DatetimeArray, Floats]:
    """Return the times as written, or NaT, and their UTC offsets in minutes, or NaN."""
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        texts = pc.utf8_normalize(texts, "NFKC")  # Converts narrow and no-break spaces.
    local_times, offsets = _parse_english_texts(texts, column_format)
    if (is_unparsed := np.isnat(local_times)).any():
        has_month_name = pc.match_substring_regex(texts, NAMED_MONTH_DATE_PATTERN).fill_null(False)
        if (is_localized := is_unparsed & np.asarray(has_month_name)).any():
            english_texts = [
                translate_months(text, column_format.language)
                for text in texts.filter(is_localized).to_pylist()
            ]
            local_times[is_localized], offsets[is_localized] = _parse_english_texts(
                pa.array(english_texts), column_format
            )
    return local_times, offsets


def convert_numeric_dates(numbers: Floats) -> tuple[DatetimeArray, Mask]:
    """Convert spreadsheet serial dates and Unix times, whose ranges do not overlap.

    Return NaT for any other number, and a mask of the Unix times.
    """
    microseconds = np.full(len(numbers), np.nan)
    for scale in UNIX_TIME_SCALES:
        in_range = (numbers >= _UNIX_SECOND_RANGE[0] * scale) & (
            numbers <= _UNIX_SECOND_RANGE[1] * scale
        )
        microseconds[in_range] = np.rint(numbers[in_range] * (1e6 / scale))
    dates = np.datetime64(0, "us") + microseconds.astype("timedelta64[us]")
    is_serial = (numbers >= _SERIAL_DAY_RANGE[0]) & (numbers <= _SERIAL_DAY_RANGE[1])
    seconds = np.rint(numbers[is_serial] * 86_400.0).astype("timedelta64[s]")
    dates[is_serial] = _SPREADSHEET_EPOCH + seconds
    return dates, ~np.isnan(microseconds)


def mask_placeholder_dates(dates: DatetimeArray) -> DatetimeArray:
    """Replace dates such as 9999-12-31 and 0001-01-01, which denote a missing date, with NaT."""
    return np.where((dates >= _MIN_DATE) & (dates < _MAX_DATE), dates, np.datetime64("NaT", "us"))


def _parse_english_texts(
    texts: pa.Array, column_format: ColumnFormat
) -> tuple[DatetimeArray, Floats]:
    if pc.any(pc.match_substring_regex(texts, r"^\d{8}T")).as_py():
        texts = pc.replace_substring_regex(texts, r"^(\d{8}T\d\d)(\d\d)(\d\d)", r"\1:\2:\3")
        texts = pc.replace_substring_regex(texts, r"^(\d{8}T\d\d)(\d\d)", r"\1:\2")
    groups = pc.extract_regex(texts, _DATETIME_PATTERN)
    hour = _parse_time_field(groups, "hour")
    minute = _parse_time_field(groups, "minute")
    second = _parse_time_field(groups, "second")
    meridiem = pc.utf8_lower(pc.struct_field(groups, "meridiem")).fill_null("")
    is_pm = np.asarray(pc.equal(meridiem, "pm"))
    hour = np.where(np.asarray(pc.equal(meridiem, "")), hour, hour % 12 + 12 * is_pm)
    time_of_day = np.rint(((hour * 60 + minute) * 60 + second) * 1e6).astype("timedelta64[us]")
    dates = _parse_calendar_dates(pc.struct_field(groups, "date"), column_format)
    zones = pc.struct_field(groups, "zone").fill_null("").dictionary_encode()
    offsets = np.array(list(map(parse_utc_offset, zones.dictionary.to_pylist())), np.float64)
    return np.asarray(dates + time_of_day), offsets[np.asarray(zones.indices)]


def _parse_time_field(groups: pa.Array, group_name: str) -> NDArray[np.float64]:
    """Return the regex group `group_name` as numbers, with 0 where it is absent."""
    digits = pc.utf8_lpad(pc.struct_field(groups, group_name), 1, "0")
    return np.asarray(digits.cast(pa.float64()).fill_null(0))


def _parse_calendar_dates(texts: pa.Array, column_format: ColumnFormat) -> DatetimeArray:
    encoded_texts = texts.fill_null("").dictionary_encode()
    distinct_texts = encoded_texts.dictionary
    for pattern, replacement in _NORMALIZATION_RULES:
        distinct_texts = pc.replace_substring_regex(distinct_texts, pattern, replacement)
    distinct_texts = pc.utf8_trim_whitespace(distinct_texts)
    if column_format.is_yearless:
        distinct_texts = pc.replace_substring_regex(
            distinct_texts, _YEARLESS_PATTERN, rf"\1 {_DEFAULT_YEAR}"
        )
    normalized_texts = pd.Series(distinct_texts.to_pylist(), dtype=object)
    dates = np.full(len(normalized_texts), np.datetime64("NaT", "us"))
    ordered_formats = _DAY_FIRST_FORMATS if column_format.day_first else _MONTH_FIRST_FORMATS
    for date_format in (*ordered_formats, *_UNAMBIGUOUS_FORMATS):
        if (is_unparsed := np.isnat(dates) & (normalized_texts != "").to_numpy()).any():
            timestamps = pd.to_datetime(
                normalized_texts[is_unparsed], format=date_format, errors="coerce"
            )
            dates[is_unparsed] = mask_placeholder_dates(timestamps.to_numpy("datetime64[us]"))
    has_two_digit_year = ~normalized_texts.str.contains(r"\d{4}").to_numpy(bool)
    is_past_pivot = has_two_digit_year & (dates >= _PIVOT_YEAR)
    dates[is_past_pivot] = pd.DatetimeIndex(dates[is_past_pivot]) - pd.DateOffset(years=100)
    return dates[np.asarray(encoded_texts.indices, np.int64)]
