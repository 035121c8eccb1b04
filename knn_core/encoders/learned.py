"""The encoder of the learned distance. `knn_core.learning` fits its coordinates."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from knn_core.encoders.base import Encoder
from knn_core.encoders.levels import encode_levels
from knn_core.runtime.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class LearnedEncoder(Encoder):
    """A lookup by level, or a sum of piecewise linear functions, one for each component.

    `coordinates` has a row for each level and then one for other levels; or, for each component,
    a row for each knot and then one for a missing value.
    """

    tag = "learned"

    knots: list[list[float]]  # The knot values of each component.
    component_encoder: Encoder | None  # Maps a value to its components. None if `levels` is set.
    levels: list[str | None] | None
    coordinates: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    # Number of trailing coordinates whose sum over all features is the additive model's score.
    score_width: int = 0
    weight: float = 0.0  # Feature weight, relative to the largest feature weight.

    def __post_init__(self) -> None:
        object.__setattr__(self, "coordinates", np.array(self.coordinates, np.float64, order="C"))
        super().__post_init__()

    @property
    def width(self) -> int:
        return int(self.coordinates.shape[1])

    @property
    def basis_sizes(self) -> list[int]:
        """The number of rows of `coordinates` for each component."""
        if self.levels is not None:
            return [len(self.levels) + 1]
        return [len(knots) + 1 for knots in self.knots]

    def locate_values(self, column: pd.Series[Any]) -> Iterator[tuple[Ints, Ints, Floats]]:
        """For each component, yield every value's lower and upper row and interpolation weight."""
        if self.component_encoder is None:
            indices = encode_levels(column, self.levels or [])
            yield indices, indices, np.zeros(len(indices))
            return
        components = self.component_encoder.transform(column).T
        for values, knots in zip(components, self.knots, strict=True):
            knot_positions = np.interp(values, knots, range(len(knots)))
            positions = np.where(np.isnan(values), len(knots), knot_positions)
            fractions = positions - np.floor(positions)
            yield positions.astype(np.int64), np.ceil(positions).astype(np.int64), fractions

    def transform(self, column: pd.Series[Any]) -> Floats:
        encoded_values = np.zeros((len(column), self.width))
        lookup_tables = np.split(self.coordinates, np.cumsum(self.basis_sizes)[:-1])
        for lookup_table, (lower_rows, upper_rows, fraction) in zip(
            lookup_tables, self.locate_values(column), strict=True
        ):
            encoded_values += (
                lookup_table[lower_rows]
                + (lookup_table[upper_rows] - lookup_table[lower_rows]) * fraction[:, None]
            )
        return encoded_values

    def describe(self, name: str) -> list[str]:
        return [name] * (self.width - self.score_width)
