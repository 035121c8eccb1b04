"""Row timestamps: from a date column, year and month columns, a number, or the row order."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from knn_core.dataset.table import Table
from knn_core.encoders.date import SECONDS_PER_DAY
from knn_core.encoders.numeric import to_numeric
from knn_core.runtime.arrays import Floats
from knn_core.runtime.errors import InputError
from knn_core.runtime.names import split_words

_YEAR_WORDS = {"year", "yr"}
_MONTH_WORDS = {"month", "mo", "mnth", "mon"}
_DAY_WORDS = {"day", "dd"}
# A date with one of these words in its name is an attribute, not the time of the observation.
_ATTRIBUTE_DATE_WORDS = {
    "birth",
    "birthday",
    "birthdate",
    "dob",
    "born",
    "built",
    "expiry",
    "expiration",
}
_MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MIN_REPEATED_DAYS = 20
_MIN_DAYS_FOR_OUTLIER_TEST = 5
_OUTLIER_IQR_MULTIPLIER = 3
_MIN_OUTLIER_MARGIN_DAYS = 5 * 365


def find_time_columns(table: Table) -> list[str]:
    """Return the candidate time columns: dates before years, then by fewest missing values.

    A year column qualifies only if it has a month column: see `find_time_components`.
    """
    year_columns = [name for name in table.schema if len(find_time_components(table, name)) > 1]
    candidates = [
        name
        for name in (*table.schema.date_columns, *year_columns)
        if _ATTRIBUTE_DATE_WORDS.isdisjoint(split_words(name))
    ]
    return sorted(
        candidates, key=lambda name: (name in year_columns, -table.frame[name].count(), name)
    )


def find_time_components(table: Table, time_column: str | None) -> list[str]:
    """Return `time_column`, followed for a year by its month and day columns, where they exist."""
    if time_column is None:
        return []
    components = [time_column]
    words = set(split_words(time_column))
    if words & _YEAR_WORDS and table.original_frame[time_column].dtype.kind in "if":
        for unit_words, max_value in ((_MONTH_WORDS, 12), (_DAY_WORDS, 31)):
            component = _find_component_column(table, words - _YEAR_WORDS, unit_words, max_value)
            if component is None:
                break
            components.append(component)
    return components


def get_timestamps(table: Table, time_column: str | None) -> Floats:
    """Return each row's time: days for a date, a number's value, or the row index for None.

    A missing value or a placeholder date is NaN.
    """
    if time_column is None:
        return np.arange(len(table.frame), dtype=np.float64)
    components = find_time_components(table, time_column)
    frame = table.original_frame if len(components) > 1 else table.frame
    if frame[time_column].dtype.kind not in "ifM":
        raise InputError(
            f"'{time_column}' contains neither dates nor numbers, so it cannot be the time "
            "column. Choose another column."
        )
    if frame[time_column].dtype.kind == "M":
        return to_valid_days(frame[time_column])
    return compute_timestamps(frame, components)


def compute_timestamps(frame: pd.DataFrame, components: Sequence[str]) -> Floats:
    """Return days since 1970 for date `components`, or the values of one numeric column."""
    if frame[components[0]].dtype.kind == "M":
        return _to_days(frame[components[0]])
    values = [_parse_component(frame[name]).to_numpy(np.float64) for name in components]
    if len(values) == 1:
        return np.asarray(values[0], np.float64)
    years = np.where(values[0] < 100, values[0] + 2000, values[0])
    epoch_months = (years - 1970) * 12 + values[1] - 1
    month_starts = np.nan_to_num(epoch_months).astype("datetime64[M]").astype("datetime64[D]")
    days = np.where(np.isfinite(epoch_months), month_starts.astype(np.float64), np.nan)
    if len(values) > 2:
        days += values[2] - 1
    return days


def count_repeated_days(timestamps: Floats) -> int:
    """Return the distinct day count, or 0 if below `_MIN_REPEATED_DAYS` or 2 rows per day."""
    days = np.floor(timestamps[~np.isnan(timestamps)])
    day_count = len(pd.unique(days))
    return day_count if _MIN_REPEATED_DAYS <= day_count <= len(days) / 2 else 0


def to_valid_days(dates: pd.Series[Any]) -> Floats:
    """Return days since 1970, with NaN for an outlier such as the placeholder 1900-01-01."""
    days = _to_days(dates)
    unique_days = np.sort(pd.unique(np.floor(days[~np.isnan(days)])))
    if len(unique_days) < _MIN_DAYS_FOR_OUTLIER_TEST:
        return days
    quartile_index = len(unique_days) // 4
    lower_quartile = unique_days[quartile_index]
    upper_quartile = unique_days[-1 - quartile_index]
    interquartile_range = upper_quartile - lower_quartile
    margin = max(_OUTLIER_IQR_MULTIPLIER * interquartile_range, _MIN_OUTLIER_MARGIN_DAYS)
    is_outlier = (days < lower_quartile - margin) | (days > upper_quartile + margin)
    return np.where(is_outlier, np.nan, days)


def _to_days(dates: pd.Series[Any]) -> Floats:
    return np.asarray(to_numeric(dates) / SECONDS_PER_DAY, np.float64)


def _find_component_column(
    table: Table, qualifier_words: set[str], unit_words: set[str], max_value: int
) -> str | None:
    """Return the first column named by a unit and `qualifier_words`, with values 1 to `max_value`.

    For the year column "sale_year", the qualifier is "sale", which matches "day_of_month_sale".
    """
    for name in sorted(table.schema):
        words = set(split_words(name))
        if words & unit_words and words - unit_words - {"of"} - _MONTH_WORDS == qualifier_words:
            values = _parse_component(table.original_frame[name]).dropna()
            if values.between(1, max_value).all():
                return name
    return None


def _parse_component(column: pd.Series[Any]) -> pd.Series[float]:
    """Return a year, month or day column as numbers."""
    if column.dtype.kind in "if":
        return column
    codes, labels = pd.factorize(column)
    numbers = [_parse_component_label(str(label)) for label in labels]
    return pd.Series(np.array([*numbers, np.nan])[codes])


def _parse_component_label(label: str) -> int:
    """Parse a month name or digits. Other text gives 0, which is not a valid month or day."""
    prefix = label[:3].lower()
    if prefix in _MONTH_NAMES:
        return _MONTH_NAMES.index(prefix) + 1
    return int(label) if label.isdecimal() else 0
