"""A parsed file: its values, its schema, and a record of how it was read and transformed."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd

from knn_core.dataset.dataset import Column, Dataset
from knn_core.dataset.schema import Schema
from knn_core.readers.cell_grid import DroppedRow
from knn_core.recipe.reading import ReadOptions
from knn_core.runtime.arrays import Mask
from knn_core.runtime.cache import CacheNamespace
from knn_core.runtime.diagnostics import Diagnostic
from knn_core.runtime.display import format_text
from knn_core.runtime.fingerprint import Fingerprinted


@dataclass(frozen=True, eq=False)
class Table(Fingerprinted):
    name: str
    frame: pd.DataFrame
    schema: Schema
    original_frame: pd.DataFrame  # Values before column overrides. The only input of splits.
    non_feature_columns: tuple[
        str, ...
    ]  # Columns of `original_frame` that are excluded by default.
    read_diagnostics: tuple[Diagnostic, ...]
    options: ReadOptions  # The requested options, without detected values.
    detected_options: ReadOptions  # Includes the detected encoding, separator, sheet and header.
    sheets: tuple[str, ...] = ()
    dropped_rows: tuple[DroppedRow, ...] = ()
    where: str | None = None  # The filter's formula.
    filter_mask: Mask | None = None  # The rows that pass the filter. Row indices are unchanged.
    transform_diagnostics: tuple[Diagnostic, ...] = ()
    base_table: Table | None = None  # The table before added columns and the filter.
    namespace: CacheNamespace = field(default_factory=CacheNamespace)

    @property
    def notes(self) -> tuple[str, ...]:
        """`read_diagnostics` as sentences."""
        return tuple(map(format_text, self.read_diagnostics))

    @property
    def untransformed(self) -> Table:
        return self.base_table or self

    @cached_property
    def dataset(self) -> Dataset:
        columns = {name: Column(schema, self.frame[name]) for name, schema in self.schema.items()}
        return Dataset(columns, self.namespace)

    def get_filtered_column(self, name: str) -> pd.Series[Any]:
        """Return a column in which the rows that fail the filter are missing."""
        column = self.frame[name]
        return column if self.filter_mask is None else column.where(self.filter_mask)

    def create_snapshot(self) -> Table:
        """Return a copy with a new cache namespace, which later edits to `frame` do not affect."""
        namespace = CacheNamespace()
        return replace(
            self,
            frame=self.frame.copy(deep=False),
            original_frame=self.original_frame.copy(deep=False),
            base_table=self.base_table and replace(self.base_table, namespace=namespace),
            namespace=namespace,
        )

    def select(self, names: Collection[str]) -> Table:
        """Return a table without the values, names or diagnostics of the other columns."""
        selected_names = [name for name in self.schema if name in names]

        def is_relevant(diagnostic: Diagnostic) -> bool:
            if diagnostic.column:
                return diagnostic.column in names
            return not diagnostic.examples and "names" not in diagnostic.details

        return replace(
            self,
            frame=self.frame[selected_names],
            schema=Schema({name: self.schema[name] for name in selected_names}),
            original_frame=self.original_frame[selected_names],
            non_feature_columns=tuple(name for name in self.non_feature_columns if name in names),
            read_diagnostics=tuple(filter(is_relevant, self.read_diagnostics)),
            dropped_rows=(),
            base_table=None,
            options=self.options.select_columns(selected_names),
            detected_options=self.detected_options.select_columns(selected_names),
        )


def select_rows(frame: pd.DataFrame, mask: Mask) -> pd.DataFrame:
    """Return the renumbered rows of `mask`, without the categories that only other rows have."""
    frame = frame[mask].reset_index(drop=True)
    for name in frame.select_dtypes("category"):
        frame[name] = frame[name].cat.remove_unused_categories()
    return frame
