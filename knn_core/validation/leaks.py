"""Target leakage: columns that may be known only after the target. Uses training rows only."""

from collections.abc import Callable, Iterator
from itertools import combinations, permutations
from typing import Any

import numpy as np
import pandas as pd

from knn_core.runtime.arrays import Floats, Ints, Mask
from knn_core.runtime.diagnostics import Diagnostic, create_diagnostic
from knn_core.runtime.names import split_words

_MIN_ROWS = 20
_MAX_ROWS = 2_000

# The largest fraction of the target's variation that a leak leaves unexplained.
_MAX_UNEXPLAINED_BY_COLUMN = 0.01
_MAX_UNEXPLAINED_BY_PAIR = 0.001
_MAX_UNEXPLAINED_FOR_CLASSES = 0.03

_MIN_CONTINUOUS_CODE = 20  # A numeric column with more distinct values counts as continuous.
_MIN_EXPECTED_CLASS_CHANGES = 10

_MIN_PRESENT_COUNT = 8
_MIN_OUTCOME_PURITY = 0.99
_MAX_OUTCOME_BASE_RATE = 0.95
_MAX_OUTCOME_P_VALUE = 1e-7

_MIN_ROWS_PER_BIN = 10
_ROWS_PER_EXTRA_BOUNDARY = 200  # Tolerance for a few rows in the wrong bin.
_MAX_BIN_FRACTION = 0.75
_BOUNDARY_WINDOW_RADIUS = 5
_MAX_BOUNDARY_STEP_RATIO = 8
_MIN_CONTIGUOUS_FRACTION = 0.8

_MIN_TARGET_CODE_FOR_PAIRS = 10  # Pairs are tested only above this target cardinality.
_PAIR_SCREENING_ROWS = 300
_MAX_PAIRED_COLUMNS = 30
_MIN_PAIR_SQUARED_CORRELATION = 0.98
_MAX_PAIRS_PER_OPERATION = 5
_PAIR_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "sum": np.add,
    "difference": np.subtract,
    "product": np.multiply,
    "ratio": np.divide,
}
_DERIVED_NAME_WORDS = {"per", "ratio", "rate", "pct", "percent", "share", "unit"}


def find_leaks(
    frame: pd.DataFrame, target: pd.Series[Any], is_classification: bool, duplicate_groups: Ints
) -> list[Diagnostic]:
    """Return a diagnostic for each suspected column of `frame`, whose rows must be shuffled.

    Only the first row of each duplicate group is used.
    """
    is_duplicate = pd.Series(duplicate_groups[: 2 * _MAX_ROWS]).duplicated()
    rows = np.flatnonzero(~is_duplicate)[:_MAX_ROWS]
    frame = frame.take(rows)
    target = target.take(rows)
    target_name = str(target.name)
    target_codes = pd.factorize(target, sort=True)[0]
    if len(rows) < _MIN_ROWS or not target_codes.any():
        return []

    leaks = {}
    for name in sorted(frame.columns):
        column = frame[name]
        if _is_present_for_one_outcome(column.notna().to_numpy(), target_codes, is_classification):
            leaks[name] = create_diagnostic("filled for one outcome", name, target=target_name)
        elif column.dtype.kind != "M" and _is_target_determined(
            column, target, target_codes, is_classification
        ):
            leaks[name] = create_diagnostic("determines the target", name, target=target_name)

    if target.dtype.kind in "if" and target_codes.max() >= _MIN_TARGET_CODE_FOR_PAIRS:
        numeric_frame = frame.drop(columns=list(leaks)).select_dtypes("number")
        for operation, pair in _find_determining_pairs(numeric_frame, target.to_numpy(np.float64)):
            for name in _select_suspected_columns(pair, target_name):
                if name not in leaks:
                    leaks[name] = create_diagnostic(
                        "pair determines the target",
                        name,
                        form=operation,
                        pair=pair,
                        target=target_name,
                    )
    return list(leaks.values())


def _select_suspected_columns(pair: list[str], target_name: str) -> list[str]:
    """Return the one column of `pair` whose name marks it as derived, or else both columns."""
    derived_words = _DERIVED_NAME_WORDS.union(split_words(target_name))
    derived_columns = [name for name in pair if derived_words.intersection(split_words(name))]
    return derived_columns if len(derived_columns) == 1 else pair


def _is_present_for_one_outcome(
    is_present: Mask, target_codes: Ints, is_classification: bool
) -> bool:
    """Return whether nearly all rows in `is_present` have one outcome, beyond chance.

    A regression target has two outcomes: its mode, such as a claim of 0, and any other value.
    """
    if is_present.sum() < _MIN_PRESENT_COUNT:
        return False
    if is_classification:
        outcomes = target_codes
    else:
        outcomes = (target_codes != np.bincount(target_codes).argmax()).astype(np.int64)
    outcome_counts = np.bincount(outcomes[is_present])
    base_rate = np.mean(outcomes == outcome_counts.argmax())
    return bool(
        outcome_counts.max() >= _MIN_OUTCOME_PURITY * is_present.sum()
        and base_rate < _MAX_OUTCOME_BASE_RATE
        and base_rate ** outcome_counts.max() < _MAX_OUTCOME_P_VALUE
    )


def _is_target_determined(
    column: pd.Series[Any], target: pd.Series[Any], target_codes: Ints, is_classification: bool
) -> bool:
    """Return whether rows that are adjacent when sorted by `column` have similar targets."""
    codes = pd.factorize(column, sort=True)[0]
    is_numeric = column.dtype.kind in "if"
    max_target_code = int(target_codes.max())
    is_discrete = not is_numeric or codes.max() < min(_MIN_CONTINUOUS_CODE, max_target_code)
    if is_discrete and not is_classification:
        return _is_binned_target(codes, target.to_numpy(np.float64))

    order = np.argsort(codes, kind="stable")
    # Compare adjacent rows only if their numbers are present, or their categories are equal.
    is_compared = codes[order][:-1] >= 0 if is_numeric else np.diff(codes[order]) == 0
    if is_compared.sum() <= len(order) / 4:
        return False
    if not is_classification:
        unexplained_fraction = _compute_unexplained_fraction(order, target_codes, is_compared)
        return unexplained_fraction <= _MAX_UNEXPLAINED_BY_COLUMN

    change_count = int(np.count_nonzero(np.diff(target_codes[order])[is_compared]))
    if is_numeric:
        # Even a number that separates the classes perfectly changes class at each boundary.
        change_count -= min(max_target_code, 2)
    gini_impurity = 1 - ((np.bincount(target_codes) / len(target_codes)) ** 2).sum()
    expected_change_count = gini_impurity * is_compared.sum()
    return bool(
        expected_change_count >= _MIN_EXPECTED_CLASS_CHANGES
        and change_count <= _MAX_UNEXPLAINED_FOR_CLASSES * expected_change_count
    )


def _compute_unexplained_fraction(
    order: Ints, target_codes: Ints, is_compared: Mask | bool = True
) -> float:
    """Estimate the unexplained fraction of variance from the rows that are adjacent in `order`.

    It uses the target's ranks, so a heavy tail causes neither false negatives nor false positives.
    """
    value_counts = np.bincount(target_codes)
    ranks = (value_counts.cumsum() - value_counts / 2)[target_codes]
    mean_squared_difference = np.mean(np.diff(ranks[order]) ** 2, where=is_compared)
    return float(mean_squared_difference / (2 * ranks.var() or 1))


def _is_binned_target(codes: Ints, target_values: Floats) -> bool:
    """Return whether the levels in `codes` are contiguous bins of the target.

    A legitimate predictor, such as a car's model for its price, has overlapping or distant ranges.
    """
    row_count = len(codes)
    level_count = len(np.unique(codes))
    order = np.lexsort((codes, target_values))
    boundaries = np.flatnonzero(np.diff(codes[order]))
    if level_count < 2 or level_count > row_count / _MIN_ROWS_PER_BIN:
        return False
    if len(boundaries) > level_count - 1 + row_count // _ROWS_PER_EXTRA_BOUNDARY:
        return False
    # A column with one dominant level has too little information to determine the target.
    if np.bincount(codes + 1).max() > _MAX_BIN_FRACTION * row_count:
        return False

    # Between contiguous bins, the target's step is similar to the steps around it.
    steps = np.diff(target_values[order])
    contiguous_count = 0
    for boundary in boundaries:
        start = max(0, boundary - _BOUNDARY_WINDOW_RADIUS)
        window = steps[start : boundary + _BOUNDARY_WINDOW_RADIUS + 1]
        positive_steps = window[window > 0]
        if len(positive_steps) > 2 and (
            steps[boundary] <= _MAX_BOUNDARY_STEP_RATIO * np.median(positive_steps)
        ):
            contiguous_count += 1
    return contiguous_count > _MIN_CONTIGUOUS_FRACTION * len(boundaries)


def _find_determining_pairs(
    numeric_frame: pd.DataFrame, target_values: Floats
) -> Iterator[tuple[str, list[str]]]:
    """Yield each operation and pair of columns whose result determines the target.

    Pairs are filtered by correlation on `_PAIR_SCREENING_ROWS` rows, then verified on all rows.
    """
    names = sorted(numeric_frame.columns)
    matrix = numeric_frame[names].to_numpy(np.float64)
    sample_matrix = matrix[:_PAIR_SCREENING_ROWS]
    sample_target = target_values[:_PAIR_SCREENING_ROWS]
    with np.errstate(all="ignore"):
        column_scores = _compute_squared_correlations(sample_matrix, sample_target)
        column_indices = np.sort(np.argsort(-column_scores, kind="stable")[:_MAX_PAIRED_COLUMNS])
        for operation, combine_columns in _PAIR_OPERATIONS.items():
            generate_pairs = permutations if operation == "ratio" else combinations
            pairs = np.array(list(generate_pairs(column_indices, 2)), np.int64).reshape(-1, 2)
            combined_matrix = combine_columns(
                sample_matrix[:, pairs[:, 0]], sample_matrix[:, pairs[:, 1]]
            )
            pair_scores = _compute_squared_correlations(combined_matrix, sample_target)
            candidates = pairs[pair_scores > _MIN_PAIR_SQUARED_CORRELATION]
            for first_index, second_index in candidates[:_MAX_PAIRS_PER_OPERATION]:
                combined_values = combine_columns(matrix[:, first_index], matrix[:, second_index])
                if _is_target_determined_by_pair(combined_values, target_values):
                    yield operation, [names[first_index], names[second_index]]


def _is_target_determined_by_pair(combined_values: Floats, target_values: Floats) -> bool:
    is_finite = np.isfinite(combined_values)
    if is_finite.mean() <= 0.5:
        return False
    target_codes = np.unique(target_values[is_finite], return_inverse=True)[1]
    order = np.argsort(combined_values[is_finite], kind="stable")
    # Even in a perfect order, adjacent ranks differ by 1, which leaves 6 / n² unexplained.
    max_unexplained = _MAX_UNEXPLAINED_BY_PAIR + 6 / len(target_codes) ** 2
    return _compute_unexplained_fraction(order, target_codes) <= max_unexplained


def _compute_squared_correlations(matrix: Floats, target_values: Floats) -> Floats:
    """Return each column's squared Pearson correlation with the target, over its finite rows."""
    is_finite = np.isfinite(matrix)
    centered_matrix = _center_columns(matrix, is_finite)
    centered_target = _center_columns(target_values[:, None], is_finite)
    squared_correlations = (
        (centered_matrix * centered_target).sum(axis=0) ** 2
        / (centered_matrix**2).sum(axis=0)
        / (centered_target**2).sum(axis=0)
    )
    return np.asarray(np.nan_to_num(squared_correlations))


def _center_columns(matrix: Floats, mask: Mask) -> Floats:
    """Subtract each column's mean over `mask`, and set the cells outside `mask` to 0."""
    masked_matrix = np.where(mask, matrix, 0)
    return np.asarray((masked_matrix - masked_matrix.sum(axis=0) / mask.sum(axis=0)) * mask)
