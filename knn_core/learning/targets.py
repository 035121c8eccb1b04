"""The target as a centered matrix, in a sparse form for classification with many classes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from knn_core.runtime.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class CenteredOneHot:
    """The row x class matrix `one_hot - class_frequencies`, without its dense memory cost."""

    one_hot: sparse.csr_array
    class_frequencies: Floats

    @classmethod
    def from_class_indices(cls, class_indices: Ints) -> Self:
        row_count = len(class_indices)
        one_hot = sparse.csr_array((np.ones(row_count), (np.arange(row_count), class_indices)))
        return cls(one_hot, np.bincount(class_indices) / row_count)

    @property
    def shape(self) -> tuple[int, int]:
        return self.one_hot.shape[0], len(self.class_frequencies)

    def __matmul__(self, right: Floats) -> Floats:
        return np.asarray(self.one_hot @ right - self.class_frequencies @ right)

    def __rmatmul__(self, left: Any) -> Floats:
        product = (left @ self.one_hot).toarray()
        return np.asarray(product - np.outer(left.sum(axis=1), self.class_frequencies))


type TargetMatrix = Floats | CenteredOneHot


def compute_sum_of_squares(target_matrix: TargetMatrix) -> float:
    if isinstance(target_matrix, CenteredOneHot):
        frequencies = target_matrix.class_frequencies
        return float(target_matrix.shape[0] * (1 - frequencies @ frequencies))
    return float((target_matrix**2).sum())
