"""Axis ticks at round values."""

import math

import numpy as np

from knn_core.runtime.text import truncate_text
from knn_core.tasks.exploration.axes import Axis

type Ticks = list[tuple[float, str]]  # Each tick's position from 0 to 1, and its label.

_SECONDS_PER_DAY = 86_400
_DATE_TICK_POSITIONS = (0.15, 0.5, 0.85)
_MAX_LABEL_LENGTH = 12
# Each suffix, its value, and the smallest step between ticks for which it is used.
_SUFFIXES = (("bn", 1e9, 1e8), ("M", 1e6, 1e5), ("k", 1e3, 1e3))


def compute_numeric_ticks(
    low: float, high: float, min_step: float = 0, max_count: int = 6
) -> Ticks:
    """The step is 1, 2 or 5 times a power of ten, and gives at most `max_count` intervals."""
    span = high - low
    magnitude = 10.0 ** math.floor(math.log10(span / max_count))
    steps = (magnitude * multiplier for multiplier in (1, 2, 5, 10))
    step = max(min_step, next(step for step in steps if span <= step * max_count))
    values = np.arange(math.ceil(low / step), math.floor(high / step) + 1) * step
    return [((value - low) / span, _format_tick(value, step)) for value in values.tolist()]


def compute_axis_ticks(axis: Axis) -> Ticks:
    low, high = axis.limits
    if axis.labels is not None:
        return [
            ((index + 0.5) / len(axis.labels), truncate_text(label, _MAX_LABEL_LENGTH))
            for index, label in enumerate(axis.labels)
        ]
    if axis.positions.dtype.kind == "M":
        return _compute_date_ticks(low, high)
    return compute_numeric_ticks(low, high, min_step=1 if axis.is_discrete else 0)


def _compute_date_ticks(low: float, high: float) -> Ticks:
    """`low` and `high` are in seconds since the epoch."""
    # The part of an ISO timestamp to display: YYYY-MM-DD, or MM-DDThh:mm for a short range.
    label_slice = slice(0, 10) if high - low > 3 * _SECONDS_PER_DAY else slice(5, 16)
    ticks = []
    for position in _DATE_TICK_POSITIONS:
        timestamp = np.datetime64(int(low + position * (high - low)), "s")
        ticks.append((position, str(timestamp)[label_slice].replace("T", " ")))
    return ticks


def _format_tick(value: float, step: float) -> str:
    if not 1e-6 < step < 1e15:
        return f"{value:.3g}"
    for suffix, divisor, min_step in _SUFFIXES:
        if step >= min_step and value:
            return f"{value / divisor:,.10g}{suffix}"
    decimals = max(0, -math.floor(math.log10(step)))
    return f"{value:z,.{decimals}f}"
