"""The design matrix of the learned distance and the adjustment model.

A numeric column has one piecewise-linear basis function per knot, and a categorical column has one
indicator per level. One more basis function covers missing values, or rare and unseen levels.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from knn_core.encoders.base import ColumnType
from knn_core.encoders.learned import LearnedEncoder
from knn_core.encoders.table_encoder import GROUP_INDEX_NAME
from knn_core.learning.initialization import initialize_encoder
from knn_core.learning.targets import TargetMatrix
from knn_core.limits import MAX_LEARNED_FEATURES, MAX_LEARNING_ROWS
from knn_core.runtime.arrays import Floats, Ints

_MAX_TOTAL_KNOTS = 2_000  # The cost of the additive model is cubic in the total over all columns.
_SCREENING_RIDGE_PENALTY = 10


class Component(NamedTuple):
    """One variable of the design. A cyclical date has two per period; any other column has one."""

    column_name: Any
    index_in_column: int
    basis: sparse.csr_array  # row x basis function


@dataclass(frozen=True, eq=False)
class Design:
    encoders: dict[Any, LearnedEncoder]  # One per column, including the unselected columns.
    selected_columns: list[Any]
    components: list[Component]  # The components of `selected_columns`, in the same order.

    @cached_property
    def matrix(self) -> sparse.csr_array:
        return sparse.hstack([component.basis for component in self.components], format="csr")

    @property
    def basis_sizes(self) -> list[int]:
        """The number of basis functions of each component."""
        return [component.basis.shape[1] for component in self.components]

    @property
    def column_indices(self) -> list[int]:
        """The index in `selected_columns` of each component's column."""
        return [self.selected_columns.index(component.column_name) for component in self.components]

    def get_knots(self, component: Component) -> list[float] | None:
        """Return the knots of `component`, or None if it is categorical."""
        encoder = self.encoders[component.column_name]
        return encoder.knots[component.index_in_column] if encoder.levels is None else None


def sample_rows(frame: pd.DataFrame, y: Any) -> tuple[pd.DataFrame, Any]:
    """Return a seeded sample of at most `MAX_LEARNING_ROWS` rows, in their original order."""
    row_indices = np.sort(np.random.default_rng(0).permutation(len(frame))[:MAX_LEARNING_ROWS])
    return frame.take(row_indices), np.asarray(y).ravel()[row_indices]


def get_group_ids(frame: pd.DataFrame) -> Ints:
    """Return each row's group ID. Without a `GROUP_INDEX_NAME` index, every row is a group."""
    if frame.index.name == GROUP_INDEX_NAME:
        return pd.factorize(frame.index)[0]
    return np.arange(len(frame))


def build_design(
    frame: pd.DataFrame, column_types: Mapping[Any, ColumnType], target_matrix: TargetMatrix
) -> Design:
    """Build the design of the `MAX_LEARNED_FEATURES` columns with the best univariate scores."""
    max_basis_size = _MAX_TOTAL_KNOTS // min(frame.shape[1], MAX_LEARNED_FEATURES)
    encoders: dict[Any, LearnedEncoder] = {
        name: initialize_encoder(frame[name], column_types[name], max_basis_size) for name in frame
    }
    selected_columns: list[Any] = list(encoders)
    if len(selected_columns) > MAX_LEARNED_FEATURES:
        selected_columns.sort(
            key=lambda name: -_compute_univariate_score(encoders[name], frame[name], target_matrix)
        )
        del selected_columns[MAX_LEARNED_FEATURES:]
    components = [
        Component(name, index_in_column, basis)
        for name in selected_columns
        for index_in_column, basis in enumerate(_build_bases(encoders[name], frame[name]))
    ]
    return Design(encoders, selected_columns, components)


def compute_effect_size(basis: sparse.csr_array, effects: Floats) -> float:
    """Return the norm of the standard deviations of a component's contribution to each score."""
    return float(np.linalg.norm((basis @ effects).std(axis=0)))


def _build_bases(encoder: LearnedEncoder, column: pd.Series[Any]) -> list[sparse.csr_array]:
    """Return the row x basis function interpolation weights of each component of `column`."""
    row_indices = np.tile(np.arange(len(column)), 2)
    bases = []
    for basis_size, (lower_indices, upper_indices, fractions) in zip(
        encoder.basis_sizes, encoder.locate_values(column), strict=True
    ):
        weights = np.concatenate([1 - fractions, fractions])
        basis_indices = np.concatenate([lower_indices, upper_indices])
        basis = sparse.csr_array(
            (weights, (row_indices, basis_indices)), shape=(len(column), basis_size)
        )
        basis.eliminate_zeros()
        bases.append(basis)
    return bases


def _compute_univariate_score(
    encoder: LearnedEncoder, column: Any, target_matrix: TargetMatrix
) -> float:
    """Approximate the sum of squares that the best component of `column` explains by itself."""
    explained_squares = []
    for basis in _build_bases(encoder, column):
        squared_sums = ((basis.T @ target_matrix) ** 2).sum(axis=1)
        penalized_counts = basis.sum(axis=0) + _SCREENING_RIDGE_PENALTY
        explained_squares.append(float((squared_sums / penalized_counts).sum()))
    return max(explained_squares)
