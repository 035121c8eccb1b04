"""The prediction tasks of one analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from knn_core.dataset.coercion import CoercedRows, coerce_file, coerce_frame
from knn_core.dataset.sources import File
from knn_core.dataset.table import Table
from knn_core.model.decision import Decision
from knn_core.model.fitted_model import FittedModel
from knn_core.model.trainer import Trainer
from knn_core.recipe.bookmarks import Scenario
from knn_core.recipe.reading import ReadOptions
from knn_core.recipe.recipe import TargetingConfig
from knn_core.runtime.arrays import Floats
from knn_core.runtime.diagnostics import Diagnostic
from knn_core.runtime.errors import InputError
from knn_core.tasks.prediction.comparables import ComparablesTable, create_comparables
from knn_core.tasks.prediction.explanation import Explanation, explain_row
from knn_core.tasks.prediction.monitoring import check_outcomes
from knn_core.tasks.prediction.predictions import (
    PredictionTable,
    get_probability_columns,
    predict_new_rows,
    predict_table,
)
from knn_core.tasks.prediction.response import ResponseCurve, compute_response
from knn_core.tasks.prediction.row_checks import check_rows
from knn_core.tasks.prediction.starting_rows import find_central_row, find_row_by_id
from knn_core.tasks.prediction.targeting import TargetingPlan, create_plan
from knn_core.tasks.prediction.what_if import (
    WhatIfResult,
    evaluate_scenario,
    get_known_features,
    get_row_values,
)
from knn_core.validation.experiment import Experiment
from knn_core.validation.metrics import Metric

type Rows = pd.DataFrame | Mapping[str, Any] | Sequence[Mapping[str, Any]] | pd.Series[Any]


@dataclass(frozen=True, eq=False)
class Predictor:
    """New rows are predicted from all labelled rows, and scenarios from the training rows."""

    experiment: Experiment
    trainer: Trainer
    metric: Metric
    requested_decision: Decision

    @property
    def decision(self) -> Decision:
        return self.trainer.resolve_decision(self.requested_decision, self.metric)

    @cached_property
    def final_model(self) -> FittedModel:
        return replace(self.trainer.fit("all"), decision=self.decision)

    def predict_rows(self, rows: Rows) -> tuple[Floats, list[Diagnostic]]:
        model, coerced_rows = self.final_model, self._coerce_rows(rows)
        predictions = model.predict(coerced_rows.frame)
        return predictions, check_rows(self._table, model, coerced_rows).diagnostics

    def explain_row(self, row: Rows) -> tuple[Explanation, list[Diagnostic]]:
        coerced_rows = self._coerce_rows(row)
        if len(coerced_rows.frame) != 1:
            raise InputError(f"`row` must contain exactly 1 row, not {len(coerced_rows.frame):,}.")
        explanation = explain_row(self._table, self.final_model, coerced_rows.frame)
        return explanation, check_rows(self._table, self.final_model, coerced_rows).diagnostics

    def predict_file(
        self, file: File, options: ReadOptions, with_reasons: bool = False
    ) -> PredictionTable:
        table, trainer = self._table, self.trainer
        rows = coerce_file(file.data, options, table.schema, trainer.config.features)
        result = predict_new_rows(table, trainer.calibrate(self.final_model), rows, with_reasons)
        outcome_diagnostics = check_outcomes(
            table, trainer, self.metric, self.decision, rows.frame, result
        )
        return replace(result, diagnostics=[*outcome_diagnostics, *result.diagnostics])

    def predict_table(
        self, with_reasons: bool = False, extra_columns: Sequence[str] = ()
    ) -> PredictionTable:
        names = list(map(self._table.schema.find_column, extra_columns))
        return predict_table(self._table, self.trainer, self.decision, with_reasons, names)

    def sort_by_probability(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """For a binary target, sort by descending probability of the positive class."""
        if len(self.trainer.target.classes) != 2:
            return predictions
        return predictions.sort_values(self._positive_column, ascending=False, kind="stable")

    def create_call_list(
        self, predictions: pd.DataFrame, config: TargetingConfig
    ) -> tuple[TargetingPlan, pd.DataFrame]:
        """Return the plan and the selected rows of `predictions`, a `predict_table` frame."""
        target = self.trainer.target
        if len(target.classes) != 2:
            raise InputError(
                f"call_list requires a binary target, but '{target.name}' has "
                f"a class count of {len(target.classes)}."
            )
        probabilities = predictions[self._positive_column].to_numpy()
        plan = create_plan(self.experiment, probabilities, self.requested_decision.positive, config)
        return plan, predictions.take(plan.rows[: plan.size])

    def get_row_values(self, scenario: Scenario) -> dict[str, Any]:
        return get_row_values(self._table, self.trainer, scenario)

    def evaluate_scenario(self, scenario: Scenario) -> WhatIfResult:
        return evaluate_scenario(self._table, self.trainer, self.decision, scenario)

    def evaluate_scenarios(self, scenarios: Sequence[Scenario]) -> dict[int, WhatIfResult]:
        """Return the results by index, without the scenarios in which every feature is unknown."""
        return {
            index: self.evaluate_scenario(scenario)
            for index, scenario in enumerate(scenarios)
            if get_known_features(self._table.schema, self.trainer.config, scenario)
        }

    def compute_response(
        self, result: WhatIfResult, name: str, class_index: int = 0
    ) -> ResponseCurve:
        return compute_response(result, name, class_index)

    def create_comparables(self, result: WhatIfResult, class_index: int = 0) -> ComparablesTable:
        return create_comparables(result, class_index)

    def find_central_row(self) -> int:
        return find_central_row(self.trainer.data)

    def find_row_by_id(self, identifier: str) -> int:
        return find_row_by_id(self._table, identifier)

    @property
    def _table(self) -> Table:
        return self.experiment.table

    @property
    def _positive_column(self) -> str:
        return get_probability_columns(self.trainer.target)[self.requested_decision.positive]

    def _coerce_rows(self, rows: Any) -> CoercedRows:
        rows = rows.to_dict() if isinstance(rows, pd.Series) else rows
        is_single_row = isinstance(rows, Mapping) and not any(
            map(pd.api.types.is_list_like, rows.values())
        )
        try:
            frame = pd.DataFrame([rows] if is_single_row else rows)
        except (ValueError, TypeError) as error:
            raise InputError(
                "`rows` must be a DataFrame, a dict or a list of dicts, but converting the "
                f"{type(rows).__name__} failed: {error}"
            ) from None
        return coerce_frame(frame, self._table.schema, self.trainer.config.features)
