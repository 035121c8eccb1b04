"""A column's cell format, which is inferred once and applied to each cell independently."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LocaleFormat:
    """A file's conventions, which resolve ambiguous numbers and dates. None means unknown."""

    decimal: str | None = None
    day_first: bool | None = None
    point_is_decimal: bool = True  # Whether 1.234 defaults to a decimal if `decimal` is None.


@dataclass(frozen=True, kw_only=True)
class ColumnFormat:
    decimal: str | None = None  # None if no cell determines the decimal separator.
    unit: str | None = None  # A currency, a unit such as kg, or % where 92 means 92%.
    has_multipliers: bool = False  # Whether suffixes such as M and B multiply the number.
    has_fractions: bool = False  # Whether 0.33 means 33%, in a column with the unit %.
    is_duration: bool = False  # Whether times such as 8:30 are valid. The values are hours.
    minutes_first: bool = False  # Whether 58:47 is MM:SS.
    day_first: bool | None = None  # None if no cell determines the order of day and month.
    is_yearless: bool = False  # Whether "Jan 04" is a day of the month and not a year.
    language: str | None = None  # The language of the month names, unless it is English.
    time_zone: str | None = None  # The IANA name or UTC offset that instants are converted to.
    blank_is_false: bool = False  # Whether a blank cell means "no".
