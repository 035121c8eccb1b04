"""Adjustment of each neighbor's vote for the difference between the neighbor and the query.

For regression, the neighbor's target is shifted by the difference between the two rows' expected
values. For classification, its vote is weighted by the ratio of their probabilities for its class.
Both factor into a neighbor term and a query term, so votes can still be computed as running sums.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from knn_core.runtime.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Adjustment:
    """The neighbor terms of the adjustment. The query terms are the last columns of each row.

    These columns hold the expected value and its scale for regression, and the probability of each
    of `present_classes` for classification.
    """

    present_classes: Ints | None  # The classes in the training rows. None for regression.
    # Per training row: (target - expected value) / scale, or 1 / probability of its class.
    residuals: Floats

    @classmethod
    def from_training_rows(cls, rows: Floats, targets: Any, class_count: int) -> Adjustment:
        if not class_count:
            return cls(present_classes=None, residuals=(targets - rows[:, -2]) / rows[:, -1])
        present_classes, class_indices = np.unique(targets, return_inverse=True)
        probabilities = rows[np.arange(len(rows)), class_indices - len(present_classes)]
        return cls(present_classes, residuals=1 / probabilities)

    @property
    def column_count(self) -> int:
        return 2 if self.present_classes is None else len(self.present_classes)

    def adjust_votes(self, votes: Floats, rows: Floats) -> Floats:
        """Convert `votes` on the residuals (row x k x class) to values or probabilities."""
        query_terms = rows[:, None, -self.column_count :]
        if self.present_classes is None:
            return query_terms[:, :, :1] + query_terms[:, :, 1:] * votes
        scores = np.zeros_like(votes)
        scores[:, :, self.present_classes] = votes[:, :, self.present_classes] * query_terms
        return np.asarray((scores / scores.sum(axis=2, keepdims=True)).round(12))

    def compute_weight_factors(
        self, neighbor_rows: Ints, neighbor_classes: Ints, queries: Floats, query_indices: Ints
    ) -> Floats:
        """Return the weight multiplier of each (neighbor, query) pair. It is 1 for regression."""
        if self.present_classes is None:
            return np.ones(len(neighbor_rows))
        columns = np.searchsorted(self.present_classes, neighbor_classes) - self.column_count
        return np.asarray(self.residuals[neighbor_rows] * queries[query_indices, columns])
