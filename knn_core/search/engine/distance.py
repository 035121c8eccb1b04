"""Minkowski distances in float64, and the error bound of the float32 candidate filter.

A power sum is a distance before its root is taken: sum(|difference| ** p), or the largest
|difference| for p = ∞.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from knn_core.runtime.arrays import Floats, Ints
from knn_core.search.engine.jit import compile_inline

TIE_TOLERANCE = 1e-9  # Distances within this relative difference are tied.

# The values of p whose power sums need no `pow`. Any other p is filtered with the closest one.
SPECIALIZED_NORMS = (1.0, 1.5, 2.0, 3.0, 4.0, 5.0, math.inf)

MAX_FILTER_VALUE = 1e30  # float32 coordinates are clipped to this, so no difference overflows.
_FLOAT32_EPSILON = 2.0**-23  # Twice the unit roundoff.
_UNDERFLOW_MARGIN = 1e-30  # Exceeds the total of the terms that underflow in a float32 sum.
_NEAR_ONE_HIGH_BITS = 0x3FEF0000  # The high 32 bits of a float64 slightly below 1.
_NEWTON_ITERATIONS = 5


def select_filter_norm(p: float) -> float:
    """Return the member of `SPECIALIZED_NORMS` that distorts distances at `p` the least."""
    return min(SPECIALIZED_NORMS, key=lambda norm: abs(1 / norm - 1 / p))


def specialize_by_norm(function: Callable[..., Any]) -> Callable[..., Any]:
    """Inline `function(norm, ...)` once per specialized norm, so no loop branches on `norm`."""
    compiled_function = compile_inline(function)

    @compile_inline
    def dispatch_by_norm(norm: float, *args: Any) -> Any:
        if norm == 2:
            return compiled_function(2.0, *args)
        if norm == 1:
            return compiled_function(1.0, *args)
        if norm == 3:
            return compiled_function(3.0, *args)
        if norm == 4:
            return compiled_function(4.0, *args)
        if norm == 5:
            return compiled_function(5.0, *args)
        if norm == 1.5:
            return compiled_function(1.5, *args)
        return compiled_function(math.inf, *args)

    return dispatch_by_norm


@compile_inline
def accumulate_difference(power_sum: Any, difference: Any, norm: float) -> Any:
    """Return `power_sum + |difference| ** norm` (their maximum at ∞), for scalars or vectors."""
    if norm == 2:
        return power_sum + difference * difference
    magnitude = abs(difference)
    if norm == 1:
        return power_sum + magnitude
    if norm == math.inf:
        return max(power_sum, magnitude)
    square = difference * difference
    if norm == 3:
        return power_sum + square * magnitude
    if norm == 4:
        return power_sum + square * square
    if norm == 5:
        return power_sum + square * square * magnitude
    return power_sum + magnitude * math.sqrt(magnitude)


@compile_inline
def compute_root(power_sum: float, p: float) -> float:
    """Convert `power_sum` to a distance."""
    if p == 1 or p == math.inf:
        return power_sum
    if p == 2:
        return math.sqrt(power_sum)
    if p == 4:
        return math.sqrt(math.sqrt(power_sum))
    if p == 3:
        return _compute_odd_root(power_sum, 3)
    if p == 5:
        return _compute_odd_root(power_sum, 5)
    return math.pow(power_sum, 1 / p)


@compile_inline
def _compute_odd_root(value: float, degree: int) -> float:
    """Return `value ** (1 / degree)` for `degree` 3 or 5. Unlike `pow`, this vectorizes.

    Newton's method computes the inverse root. A float's bit pattern approximates its logarithm,
    which gives an initial estimate within 8%.
    """
    high_bits = np.int32(np.float64(value).view(np.int64) >> 32)
    estimate_bits = np.int32(_NEAR_ONE_HIGH_BITS * (1 + 1 / degree) - high_bits / degree)
    inverse_root = np.int64(np.int64(estimate_bits) << 32).view(np.float64)
    for _ in range(_NEWTON_ITERATIONS):
        square = inverse_root * inverse_root
        even_power = square if degree == 3 else square * square
        inverse_root += inverse_root * (1 - value * even_power * inverse_root) * (1 / degree)
    square = inverse_root * inverse_root
    root: float = value * (square if degree == 3 else square * square)
    return root if 0 < value < math.inf else value


@compile_inline
def compute_rescaled_distance(
    row: Floats, query: Floats, columns: Ints, hamming_distance: int, p: float
) -> float:
    """Return the distance over `columns` plus `hamming_distance` binary columns that differ.

    Differences are divided by the largest one, so the sum neither overflows nor underflows, for any
    `p` and any values.
    """
    max_difference = min(hamming_distance, 1.0)
    for column in columns:
        max_difference = max(max_difference, abs(row[column] - query[column]))
    if max_difference == 0 or max_difference == math.inf or p == math.inf:
        return max_difference
    power_sum = hamming_distance * math.pow(1 / max_difference, p) if hamming_distance else 0.0
    for column in columns:
        difference = abs(row[column] - query[column])
        if difference > 0:
            power_sum += math.pow(difference / max_difference, p)
    return max_difference * compute_root(power_sum, p)


def compute_distortion_factor(column_count: int, p: float, norm: float) -> float:
    """Return the maximum ratio of a true neighbor's filter distance to the k-th filter distance.

    The two norms differ by a factor of at most column_count ** |1/p - 1/norm|. Rounding adds a
    relative error per term of the sum, once for the k-th point and once for the neighbor.
    """
    norm_ratio = float(column_count ** abs(1 / norm - 1 / p))
    return norm_ratio * (1 + 2 * (column_count + 16) * _FLOAT32_EPSILON + 2 * TIE_TOLERANCE)


@compile_inline
def compute_rounding_error(query_l1_norm: float) -> float:
    """Return the absolute error that rounding coordinates to float32 can add to a distance.

    Each coordinate has a relative error of 2**-24, and |point| <= |query| + distance. The term
    that is proportional to the distance is part of `compute_distortion_factor`.
    """
    if query_l1_norm < MAX_FILTER_VALUE / 10:
        return 2 * _FLOAT32_EPSILON * query_l1_norm
    return math.inf


@compile_inline
def compute_filter_bound(
    kth_sum: float, norm: float, distortion_factor: float, rounding_error: float
) -> float:
    """Return an upper bound on the float32 power sum of every true neighbor.

    At least k points must have a float32 power sum of at most `kth_sum`.
    """
    kth_distance = compute_root(kth_sum + _UNDERFLOW_MARGIN, norm)
    max_distance = (kth_distance + rounding_error) * distortion_factor + rounding_error
    max_sum = accumulate_difference(0.0, max_distance, norm)
    bound: float = max_sum * (1 + _FLOAT32_EPSILON) + _UNDERFLOW_MARGIN
    return bound if bound < MAX_FILTER_VALUE / 10 else math.inf
