"""Near duplicates: rows that differ only in a few columns, or only by rounding or jitter."""

import math

import numpy as np
import pandas as pd
from pandas.util import hash_array

from knn_core.dataset.roles import is_location_name
from knn_core.runtime.arrays import Floats, Ints
from knn_core.validation.grouping.groups import (
    find_connected_components,
    find_equal_pairs,
    get_group_sizes,
    group_equal_rows,
)
from knn_core.validation.grouping.sample import RowSample

_MAX_COLUMNS = 8
_MAX_IGNORED_COLUMN_CANDIDATES = 50
_MIN_CONTINUOUS_CODE = 20  # A numeric column with more distinct values counts as continuous.
_MIN_PAIRED_FRACTION = 0.1
_MAX_UNRELATED_CORRELATION = 0.8
_MAX_TARGET_MISMATCH_RATIO = 0.15  # Maximum ratio to the target mismatch rate of random pairs.

_ANCHOR_COUNT = 2
_ROWS_PER_ANCHOR = 600
_MAX_LINKED_NEIGHBORS = 8
_CANDIDATE_RADII = 0.4 / 2.0 ** np.arange(0, 24, 0.5)  # In standard deviations, descending.
_RADIUS_MARGIN = 1.4
_LEVEL_SPACING = 10  # The distance between two discrete values, far above any candidate radius.
_NORMAL_90_PERCENT_RANGE = 3.3  # From the 5th to the 95th percentile, in standard deviations.
_MAX_COORDINATE = 1e9


def group_near_duplicates(sample: RowSample, target: str) -> Ints | None:
    """Return group ids for the whole table, or None if `sample` shows no near duplicates.

    Detection runs on the sample, so the whole table is scanned only if it has near duplicates.
    """
    key_columns = _find_quasi_identifiers(sample) or _find_all_but_one_columns(sample, target)
    if not key_columns:
        return _group_by_distance(sample)
    key_frame = sample.full_frame[key_columns]
    groups = group_equal_rows(key_frame)
    is_mostly_missing = key_frame.isna().mean(axis=1).to_numpy() >= 0.5
    # A key that a large fraction of the table shares is a category, not a duplicated row.
    is_category = get_group_sizes(groups) > max(10, len(groups) / 20)
    singleton_groups = len(groups) + np.arange(len(groups))
    return np.where(is_mostly_missing | is_category, singleton_groups, groups)


def _find_quasi_identifiers(sample: RowSample) -> list[str]:
    """Return columns whose values repeat together, as one person's age and income do, or []."""
    numeric_columns = [
        name for name in sample.content_columns if sample.frame[name].dtype.kind in "if"
    ]
    for name in _sort_by_cardinality(sample, numeric_columns)[:_MAX_COLUMNS]:
        codes = sample.codes[name]
        pairs = find_equal_pairs(codes)
        if codes.max() < _MIN_CONTINUOUS_CODE:
            continue
        if not sample.has_enough_pairs(len(pairs[0]), _MIN_PAIRED_FRACTION):
            continue
        stable_columns = sample.find_stable_columns(name, pairs)
        # A function of column `name` necessarily repeats with it, so it is no evidence.
        unrelated_columns = [
            column
            for column in stable_columns
            if not sample.is_quantitative(column)
            or abs(np.corrcoef(codes, sample.codes[column])[0, 1]) < _MAX_UNRELATED_CORRELATION
        ]
        describes_location = any(
            is_location_name(column) and sample.codes[column].max() > codes.max() / 2
            for column in (name, *stable_columns)
        )
        if len(unrelated_columns) >= 2 and not describes_location:
            return [name, *(column for column, is_exact in stable_columns.items() if is_exact)]
    return []


def _find_all_but_one_columns(sample: RowSample, target: str) -> list[str]:
    """Return all content columns but one, if many row pairs differ only in that one; or [].

    The pairs must be over 3 times as frequent as by chance, and nearly always agree in `target`.
    """
    columns = sample.content_columns
    if len(columns) < 3:
        return []
    # The offset gives equal codes different hashes in different columns.
    cell_hashes = {
        name: hash_array(codes + column_index * (len(codes) + 1))
        for column_index, (name, codes) in enumerate(sample.codes.items())
    }
    row_hashes = sum(cell_hashes.values())
    match_probabilities = {
        name: _compute_match_probability(codes) for name, codes in sample.codes.items()
    }
    target_codes = pd.factorize(sample.frame[target])[0]
    expected_equal_pairs = len(target_codes) ** 2 / 2 * math.prod(match_probabilities.values())
    max_mismatch_rate = _MAX_TARGET_MISMATCH_RATIO * (1 - _compute_match_probability(target_codes))

    max_pair_count = 0
    ignored_column = None
    candidate_columns = sorted(columns, key=match_probabilities.__getitem__, reverse=True)
    for name in candidate_columns[:_MAX_IGNORED_COLUMN_CANDIDATES]:
        first_rows, second_rows = find_equal_pairs((row_hashes - cell_hashes[name]) >> np.uint64(1))
        is_different = cell_hashes[name][first_rows] != cell_hashes[name][second_rows]
        first_rows = first_rows[is_different]
        second_rows = second_rows[is_different]
        expected_pair_count = expected_equal_pairs / (match_probabilities[name] or 1)
        if (
            len(first_rows) > max(max_pair_count, 3 * expected_pair_count)
            and sample.has_enough_pairs(len(first_rows), _MIN_PAIRED_FRACTION)
            and np.mean(target_codes[first_rows] != target_codes[second_rows]) < max_mismatch_rate
        ):
            max_pair_count = len(first_rows)
            ignored_column = name
    if ignored_column is None:
        return []
    return [name for name in columns if name != ignored_column]


def _compute_match_probability(codes: Ints) -> float:
    """Return the probability that two random rows have the same code."""
    return float(((np.bincount(codes + 1) / len(codes)) ** 2).sum())


def _sort_by_cardinality(sample: RowSample, columns: list[str]) -> list[str]:
    """Return `columns` by descending number of distinct values."""
    return sorted(columns, key=lambda name: -sample.codes[name].max())


def _group_by_distance(sample: RowSample) -> Ints | None:
    """Return group ids shared by rows that differ only by rounding or jitter, or None."""
    columns = _sort_by_cardinality(sample, sample.content_columns)
    continuous_columns = [
        name
        for name in columns
        if sample.frame[name].dtype.kind in "if"
        and sample.codes[name].max() >= _MIN_CONTINUOUS_CODE
    ]
    if not continuous_columns:
        return None
    if len(continuous_columns) >= 3:
        columns = continuous_columns
    coordinates = [
        _compute_coordinate(sample, name, is_continuous=name in continuous_columns)
        for name in sorted(columns[:_MAX_COLUMNS])
    ]
    anchor_count = 1 if len(sample.full_frame) <= _ROWS_PER_ANCHOR else _ANCHOR_COUNT
    radius = _estimate_duplicate_radius(coordinates, sample.rows[:anchor_count])
    if radius is None:
        return None
    from scipy.spatial import cKDTree  # Slow to import, and most tables do not need it.

    points, point_indices = np.unique(np.column_stack(coordinates), axis=0, return_inverse=True)
    _, neighbors = cKDTree(points).query(
        points, _MAX_LINKED_NEIGHBORS, distance_upper_bound=radius, workers=-1
    )
    sources, ranks = np.nonzero(neighbors < len(points))
    return find_connected_components(sources, neighbors[sources, ranks], len(points))[point_indices]


def _estimate_duplicate_radius(coordinates: list[Floats], anchor_rows: Ints) -> float | None:
    """Return the distance below which rows are near duplicates, or None if there is none.

    In any continuous distribution, doubling a small radius at least doubles the number of pairs
    within it. If the count reaches a plateau instead, those pairs are near duplicates.
    """
    query_count = 0
    distance_arrays = []
    for anchor_row in anchor_rows:
        anchor_query_count, anchor_distances = _sample_short_distances(coordinates, anchor_row)
        query_count += anchor_query_count
        distance_arrays.append(anchor_distances)
    distances = np.sort(np.concatenate(distance_arrays))
    pair_counts = np.searchsorted(distances, _CANDIDATE_RADII) / 2
    doubled_radius_counts = np.searchsorted(distances, 2 * _CANDIDATE_RADII) / 2

    is_plateau = pair_counts > 0.85 * doubled_radius_counts
    is_significant = pair_counts - doubled_radius_counts / 2 > 2 * doubled_radius_counts**0.5
    has_plausible_count = (pair_counts > 0.04 * query_count) & (pair_counts < 6 * query_count)
    is_candidate = is_plateau & is_significant & has_plausible_count
    if not is_candidate.any():
        return None
    flatness = pair_counts / doubled_radius_counts.clip(1)
    coverage = pair_counts / pair_counts[is_candidate].max()
    best_index = np.argmax(np.where(is_candidate, flatness + coverage, 0))
    return float(_RADIUS_MARGIN * _CANDIDATE_RADII[best_index])


def _compute_coordinate(sample: RowSample, name: str, is_continuous: bool) -> Floats:
    """Return column `name` of the whole table, in robust standard deviations if continuous.

    Different discrete values are `_LEVEL_SPACING` apart. Missing values are far from all others.
    """
    column = sample.full_frame[name]
    if not is_continuous:
        return np.asarray(pd.factorize(column, sort=True)[0] * _LEVEL_SPACING, np.float64)
    sampled_values = sample.frame[name]
    low, median, high = np.nanquantile(sampled_values.to_numpy(np.float64), [0.05, 0.5, 0.95])
    with np.errstate(over="ignore"):
        scale = (high - low) / _NORMAL_90_PERCENT_RANGE or np.nanstd(sampled_values) or 1
        z_scores = (column.to_numpy(np.float64) - median) / scale
    z_scores = z_scores.clip(-_MAX_COORDINATE, _MAX_COORDINATE)
    return np.asarray(np.nan_to_num(z_scores, nan=-2 * _MAX_COORDINATE, copy=False))


def _sample_short_distances(coordinates: list[Floats], anchor_row: int) -> tuple[int, Floats]:
    """Return the query count and the distances in (0, 1) among the points nearest `anchor_row`.

    Unless those points cover the table, only the inner half are queries, because the neighbours of
    the outer half may lie outside the selection.
    """
    row_count = len(coordinates[0])
    anchor_distances = np.asarray(sum((axis - axis[anchor_row]) ** 2 for axis in coordinates))
    nearest_count = min(_ROWS_PER_ANCHOR, row_count)
    rows = np.argpartition(anchor_distances, nearest_count - 1)[:nearest_count]
    # With the distance as the first column, `np.unique` also sorts the points by it.
    keyed_points = np.column_stack([anchor_distances[rows], *(axis[rows] for axis in coordinates)])
    points = np.unique(keyed_points, axis=0)[:, 1:]
    queries = points if nearest_count == row_count else points[: len(points) // 2 + 1]
    squared_distances = np.zeros((len(queries), len(points)))
    for query_axis, point_axis in zip(queries.T, points.T, strict=True):
        squared_distances += (query_axis[:, None] - point_axis) ** 2
    is_short = (squared_distances > 0) & (squared_distances < 1)
    return len(queries), np.sqrt(squared_distances[is_short])
