"""A table with its target and its split."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd
from msgspec import structs

from knn_core.dataset.dataset import Dataset
from knn_core.dataset.roles import find_equivalent_columns, infer_target
from knn_core.dataset.table import Table
from knn_core.recipe.model_config import ModelConfig
from knn_core.recipe.recipe import Task
from knn_core.recipe.validation import Validation
from knn_core.runtime.arrays import Ints
from knn_core.runtime.cache import memoize
from knn_core.runtime.diagnostics import Diagnostic
from knn_core.runtime.errors import InputError
from knn_core.runtime.fingerprint import compute_fingerprint
from knn_core.validation.create_split import create_split
from knn_core.validation.labeled_dataset import LabeledDataset, TimeAxis
from knn_core.validation.leaks import find_leaks
from knn_core.validation.saved_split import SavedSplit
from knn_core.validation.splits import Split
from knn_core.validation.target import Target, encode_target
from knn_core.validation.time.axis import find_time_columns, find_time_components, get_timestamps

_LEAK_SAMPLE_SIZE = 5_000


@dataclass(frozen=True, eq=False)
class Experiment:
    """The resolved target, validation and split of a table. Models receive only `labeled_data`."""

    table: Table
    validation: Validation  # The resolved validation, including the inferred defaults.
    labeled_data: LabeledDataset  # Has no features until `rows_for` selects them.

    @property
    def target(self) -> Target:
        return self.labeled_data.target

    @property
    def split(self) -> Split:
        return self.labeled_data.split

    @property
    def train_rows(self) -> Ints:
        return self.split.train_rows

    @property
    def test_rows(self) -> Ints:
        return self.split.test_rows

    @property
    def folds(self) -> list[tuple[Ints, Ints]]:
        """A scikit-learn `cv`: each fold's training and validation indices into `train_rows`."""
        return list(self.split.folds)

    @property
    def test_folds(self) -> list[tuple[Ints, Ints]]:
        """(training, test) row indices into the table: one pair, or one per horizon window."""
        return list(map(self.split.get_test_fold, self.split.test_windows))

    @property
    def data_fingerprint(self) -> str:
        """A hash of the target, features and split that is stable across processes and releases."""
        names = (self.target.name, *self.labeled_data.features.names)
        dataset = self.table.dataset.select(names)
        return _compute_data_fingerprint(dataset, self.target.task, self.split)

    def data(self, features: Iterable[str], rows: Ints) -> tuple[pd.DataFrame, Any]:
        """Return X and y for scikit-learn. The columns are sorted by name."""
        return self._select_features(features).get_features(rows), self.target.values[rows]

    def setting(self, features: Iterable[str] | None = None, **parameters: Any) -> ModelConfig:
        """Return a `ModelConfig` with k capped at `max_k`. If `features` is None, infer them."""
        if features is None:
            features = self.infer_features({})
        names = list(dict.fromkeys(map(self.table.schema.find_column, features)))
        config = ModelConfig().change(features=names, **parameters)
        self.require_independent_of_target(names)
        max_k = (self.rows_for(config) if names else self).labeled_data.max_k
        return structs.replace(config, k=min(config.k, max_k))

    def rows_for(self, config: ModelConfig) -> Self:
        """Return a copy restricted to the columns and rows that `config` uses."""
        if not config.features:
            raise InputError(
                "There are no features to predict from. "
                "Choose at least one column besides the target."
            )
        data = self._select_features(config.features)
        return replace(self, labeled_data=data.drop_incomplete_rows() if config.drop_gaps else data)

    def require_independent_of_target(self, names: Collection[str]) -> None:
        """Raise `InputError` if `names` include the target, its inputs or a derived column."""
        target = self.target.name
        if target in names:
            raise InputError(
                f"'{target}' is the target, so it cannot be a feature too. "
                "Remove it from the features."
            )
        if related_columns := sorted(
            self.table.schema.get_related_columns(target).intersection(names)
        ):
            raise InputError(
                f"A formula relates '{related_columns[0]}' to the target '{target}', so it would "
                "leak the target. Remove it from the features."
            )

    def infer_features(self, known_before: Mapping[str, bool]) -> tuple[str, ...]:
        """Exclude the suspected leaks not in `known_before`, unless no feature would remain."""

        def exclude_columns(names: Iterable[str], excluded_columns: set[Any]) -> tuple[str, ...]:
            expand_inputs = self.table.schema.expand_inputs
            return tuple(
                name for name in names if excluded_columns.isdisjoint(expand_inputs([name]))
            )

        confirmed_leaks = {name for name, is_known in known_before.items() if not is_known}
        suspected_leaks = {leak.column for leak in self.leaks} - known_before.keys()
        allowed_features = exclude_columns(self._candidate_features, confirmed_leaks)
        return exclude_columns(allowed_features, suspected_leaks) or allowed_features

    @cached_property
    def leaks(self) -> list[Diagnostic]:
        """A diagnostic for each candidate feature that is suspected of target leakage."""
        table, rows = self.table, self.train_rows[:_LEAK_SAMPLE_SIZE]
        time_columns = {
            component
            for name in find_time_columns(table)
            for component in find_time_components(table, name)
        }
        names = [name for name in self._candidate_features if name not in time_columns]
        return find_leaks(
            table.frame[names].take(rows),
            table.frame[self.target.name].take(rows),
            bool(self.target.classes),
            self.split.duplicate_groups[rows],
        )

    @cached_property
    def _candidate_features(self) -> tuple[str, ...]:
        """The usable columns. The group column is excluded: validation groups are unseen."""
        schema, group_column = self.table.schema, self.validation.group
        excluded_columns = schema.get_related_columns(self.target.name)
        if group_column:
            excluded_columns |= {
                group_column,
                *find_equivalent_columns(self.table.frame, group_column),
            }
        return tuple(
            name
            for name, column in schema.items()
            if not column.exclusion_reason and name not in excluded_columns
        )

    def _select_features(self, names: Iterable[str]) -> LabeledDataset:
        return replace(self.labeled_data, features=self.table.dataset.select(sorted(names)))


def make_experiment(
    table: Table,
    target: str | None = None,
    task: str | None = None,
    validation: Validation = Validation(),  # noqa: B008 (it is immutable)
) -> Experiment:
    """Create an experiment on a snapshot of `table`. `target` and `task` are inferred if None."""
    table = table.create_snapshot()
    find_column = table.schema.find_column
    validation = validation.change(
        group=validation.group and find_column(validation.group),
        time=validation.time and find_column(validation.time),
    )
    target = infer_target(table.frame, table.schema) if target is None else find_column(target)
    return create_experiment(table, target, None if task is None else Task(task), validation)


def create_experiment(
    table: Table,
    target_name: str,
    task: Task | None,
    requested_validation: Validation,
    saved_split: SavedSplit | None = None,
) -> Experiment:
    target = encode_target(table, target_name, task)
    is_labelled = table.get_filtered_column(target_name).notna().to_numpy()
    condition = "have a target and pass the filter" if table.where else "have a target"

    def build_experiment(validation: Validation, split: Split) -> Experiment:
        split = split.filter_rows(is_labelled, condition)
        time_axis = _create_time_axis(table, validation, split)
        data = LabeledDataset(table.dataset.select(()), target, split, time_axis)
        return Experiment(table, validation, data)

    # Prefer a split in which no row changes its fold. `InputError` means that a fold is empty.
    with suppress(InputError):
        if saved_split and (
            restored_split := saved_split.restore(
                table, target_name, requested_validation, is_labelled
            )
        ):
            return build_experiment(*restored_split)
    if table.where:
        with suppress(InputError):
            return build_experiment(*create_split(table, target_name, requested_validation))
    return build_experiment(
        *create_split(table, target_name, requested_validation, row_mask=table.filter_mask)
    )


def _create_time_axis(table: Table, validation: Validation, split: Split) -> TimeAxis | None:
    drift_columns = (
        diagnostic.column for diagnostic in split.diagnostics if diagnostic.code == "drift"
    )
    time_column = validation.time or next(
        (time_column for time_column in drift_columns if time_column in table.schema), None
    )
    if time_column is None and not validation.forward:
        return None
    return TimeAxis(
        columns=tuple(find_time_components(table, time_column)),
        timestamps=get_timestamps(table, time_column),
        is_date=time_column in find_time_columns(table) or time_column in table.schema.date_columns,
        horizon=validation.horizon,
    )


@memoize
def _compute_data_fingerprint(dataset: Dataset, task: Task, split: Split) -> str:
    """Projects store this fingerprint with each sweep, so its definition must not change."""
    column_fingerprints = [
        compute_fingerprint(name, column.schema.column_type, column.schema.unit, column.values)
        for name, column in dataset.columns.items()
    ]
    split_fingerprint = compute_fingerprint(
        split.rows,
        split.fold_ids,
        split.duplicate_groups,
        split.groups,
        split.is_scored,
        split.windows,
        split.is_time_series,
    )
    return compute_fingerprint(column_fingerprints, task, split_fingerprint)
