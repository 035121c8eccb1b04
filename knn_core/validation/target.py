"""The target column, encoded for the engine."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from knn_core.dataset.roles import infer_task
from knn_core.dataset.table import Table
from knn_core.limits import MAX_CLASSES, MIN_ROWS
from knn_core.recipe.recipe import Task
from knn_core.runtime.arrays import Floats, Ints
from knn_core.runtime.errors import InputError
from knn_core.runtime.fingerprint import Fingerprinted
from knn_core.runtime.limit_checks import require_at_most


@dataclass(frozen=True, eq=False)
class Target(Fingerprinted):
    name: str
    unit: str | None
    classes: tuple[Any, ...]  # The class labels, in the source's type. Empty for a regression.
    values: Any  # By table position: floats, or indices into `classes`.

    @property
    def task(self) -> Task:
        return Task.CLASSIFICATION if self.classes else Task.REGRESSION

    def decode_labels(self, values: Any) -> Any:
        """Map class indices to their labels. A regression's values are returned unchanged."""
        return np.asarray(pd.Index(self.classes))[values] if self.classes else values

    def predict_baseline(self, train_rows: Ints, row_count: int) -> Floats:
        """Predict the mean of `train_rows`, or their class frequencies, for `row_count` rows."""
        y_train = self.values[train_rows]
        if self.classes:
            prediction = np.bincount(y_train, minlength=len(self.classes)) / len(y_train)
        else:
            prediction = y_train.mean(keepdims=True)
        return np.broadcast_to(prediction, (row_count, len(prediction)))


def encode_target(table: Table, name: str, task: Task | None) -> Target:
    """Encode column `name`, with filtered-out rows unlabelled. If `task` is None, infer it."""
    values, schema = table.get_filtered_column(name), table.schema[name]
    _require_computed_formulas(table, name)
    _require_predictable(name, values)
    is_numeric = values.dtype.kind in "if"
    if (task or infer_task(values)) == Task.REGRESSION:
        if not is_numeric:
            raise InputError(
                f"'{name}' contains text, so it cannot be a regression target. "
                "Use classification, or make it a number column."
            )
        return Target(name, schema.unit, (), values.to_numpy(np.float64))
    codes, classes = factorize_classes(values, schema.label_type)
    remedy_text = (
        "Use regression." if is_numeric else "Choose another target, or make it a number column."
    )
    require_at_most(len(classes), MAX_CLASSES, f"classes in '{name}'", remedy_text)
    if len(classes) > max(10, values.count() / 2):
        raise InputError(
            f"'{name}' has {len(classes):,} classes in {values.count():,} rows, too few rows per "
            f"class to train on. {remedy_text}"
        )
    return Target(name, schema.unit, classes, codes)


def factorize_classes(
    values: pd.Series[Any], label_type: str = "as read"
) -> tuple[Ints, tuple[Any, ...]]:
    """Return each row's class index, and the sorted classes in the source's `label_type`."""
    codes, levels = pd.factorize(values, sort=True)
    if label_type in ("bool", "number") and values.dtype == "category":
        levels = pd.Index(
            [level == "True" if label_type == "bool" else float(level) for level in levels]
        )
    labels = [
        int(level) if isinstance(level, float) and level.is_integer() else level
        for level in levels.tolist()
    ]
    return codes.astype(np.int64), tuple(map(str, labels) if label_type == "text" else labels)


def _require_computed_formulas(table: Table, name: str) -> None:
    for diagnostic in table.read_diagnostics:
        is_uncomputed = diagnostic.code == "uncomputed formulas" and diagnostic.column == name
        if is_uncomputed and table.frame[name].count() < MIN_ROWS:
            raise InputError(
                f"'{name}' holds formulas without a stored result ({diagnostic.count:,} in all). "
                "Open the workbook in a spreadsheet program, recalculate and save it."
            )


def _require_predictable(name: str, values: pd.Series[Any]) -> None:
    present_values = values.dropna()
    if len(present_values) < MIN_ROWS:
        raise InputError(
            f"k-NN needs at least {MIN_ROWS} rows with a value in '{name}', but there are only "
            f"{len(present_values)}. Add rows, or choose another target."
        )
    if values.dtype.kind == "M":
        raise InputError(
            f"'{name}' contains dates, which cannot be predicted. Choose a number or a category."
        )
    if (present_values == present_values.iloc[0]).all():
        message = (
            f"'{name}' is constant (always {present_values.iloc[0]}), so there is nothing to "
            "predict. Choose another target."
        )
        if values.hasnans:
            hint = "If its missing values are a class, such as -, keep them as values."
            raise InputError(f"{message} {hint}", "values")
        raise InputError(message)
