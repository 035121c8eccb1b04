"""The interface of a column type and its encoder."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from knn_core.recipe.model_config import Scaling
from knn_core.recipe.reading import CellType
from knn_core.runtime.arrays import Floats
from knn_core.runtime.fingerprint import Fingerprinted


@dataclass(frozen=True, eq=False)
class FitContext:
    scaling: str = Scaling.NONE
    y: Any = None  # The target of each row, or None if there is no target.
    is_classification: bool = False


@dataclass(frozen=True, eq=False)
class Encoder(Fingerprinted, ABC):
    """A fitted mapping from one column to coordinates. Its fields are JSON values or arrays."""

    tag: ClassVar[str]  # Identifies the class in projects and pickles.

    @property
    @abstractmethod
    def width(self) -> int:
        """The number of coordinates."""

    @abstractmethod
    def transform(self, column: pd.Series[Any]) -> Floats:
        """Return a row x `width` array."""

    def describe(self, name: str) -> list[str]:
        """Return a name for each coordinate of the column `name`. Names may repeat."""
        return [name] * self.width

    def to_dict(self) -> dict[str, Any]:
        state: dict[str, Any] = {"type": self.tag}
        for name in self.__dataclass_fields__.keys() - {"tag"}:
            value = getattr(self, name)
            if isinstance(value, Encoder):
                value = value.to_dict()
            state[name] = value.tolist() if isinstance(value, np.ndarray) else value
        return dict(sorted(state.items()))


@dataclass(frozen=True, eq=False)
class ColumnEncoder(Encoder):
    """An encoder that is fitted independently of the other features."""

    @classmethod
    @abstractmethod
    def fit(cls, column: pd.Series[Any], context: FitContext) -> Self: ...

    @classmethod
    def fit_components(cls, column: pd.Series[Any]) -> Self:
        """Return the component encoder for `LearnedEncoder`. A NaN output is a missing value."""
        return cls.fit(column, FitContext())


@dataclass(frozen=True)
class ColumnType:
    name: str  # The value that selects this type in the `kinds` option.
    cell_type: CellType  # How the readers parse its cells.
    encoder_class: type[ColumnEncoder]
    can_extrapolate: bool = False  # Whether a value can lie outside the training range.
    is_ordered: bool = False  # Whether its levels must have a declared order.

    @property
    def is_categorical(self) -> bool:
        """Whether its values are levels without an order."""
        return self.cell_type in (CellType.CATEGORY, CellType.TEXT) and not self.is_ordered
