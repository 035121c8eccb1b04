"""Time zones. A column stores local times in one zone, so equal instants have equal values."""

import re
from datetime import UTC, datetime
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from knn_core.runtime.arrays import Floats

ZONE_PATTERN = r"(?:Z|UTC|GMT)? ?(?:[-+]\d\d?(?::?\d\d)?)?|(?-i:[A-Z]{2,4}T|MSK)"
_HOURS_BY_ABBREVIATION = (
    {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2}
    | {"EEST": 3, "MSK": 3, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11}
    | {"NZST": 12, "NZDT": 13, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6}
    | {"PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10}
)


def parse_utc_offset(zone: str) -> float:
    """Return the minutes ahead of UTC, or NaN if `zone` is empty or an unknown abbreviation."""
    if match := re.search(r"([-+])(\d\d?):?(\d\d)?$", zone):
        return int(match[1] + "1") * (int(match[2]) * 60 + int(match[3] or 0))
    return _HOURS_BY_ABBREVIATION.get(zone.strip().upper(), np.nan) * 60


def infer_time_zone(local_times: Any, offsets: Floats, row_counts: Any) -> str | None:
    """Return a zone that reproduces all `offsets`, or else the most frequent offset.

    A zone with daylight saving time preserves the time of day, which a fixed offset would shift.
    """
    is_known = ~np.isnan(offsets) & ~np.isnat(local_times) & (abs(offsets) < 24 * 60)
    if not is_known.any():
        return None
    local_times, offsets = local_times[is_known], offsets[is_known]
    offset_counts = pd.Series(row_counts[is_known]).groupby(offsets).sum()
    if len(offset_counts) == 2:
        instants = _subtract_offsets(local_times, offsets)
        probes = [
            (instants[offsets == offset].min().item(), offset) for offset in offset_counts.index
        ]
        for zone_name in _list_zone_names():
            matches_probes = all(_get_offset(zone_name, time) == offset for time, offset in probes)
            if matches_probes and (to_local_times(instants, zone_name) == local_times).all():
                return zone_name
    offset = int(offset_counts.index[int(offset_counts.argmax())])
    return f"{'-' if offset < 0 else '+'}{abs(offset) // 60:02}:{abs(offset) % 60:02}"


def apply_time_zone(local_times: Any, offsets: Floats, time_zone: str | None) -> Any:
    """Convert the `local_times` that have an offset to `time_zone`, unless `time_zone` is None."""
    has_offset = ~np.isnan(offsets)
    if time_zone is None or not has_offset.any():
        return local_times
    instants = _subtract_offsets(local_times, np.nan_to_num(offsets))
    return np.where(has_offset, to_local_times(instants, time_zone), local_times)


def to_local_times(utc_times: Any, time_zone: str) -> Any:
    instants = pd.DatetimeIndex(utc_times, tz="UTC")
    return instants.tz_convert(time_zone).tz_localize(None).to_numpy("datetime64[us]")


def _subtract_offsets(local_times: Any, offsets: Floats) -> Any:
    return local_times - offsets.astype("timedelta64[m]")


def _get_offset(zone_name: str, utc_time: datetime) -> float:
    offset = utc_time.replace(tzinfo=UTC).astimezone(ZoneInfo(zone_name)).utcoffset()
    return offset.total_seconds() / 60 if offset else 0


@cache
def _list_zone_names() -> list[str]:
    """Return the names of the form Area/City, which every platform's database has."""
    pattern = re.compile("(Africa|America|Asia|Atlantic|Australia|Europe|Pacific)/")
    return sorted(filter(pattern.match, available_timezones()))
