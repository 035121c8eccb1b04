"""Inference of a date column's format: one day/month order and one time zone for all cells."""

from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knn_core.readers.cells.column_format import ColumnFormat, LocaleFormat
from knn_core.readers.cells.dates import (
    UNIX_TIME_SCALES,
    convert_numeric_dates,
    mask_placeholder_dates,
    parse_local_times,
)
from knn_core.readers.cells.distinct import DistinctValues
from knn_core.readers.cells.letters import LETTER
from knn_core.readers.cells.month_names import detect_language
from knn_core.readers.cells.parsed_column import (
    ParsedColumn,
    diagnose_unparsed_cells,
    has_match,
    has_only_matches,
    is_mostly_parsed,
)
from knn_core.readers.cells.time_zones import apply_time_zone, infer_time_zone
from knn_core.recipe.reading import CellType
from knn_core.runtime.arrays import Floats
from knn_core.runtime.diagnostics import create_diagnostic
from knn_core.runtime.errors import AmbiguousInputError

_DATE_LIKE_PATTERN = rf"\d.*[-/. 年].*\d\d|{LETTER}{{2}}\.?.\d\d|^\d{{8}}(?:T|$)|^{LETTER}{{3}} \d$"
_MONTH_AND_NUMBER_PATTERN = rf"^{LETTER}{{3,9}}\.?[-. ]+\d\d?$"
# 1980 to 2030. Outside this range, a number of that length is more likely to be YYYYMMDDHH.
_INFERRED_UNIX_SECONDS = (3.2e8, 1.9e9)


def parse_date_column(
    name: str, distinct_values: DistinctValues, locale_format: LocaleFormat, forced: bool
) -> ParsedColumn | None:
    """Return one date per distinct text. Unless `forced`, return None for a non-date column."""
    texts, sample = distinct_values.texts, distinct_values.sample_texts()
    if not forced and not has_match(sample, _DATE_LIKE_PATTERN):
        return None
    column_format = ColumnFormat(day_first=True, is_yearless=_is_yearless(texts, sample))
    if has_match(sample, rf"{LETTER}{{3}}") and _get_failure_rate(sample, column_format) > 0.05:
        column_format = replace(column_format, language=detect_language(sample))
    month_first_format = replace(column_format, day_first=False)
    if not forced and not any(
        is_mostly_parsed(sample, parse_local_times(sample, candidate_format)[0])
        for candidate_format in (column_format, month_first_format)
    ):
        return None

    values, offsets = parse_local_times(texts, column_format)
    day_first = inferred_day_first = None
    depends_on_order = np.zeros(0, bool)
    if not has_only_matches(texts, r"^\d{4}"):
        month_first_values, _ = parse_local_times(texts, month_first_format)
        day_first_failure_count = distinct_values.count_rows(np.isnat(values))
        month_first_failure_count = distinct_values.count_rows(np.isnat(month_first_values))
        if day_first_failure_count == month_first_failure_count:
            day_first = locale_format.day_first
        else:
            day_first = inferred_day_first = day_first_failure_count < month_first_failure_count
        depends_on_order = values.view(np.int64) != month_first_values.view(np.int64)
        if day_first is False:
            values = month_first_values

    diagnostics = diagnose_unparsed_cells(name, distinct_values, np.isnat(values), "date", forced)
    if diagnostics is None:
        return None
    if depends_on_order.any():
        if day_first is None:
            raise_ambiguous_order(name, texts[int(depends_on_order.argmax())].as_py())
        first_field = "day" if day_first else "month"
        diagnostics.append(create_diagnostic("date order", name, part=first_field))
    if column_format.is_yearless:
        diagnostics.append(create_diagnostic("no year", name, examples=[sample[0].as_py()]))
    time_zone = infer_time_zone(values, offsets, distinct_values.counts)
    zoned_values = apply_time_zone(values, offsets, time_zone)
    if shifted_count := distinct_values.count_rows((zoned_values != values) & ~np.isnat(values)):
        diagnostics.append(create_diagnostic("time zones", name, shifted_count, zone=time_zone))
    column_format = replace(column_format, day_first=inferred_day_first, time_zone=time_zone)
    return ParsedColumn(zoned_values, CellType.DATE, column_format, diagnostics)


def raise_ambiguous_order(name: str, example: str) -> NoReturn:
    raise AmbiguousInputError(
        f"In the column '{name}', every date fits both day-first and month-first, such as "
        f"{example}. Specify the date order or another column type.",
        {
            "Day first": {"day_first": True},
            "Month first": {"day_first": False},
            "They are not dates": {"kinds": {name: "category"}},
        },
    )


def parse_timestamp_column(name: str, cells: pa.ChunkedArray) -> ParsedColumn:
    """Convert Arrow timestamps to local times in the time zone of `cells.type`."""
    time_zone = cells.type.tz
    local_times = (pc.local_timestamp(cells) if time_zone else cells).to_numpy()
    values = mask_placeholder_dates(local_times)
    is_placeholder = np.isnat(values) & ~np.isnat(local_times)
    diagnostics = []
    if is_placeholder.any():
        examples = np.unique(local_times[is_placeholder].astype("datetime64[D]"))[:100]
        diagnostics.append(
            create_diagnostic("unparsable cells", name, is_placeholder.sum(), examples, kind="date")
        )
    return ParsedColumn(values, CellType.DATE, ColumnFormat(time_zone=time_zone), diagnostics)


def parse_numeric_date_column(name: str, numbers: Floats, forced: bool) -> ParsedColumn | None:
    """Convert spreadsheet serial dates or Unix times. Return None for other `numbers`."""
    dates, is_unix_time = convert_numeric_dates(numbers)
    is_present = ~np.isnan(numbers)
    if not is_present.any() or np.isnat(dates[is_present]).any():
        return None
    if not is_unix_time.any():
        diagnostic = create_diagnostic("serial dates", name)
        return ParsedColumn(dates, CellType.DATE, diagnostics=[diagnostic])
    seconds = np.median(numbers[is_present]) / np.array(UNIX_TIME_SCALES)
    min_seconds, max_seconds = _INFERRED_UNIX_SECONDS
    if not forced and not ((seconds > min_seconds) & (seconds < max_seconds)).any():
        return None
    diagnostic = create_diagnostic("unix times", name)
    return ParsedColumn(dates, CellType.DATE, ColumnFormat(time_zone="+00:00"), [diagnostic])


def _get_failure_rate(sample: pa.Array, column_format: ColumnFormat) -> Any:
    return np.isnat(parse_local_times(sample, column_format)[0]).mean()


def _is_yearless(texts: pa.Array, sample: pa.Array) -> bool:
    """Return whether the 04 in "Jan 04" is a day, and not the year of a monthly series."""
    if not len(sample) or not has_match(sample, _MONTH_AND_NUMBER_PATTERN):
        return False
    texts = texts.filter(pc.match_substring_regex(texts, _MONTH_AND_NUMBER_PATTERN))
    if _get_failure_rate(texts, ColumnFormat(is_yearless=True)) > 0.05:
        return False
    months = pd.Series(parse_local_times(texts, ColumnFormat())[0].astype("datetime64[M]")).dropna()
    if len(months) < 0.95 * len(texts):  # A one-digit number cannot be a year.
        return True
    year_count = months.dt.year.max() - months.dt.year.min() + 1
    if has_only_matches(texts, "-"):  # Jan-04 is the spreadsheet format for month and year.
        return bool(year_count >= 28)
    is_monthly_series = months.nunique() > 0.5 * 12 * (year_count - 1)
    return bool(year_count >= 28 or not is_monthly_series)
