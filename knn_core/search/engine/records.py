"""The inputs and outputs of a search. A point is a distinct row."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from knn_core.runtime.arrays import Floats, Ints, Mask, concatenate_ranges


class PointTargets(NamedTuple):
    """The target statistics of each training point. Regression is treated as a single class."""

    counts: Floats  # The number of training rows per point.
    classes: Ints
    values: Floats  # The mean target (1 for classification), or the mean `Adjustment.residuals`.
    class_count: int
    # The mean squared deviation of the point's values from the global mean, used for intervals.
    squared_deviations: Floats

    def select_points(self, points: Ints | Mask) -> PointTargets:
        return PointTargets(
            counts=self.counts[points],
            classes=self.classes[points],
            values=self.values[points],
            class_count=self.class_count,
            squared_deviations=self.squared_deviations[points],
        )

    @property
    def additive_statistics(self) -> Floats:
        """3 x point: the row count, the sum of values and the sum of squared deviations."""
        return np.stack(
            [self.counts, self.counts * self.values, self.counts * self.squared_deviations]
        )


class Neighbors(NamedTuple):
    """The neighbor lists of a block of queries, in CSR layout. Identical queries use one list."""

    rows: Ints  # The indices of the query rows in this block.
    list_indices: Ints  # The neighbor list index of each element of `rows`.
    offsets: Ints  # List i consists of the entries [offsets[i], offsets[i + 1]).
    points: Ints  # Per entry: the training point.
    distances: Floats  # Per entry: the distance from the query to the point.

    def get_entry_indices(self) -> tuple[Ints, Ints]:
        """Return the query row and the entry index of every (query row, neighbor) pair."""
        list_sizes = np.diff(self.offsets)[self.list_indices]
        entries = concatenate_ranges(self.offsets[self.list_indices], list_sizes)
        return np.repeat(self.rows, list_sizes), entries

    def truncate_lists(self, max_list_size: int) -> Neighbors:
        list_sizes = np.diff(self.offsets).clip(max=max_list_size)
        entries = concatenate_ranges(self.offsets[:-1], list_sizes)
        return self._replace(
            offsets=np.append(0, list_sizes.cumsum()),
            points=self.points[entries],
            distances=self.distances[entries],
        )

    def expand_by_row(self) -> tuple[Ints, Ints, Floats]:
        """Return the query row, the point and the distance of every (query row, neighbor) pair."""
        rows, entries = self.get_entry_indices()
        return rows, self.points[entries], self.distances[entries]


@dataclass(frozen=True)
class Queries:
    """Distinct query rows in leaf order, so that consecutive queries scan the same leaves."""

    points: Floats
    rows: Ints  # The indices of the original rows, grouped by point.
    point_indices: Ints  # The point index of each element of `rows`.
    expected_values: Floats | None = None  # The `Adjustment` columns of each original row.
    # Maps k to the previous search's p and each point's k-th distance, which is an upper bound on
    # the k-th distance at any larger p. None if the queries are searched only once.
    distance_bounds: dict[int, tuple[float, Floats]] | None = None

    def get_chunk(self, chunk_index: int, chunk_count: int) -> Queries:
        start = len(self.points) * chunk_index // chunk_count
        stop = len(self.points) * (chunk_index + 1) // chunk_count
        row_start, row_stop = np.searchsorted(self.point_indices, (start, stop))
        return Queries(
            points=self.points[start:stop],
            rows=self.rows[row_start:row_stop],
            point_indices=self.point_indices[row_start:row_stop] - start,
        )

    def select_points(self, point_mask: Mask) -> Queries:
        row_mask = point_mask[self.point_indices]
        point_indices = (point_mask.cumsum() - 1)[self.point_indices[row_mask]]
        return Queries(self.points[point_mask], self.rows[row_mask], point_indices)
