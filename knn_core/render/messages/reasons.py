"""Format a feature's effect on a prediction, such as "sqft is 200 higher: +$14,000"."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from knn_core.render.messages.text import attach_unit, format_number
from knn_core.runtime.arrays import Floats

if TYPE_CHECKING:  # The Data page uses `format_cell`, and starts without scikit-learn and numba.
    from knn_core.tasks.prediction.reasons import Reasons

_MIN_RANK_COUNT = 3  # A prediction table always has this many reason columns.
_MIN_DIFFERENCE = 1e-9
_SIGNIFICANT_DIGITS = 3  # The precision of an estimated effect.
_MAX_CELL_LENGTH = 60
_TRAILING_ZEROS_PATTERN = re.compile(r"(\.0+|(?<=\.\d{3})0)(?!\d)")


def format_reasons(
    reasons: list[Reasons], row_count: int, unit: str | None, is_probability: bool
) -> Any:
    """Return a row x rank array of sentences, with None after a row's last reason."""
    rank_count = max(
        [_MIN_RANK_COUNT, *(int(feature_reasons.ranks.max()) + 1 for feature_reasons in reasons)]
    )
    sentences = np.full((row_count, rank_count), None)
    for feature_reasons in reasons:
        effects = (
            feature_reasons.effects.round(3)
            if is_probability
            else _round_significant(feature_reasons.effects)
        )
        effect_texts = _format_distinct(
            effects, lambda effect: f": {format_effect(effect, unit, is_probability)}"
        )
        sentences[feature_reasons.rows, feature_reasons.ranks] = (
            _describe_values(feature_reasons) + effect_texts
        )
    return sentences


def format_cell(value: Any, unit: str | None = None) -> str:
    if value is None or value != value:  # NaN and NaT are not equal to themselves.
        return "blank"
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    if isinstance(value, int | float):
        # Without a unit, a number of four digits may be a year.
        has_separator = abs(value) >= (1_000 if unit else 10_000)
        return attach_unit(format(value, ",.10g" if has_separator else ".6g"), unit)
    return str(value)[:_MAX_CELL_LENGTH]


def format_effect(effect: float, unit: str | None, is_probability: bool = False) -> str:
    """Return `effect` with its sign. A probability is in percentage points."""
    if is_probability:
        return f"{effect * 100:+.1f} points"
    sign = "-" if effect < 0 else "+"
    return sign + _TRAILING_ZEROS_PATTERN.sub("", format_number(abs(effect), unit))


def _describe_values(feature_reasons: Reasons) -> Any:
    """Format each value's difference from the neighbours' mean, or the value if there is none."""
    name, unit = feature_reasons.name, feature_reasons.unit
    descriptions = np.full(len(feature_reasons.rows), "Its location", object)
    if name is None:
        return descriptions

    def describe_difference(difference: float) -> str:
        direction = "higher" if difference > 0 else "lower"
        return f"{name} is {format_cell(abs(difference), unit)} {direction}"

    is_different = abs(feature_reasons.differences) > _MIN_DIFFERENCE
    descriptions[~is_different] = _format_distinct(
        feature_reasons.values[~is_different], lambda value: f"{name} is {format_cell(value, unit)}"
    )
    descriptions[is_different] = _format_distinct(
        _round_significant(feature_reasons.differences[is_different]), describe_difference
    )
    return descriptions


def _round_significant(values: Floats) -> Floats:
    steps = 10 ** (np.floor(np.log10(abs(values))) - (_SIGNIFICANT_DIGITS - 1))
    return np.asarray(np.rint(values / steps) * steps)


def _format_distinct(values: Any, format_value: Callable[[Any], str]) -> Any:
    """Map `format_value` over `values`, calling it once for each distinct value."""
    codes, distinct_values = pd.factorize(values, use_na_sentinel=False)
    return np.array(list(map(format_value, distinct_values.tolist())), object)[codes]
