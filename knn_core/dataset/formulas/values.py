"""The value types of formulas (numbers, dates and text) and their vectorized operations.

A value is a scalar or a whole column. True and false are 1 and 0. Missing values propagate.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from knn_core.runtime.errors import InputError

_BOOLEAN_STRINGS = {"yes": 1, "y": 1, "true": 1, "t": 1, "no": 0, "n": 0, "false": 0, "f": 0}
_ONE_DAY = np.timedelta64(86_400_000_000, "us")
_MAX_DAY_OFFSET = 1e5
_MAX_MAGNITUDE = 1e150  # Squaring a larger number in a distance can overflow.


@dataclass(frozen=True, eq=False)
class TextValue:
    """Dictionary-encoded text: a column, or a string literal if `codes` is a scalar."""

    codes: Any  # Indices into `levels`; -1 is a missing value.
    levels: pd.Index[str]
    is_categorical: bool = False  # Whether `levels` are a column's categories, even unused ones.

    @classmethod
    def from_values(cls, values: Any) -> TextValue:
        codes, levels = pd.factorize(values)
        return cls(codes, pd.Index(levels, dtype="str"))

    @property
    def normalized_levels(self) -> pd.Index[str]:
        """`levels` in lower case, without leading and trailing whitespace."""
        return self.levels.str.strip().str.lower()

    def expand_level_values(self, level_values: Any) -> Any:
        """Map one number per level to one number per row, with NaN for missing values."""
        return np.append(np.asarray(level_values, np.float64), np.nan)[self.codes]

    def to_numeric(self) -> Any:
        """Parse numeric strings ("20001") and boolean strings ("yes"). Other text becomes NaN."""
        levels = self.normalized_levels.to_series()
        return self.expand_level_values(
            pd.to_numeric(levels, errors="coerce").fillna(levels.map(_BOOLEAN_STRINGS))
        )


def from_column(column: pd.Series[Any]) -> Any:
    if column.dtype.kind in "ifb":
        return column.to_numpy(np.float64)
    if column.dtype.kind == "M":
        return column.to_numpy("datetime64[us]")
    if isinstance(column.dtype, pd.CategoricalDtype):
        return TextValue(
            column.cat.codes.to_numpy(np.int64), pd.Index(column.cat.categories, dtype="str"), True
        )
    return TextValue.from_values(column)


def to_column(value: Any, row_count: int) -> Any:
    """Broadcast `value` to `row_count` rows. Text becomes a categorical with sorted categories."""
    if isinstance(value, TextValue):
        codes = np.broadcast_to(value.codes, row_count)
        categorical = pd.Categorical.from_codes(codes, value.levels).remove_unused_categories()
        return categorical.reorder_categories(categorical.categories.sort_values())
    column = np.broadcast_to(value, row_count)
    if is_date(value):
        return column.copy()
    return np.where(abs(column) < _MAX_MAGNITUDE, column, np.nan)


def is_date(value: Any) -> bool:
    return not isinstance(value, TextValue) and value.dtype.kind == "M"


def is_missing(value: Any) -> Any:
    return value.codes < 0 if isinstance(value, TextValue) else np.isnan(value)


def to_numbers(value: Any) -> Any:
    if is_date(value):
        raise InputError("This needs a number, not a date. Take its year(), or subtract two dates.")
    return value.to_numeric() if isinstance(value, TextValue) else value


def to_dates(value: Any) -> Any:
    """Accept dates or an ISO 8601 string literal, and raise `InputError` for anything else."""
    if isinstance(value, TextValue) and np.ndim(value.codes) == 0:
        timestamps = pd.to_datetime(value.levels, format="ISO8601", errors="coerce", utc=True)
        if timestamps.notna().all():
            return timestamps.tz_localize(None).to_numpy("datetime64[us]")[0]
    if not is_date(value):
        raise InputError('This needs a date: a date column, or one written as "2024-12-31".')
    return value


def to_text(value: Any) -> TextValue:
    if isinstance(value, TextValue):
        return value
    codes, levels = pd.factorize(np.atleast_1d(value))
    # Adding 0.0 normalizes -0.0.
    labels = [str(level) if is_date(value) else repr(float(level) + 0.0) for level in levels]
    text_levels = pd.Index(labels, dtype="str").str.removesuffix(".0")
    return TextValue(codes.reshape(np.shape(value)), text_levels)


def to_boolean(value: Any) -> Any:
    numbers = to_numbers(value)
    return np.where(np.isnan(numbers), np.nan, numbers != 0)


def logical_and(left: Any, right: Any) -> Any:
    """Three-valued logic: the result is false if one operand is, even if the other is missing."""
    left, right = to_boolean(left), to_boolean(right)
    return np.where((left == 0) | (right == 0), 0.0, left * right)


def logical_or(left: Any, right: Any) -> Any:
    return 1 - logical_and(1 - to_boolean(left), 1 - to_boolean(right))


def compare_values(comparison: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    if is_date(left) or is_date(right):
        left, right = to_dates(left), to_dates(right)
    elif isinstance(left, TextValue) and isinstance(right, TextValue):
        ranks = pd.factorize(_get_comparison_keys(left, right), sort=True)[0]
        left, right = _expand_joint_codes(ranks, left, right)
    elif comparison in (operator.eq, operator.ne):
        # Non-numeric text is unequal to every number, so the result is not missing.
        has_missing = is_missing(left) | is_missing(right)
        return np.where(has_missing, np.nan, comparison(to_numbers(left), to_numbers(right)))
    else:
        left, right = to_numbers(left), to_numbers(right)
    return np.where(np.isnan(left) | np.isnan(right), np.nan, comparison(left, right))


def add_values(left: Any, right: Any) -> Any:
    """A number that is added to a date is an offset in days."""
    if is_date(right) and not is_date(left):
        left, right = right, left
    if is_date(left):
        days = to_numbers(right)
        return left + np.where(abs(days) < _MAX_DAY_OFFSET, days, np.nan) * _ONE_DAY
    return to_numbers(left) + to_numbers(right)


def subtract_values(left: Any, right: Any) -> Any:
    """The difference of two dates is in days."""
    if is_date(right) or (is_date(left) and isinstance(right, TextValue)):
        return (to_dates(left) - to_dates(right)) / _ONE_DAY
    return add_values(left, -to_numbers(right))


def select_values(condition: Any, if_true: Any, if_false: Any) -> Any:
    """Evaluate a conditional expression. The result is missing where `condition` is missing."""
    condition = to_boolean(condition)
    if isinstance(if_true, TextValue) or isinstance(if_false, TextValue):
        if_true, if_false = to_text(if_true), to_text(if_false)
        joint_codes, levels = pd.factorize(if_true.levels.append(if_false.levels))
        codes = select_values(condition, *_expand_joint_codes(joint_codes, if_true, if_false))
        return TextValue(np.nan_to_num(codes, nan=-1).astype(int), levels)
    branch_masks = [condition == 1, condition == 0]
    if is_date(if_true) or is_date(if_false):
        if_true, if_false = to_dates(if_true), to_dates(if_false)
        missing_date = if_true + np.timedelta64("NaT", "us")
        return np.select(branch_masks, [if_true, if_false], missing_date)
    return np.select(branch_masks, [if_true, if_false], np.nan)


def _get_comparison_keys(left: TextValue, right: TextValue) -> pd.Index[str]:
    """Return a key for each level of `left`, then of `right`.

    Case is ignored, except where it alone distinguishes a column's categories, as in AA and Aa.
    """
    keys = left.normalized_levels.append(right.normalized_levels)
    ambiguous_keys = [
        key
        for value in (left, right)
        if value.is_categorical
        for key in value.normalized_levels[value.normalized_levels.duplicated()]
    ]
    if not ambiguous_keys:
        return keys
    return keys.where(~keys.isin(ambiguous_keys), keys + " " + left.levels.append(right.levels))


def _expand_joint_codes(joint_codes: Any, left: TextValue, right: TextValue) -> tuple[Any, Any]:
    """Return the row codes of both values, given one code per level of `left`, then of `right`."""
    left_codes, right_codes = np.split(joint_codes, [len(left.levels)])
    return left.expand_level_values(left_codes), right.expand_level_values(right_codes)
