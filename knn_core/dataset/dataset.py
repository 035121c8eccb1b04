"""Immutable, fingerprinted columns: the data argument of every memoized model computation."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd

from knn_core.dataset.schema import ColumnSchema, Schema
from knn_core.runtime.cache import CacheNamespace
from knn_core.runtime.fingerprint import Fingerprinted


@dataclass(frozen=True, eq=False)
class Column(Fingerprinted):
    schema: ColumnSchema
    values: pd.Series[Any]


@dataclass(frozen=True, eq=False)
class Dataset(Fingerprinted):
    columns: dict[str, Column]
    namespace: CacheNamespace

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.columns)

    @cached_property
    def schema(self) -> Schema:
        return Schema({name: column.schema for name, column in self.columns.items()})

    @cached_property
    def frame(self) -> pd.DataFrame:
        values = {name: column.values for name, column in self.columns.items()}
        return pd.DataFrame(values, copy=False)

    def __getitem__(self, name: str) -> pd.Series[Any]:
        return self.columns[name].values

    def select(self, names: Iterable[str]) -> Self:
        """Return a dataset with no reference to the other columns. No values are copied."""
        return replace(self, columns={name: self.columns[name] for name in names})
