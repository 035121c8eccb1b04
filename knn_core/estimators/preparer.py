"""The scikit-learn transformer that maps a table's columns to coordinates."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from knn_core.dataset.roles import infer_task
from knn_core.encoders.base import ColumnType, FitContext
from knn_core.encoders.registry import find_column_type, infer_column_type
from knn_core.encoders.table_encoder import TableEncoder
from knn_core.encoders.timeline import TIMELINE
from knn_core.learning.adjustment import fit_adjustment_model
from knn_core.model.encoding import fit_encoders
from knn_core.recipe.model_config import Scaling
from knn_core.recipe.recipe import Task
from knn_core.runtime.arrays import Floats
from knn_core.runtime.errors import InputError
from knn_core.runtime.names import find_name
from knn_core.runtime.pickle_migrations import (
    add_state_version,
    migrate_preparer_state,
    upgrade_state,
)


class Preparer(TransformerMixin, BaseEstimator):
    """Imputes missing values, scales numbers, and encodes categories and dates.

    scaling: "none", "z-score", "min-max", or "learned" from the target.
    timelines: date columns to encode as elapsed time, not as a phase of the week and the year.
    task: "regression" or "classification"; by default inferred from y.
    multipliers: (column, factor) pairs that scale learned weights.
    adjust: append the adjustment model's output, for an estimator with `adjust=True`.
    match: columns in which neighbours must be equal, for an estimator with `match=len(match)`.
    column_types: (column, type) pairs, for columns whose type does not follow from their dtype.
    """

    __module__ = "knn_core"  # A pickle must name only the public path.

    def __init__(
        self,
        scaling: str = "z-score",
        timelines: Sequence[str] = (),
        task: str | None = None,
        multipliers: Sequence[tuple[str, float]] = (),
        adjust: bool = False,
        match: Sequence[str] = (),
        column_types: Sequence[tuple[str, str]] = (),
    ) -> None:
        self.scaling = scaling
        self.timelines = timelines
        self.task = task
        self.multipliers = multipliers
        self.adjust = adjust
        self.match = match
        self.column_types = column_types

    def __getstate__(self) -> dict[str, Any]:
        state = add_state_version(cast(Any, super().__getstate__()))
        if "encoder_" in state:
            state["encoder_"] = self.encoder_.to_dict()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = upgrade_state(state, type(self).__name__, migrate_preparer_state)
        if "encoder_" in state:
            state["encoder_"] = TableEncoder.from_dict(state["encoder_"])
        super().__setstate__(state)

    def fit(self, X: Any, y: Any = None) -> Self:
        if self.scaling not in list(Scaling):
            raise InputError(f"scaling must be one of {list(Scaling)}, not {self.scaling!r}.")
        if y is None and (self.adjust or self.scaling == Scaling.LEARNED):
            raise InputError("scaling='learned' and adjust=True require y. Call fit(X, y).")
        frame = pd.DataFrame(X)
        column_types = self._resolve_types(frame)
        is_classification = self._is_classification(y)
        columns = fit_encoders(frame, column_types, FitContext(self.scaling, y, is_classification))
        encoder = TableEncoder(columns, dict(self.multipliers))
        if self.adjust:
            model = fit_adjustment_model(frame, y, is_classification, column_types)
            encoder = encoder.with_adjustment(model)
        if self.match:
            names = [find_name(name, list(frame.columns)) for name in self.match]
            encoder = encoder.with_matching(frame, names)
        self.encoder_ = encoder
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.encoder_.transform(pd.DataFrame(X), self.encoder_.columns)

    def weights(self) -> dict[str, float]:
        """Return each column's learned weight times its multiplier. A zero weight excludes it."""
        return self.encoder_.get_weights()

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Name each coordinate by its column, with its level or a number if the name repeats."""
        names: dict[str, None] = {}
        suffix_counts = Counter[str]()
        for stem in self.encoder_.describe():
            name = stem
            while name in names:
                suffix_counts[stem] += 1
                name = f"{stem}_{suffix_counts[stem] + 1}"
            names[name] = None
        return np.array(list(names), object)

    def _resolve_types(self, frame: pd.DataFrame) -> dict[Any, ColumnType]:
        declared_types: dict[Any, ColumnType] = {
            name: TIMELINE
            for name in self.timelines
            if name in frame and frame[name].dtype.kind == "M"
        }
        declared_types |= {
            name: find_column_type(type_name) for name, type_name in self.column_types
        }
        return {name: declared_types.get(name) or infer_column_type(frame[name]) for name in frame}

    def _is_classification(self, y: Any) -> bool:
        if y is None:
            return False
        return (self.task or infer_task(pd.Series(np.ravel(y)))) == Task.CLASSIFICATION
