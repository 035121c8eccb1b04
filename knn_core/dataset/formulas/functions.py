"""The functions that a formula can call."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from knn_core.dataset.formulas.values import TextValue, is_missing, to_dates, to_numbers, to_text
from knn_core.runtime.errors import InputError

_NUMPY_FUNCTIONS = ("log", "log10", "log2", "log1p", "exp", "sqrt", "abs", "floor", "ceil")
_DATE_COMPONENTS = ("year", "quarter", "month", "day", "hour", "minute")


def _wrap_numeric_function(function: Any) -> Callable[[Any], Any]:
    return lambda value: function(to_numbers(value))


def _create_date_extractor(component: str, offset: int = 0) -> Callable[[Any], Any]:
    def extract_component(value: Any) -> Any:
        timestamps = pd.DatetimeIndex(np.atleast_1d(to_dates(value)))
        return getattr(timestamps, component).to_numpy(np.float64) + offset

    return extract_component


def _round_number(value: Any, digits: Any = np.float64(0)) -> Any:  # noqa: B008 (it is immutable)
    """Round half away from zero, as spreadsheets do."""
    numbers = to_numbers(value)
    scale = 10 ** to_numbers(digits)
    return np.copysign(np.floor(abs(numbers) * scale + 0.5), numbers) / scale


def _reduce_numbers(function: Any, first_value: Any, second_value: Any, *other_values: Any) -> Any:
    return reduce(function, map(to_numbers, (first_value, second_value, *other_values)))


def _count_characters(value: Any) -> Any:
    text = to_text(value)
    return text.expand_level_values(text.levels.str.len())


def _has_substring(value: Any, substring: Any) -> Any:
    """The search is case-insensitive, and `substring` must be a string literal."""
    if not isinstance(substring, TextValue) or np.ndim(substring.codes):
        raise InputError('Give the text to look for in quotes, as in contains(name, "loft").')
    text = to_text(value)
    return text.expand_level_values(
        text.normalized_levels.str.contains(substring.levels[0].lower(), regex=False)
    )


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _wrap_numeric_function(getattr(np, name)) for name in _NUMPY_FUNCTIONS},
    "round": _round_number,
    "min": partial(_reduce_numbers, np.minimum),
    "max": partial(_reduce_numbers, np.maximum),
    **{name: _create_date_extractor(name) for name in _DATE_COMPONENTS},
    "weekday": _create_date_extractor("day_of_week", offset=1),  # Monday is 1.
    "length": _count_characters,
    "len": _count_characters,
    "contains": _has_substring,
    "category": to_text,
    "missing": lambda value: np.asarray(is_missing(value), np.float64),
}
