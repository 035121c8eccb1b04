"""Parsing of times of day and durations into hours."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from knn_core.readers.cells.parsed_column import has_match
from knn_core.runtime.arrays import Floats

# Matches 3:12 PM, 1:09:54, 58:47.3 and 2 days, 4:30.
_CLOCK_PATTERN = (
    r"(?i)^(?P<sign>-?)(?:(?P<days>\d+) ?(?:d|days?),? )?(?P<hours>\d{1,6}):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:\.\d+)?)|(?P<fraction>\.\d+))? ?(?:(?P<meridiem>[ap])\.?m\.?)?$"
)
_HOUR_WITH_MERIDIEM_PATTERN = r"(?i)^(\d\d?) ?([ap]\.?m\.?)$"
_NUMBER_PATTERN = r"\d+(?:\.\d+)?"
# Matches 2h 10m and 1 day, 3 hours.
_DURATION_PATTERN = (
    rf"(?i)^(?:(?P<days>{_NUMBER_PATTERN}) ?d(?:ays?)?,? ?)?"
    rf"(?:(?P<hours>{_NUMBER_PATTERN}) ?h(?:rs?|ours?)?,? ?)?"
    rf"(?:(?P<minutes>{_NUMBER_PATTERN}) ?m(?:ins?|inutes?)?,? ?)?"
    rf"(?:(?P<seconds>{_NUMBER_PATTERN}) ?s(?:ecs?|econds?)?)?$"
)
_MICROSECONDS_PER_HOUR = 3.6e9
_HOURS_PER_UNIT = {"days": 24, "hours": 1, "minutes": 1 / 60, "seconds": 1 / 3600}


def convert_to_hours(durations: pa.ChunkedArray) -> pa.ChunkedArray:
    microseconds = durations.cast(pa.duration("us"), safe=False).cast(pa.int64())
    return pc.divide(microseconds.cast(pa.float64(), safe=False), _MICROSECONDS_PER_HOUR)


def is_time_column(sample: pa.Array) -> bool:
    """Return whether the majority of `sample` parses as times or durations.

    `45m` could be metres, so at least one cell must have two components, as in `2h 10m`.
    """
    if not has_match(sample, r"(?i)^-?\d.*(?::|[dhms][a-z]*,? ?\d|[ap]\.?m)"):
        return False
    return bool(2 * np.isfinite(parse_hours(sample, minutes_first=False)).sum() > len(sample))


def is_minutes_first(texts: pa.Array) -> bool:
    """Return whether two-field times such as 58:47 are MM:SS and not HH:MM.

    They are MM:SS if any has a decimal fraction, or if that interpretation puts their median
    closer, on a log scale, to the median of the three-field times such as 1:09:54.
    """
    hours = parse_hours(texts, minutes_first=False)
    colon_counts = np.asarray(pc.count_substring(texts, ":").fill_null(0))
    two_field_hours = hours[(colon_counts == 1) & (hours > 0)]
    three_field_hours = hours[(colon_counts == 2) & (hours > 0)]
    if has_match(texts, r"(?i)[ap]\.?m") or not len(two_field_hours):
        return False
    if has_match(texts, r"^\d+:\d\d\.\d"):
        return True
    if not len(three_field_hours):
        return False
    return bool(np.median(two_field_hours) / np.median(three_field_hours) > 60**0.5)


def parse_hours(texts: pa.Array, minutes_first: bool) -> Floats:
    """Return the hours, with NaN where a text is neither a time nor a duration."""
    texts = pc.replace_substring_regex(texts, "[\xa0\u202f]", " ")
    clock_texts = pc.replace_substring_regex(texts, _HOUR_WITH_MERIDIEM_PATTERN, r"\1:00 \2")
    clock_groups = pc.extract_regex(clock_texts, _CLOCK_PATTERN)
    amounts = {unit: _parse_group_numbers(clock_groups, unit) for unit in _HOURS_PER_UNIT}
    meridiem = _get_group_texts(clock_groups, "meridiem")
    amounts["hours"] = np.where(
        meridiem == "", amounts["hours"], amounts["hours"] % 12 + 12 * (meridiem == "p")
    )
    hours = sum(amounts[unit] * factor for unit, factor in _HOURS_PER_UNIT.items())
    hours = hours + _parse_group_numbers(clock_groups, "fraction") / 60
    if minutes_first:
        hours = np.where(_get_group_texts(clock_groups, "seconds") == "", hours / 60, hours)
    hours = hours * np.where(_get_group_texts(clock_groups, "sign") == "-", -1, 1)

    duration_groups = pc.extract_regex(texts, _DURATION_PATTERN)
    duration_hours = sum(
        _parse_group_numbers(duration_groups, unit) * factor
        for unit, factor in _HOURS_PER_UNIT.items()
    )
    return np.where(np.isnan(hours), duration_hours, hours)


def _get_group_texts(groups: pa.Array, group_name: str) -> NDArray[np.object_]:
    """Return the regex group `group_name` in lowercase, with "" where it is absent."""
    return np.asarray(pc.utf8_lower(pc.struct_field(groups, group_name)).fill_null(""))


def _parse_group_numbers(groups: pa.Array, group_name: str) -> Floats:
    """Return the regex group `group_name` as numbers: 0 if empty, NaN if the regex failed."""
    return np.asarray(pc.utf8_lpad(pc.struct_field(groups, group_name), 1, "0").cast(pa.float64()))
