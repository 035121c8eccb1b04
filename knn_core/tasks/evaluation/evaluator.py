"""The evaluation tasks of one analysis."""

from dataclasses import dataclass, replace
from typing import cast

import pandas as pd

from knn_core.model.decision import Decision
from knn_core.model.trainer import Trainer
from knn_core.runtime.diagnostics import Diagnostic
from knn_core.tasks.evaluation.baselines import BaselineResult, compare_baselines
from knn_core.tasks.evaluation.classes import ClassResults
from knn_core.tasks.evaluation.evaluation import (
    Evaluation,
    aggregate_by_time,
    compute_latest_period_score,
    compute_test_score,
    evaluate_model,
    find_largest_errors,
)
from knn_core.tasks.evaluation.feature_ranking import rank_features
from knn_core.tasks.evaluation.importance import (
    FeatureCurve,
    LearningCurve,
    compute_distance_fractions,
    compute_feature_curve,
    compute_learning_curve,
    compute_permutation_importance,
)
from knn_core.tasks.evaluation.metric_checks import ALTERNATIVE_METRICS, check_metric
from knn_core.tasks.sweep.curves import compute_cv_score
from knn_core.validation.experiment import Experiment
from knn_core.validation.labeled_dataset import TimeAxis
from knn_core.validation.metrics import METRICS, Metric


@dataclass(frozen=True, eq=False)
class Evaluator:
    """Results depend only on the fields, so the fingerprint is a valid background job key."""

    experiment: Experiment
    trainer: Trainer
    metric: Metric
    requested_decision: Decision

    @property
    def decision(self) -> Decision:
        return self.trainer.resolve_decision(self.requested_decision, self.metric)

    def compute_cv_score(self) -> float:
        return compute_cv_score(self.trainer, self.metric)

    def compute_test_score(self) -> float:
        return compute_test_score(self.trainer, self.metric, self.decision)

    def evaluate(self) -> Evaluation:
        config, decision = self.trainer.config, self.decision
        latest_period_score = compute_latest_period_score(
            self.experiment, config, self.metric, decision
        )
        return replace(self._evaluate_test_rows(), latest_period_score=latest_period_score)

    def check_metric(self) -> tuple[Diagnostic, Metric] | None:
        """Return a diagnostic and an alternative metric if `metric` is unsuitable for the data."""
        if diagnostic := check_metric(self.trainer, self.metric):
            return diagnostic, METRICS[ALTERNATIVE_METRICS[self.metric.name]]
        return None

    def compare_baselines(self) -> dict[str, BaselineResult]:
        return compare_baselines(self.trainer.data, self._evaluate_test_rows(), self.decision)

    def compute_importance(self) -> dict[str, float]:
        return compute_permutation_importance(self.trainer, self.metric)

    def compute_distance_fractions(self) -> dict[str, float]:
        return compute_distance_fractions(self.trainer.fit())

    def compute_learning_curve(self) -> LearningCurve:
        return compute_learning_curve(self.trainer, self.metric)

    def compute_feature_curve(self) -> FeatureCurve:
        return compute_feature_curve(self.trainer, self.metric)

    def rank_features(self) -> list[str]:
        return rank_features(self.trainer.data)

    def aggregate_by_time(self) -> pd.DataFrame:
        """Return the test set's means by time. Requires a time-series split."""
        axis = cast(TimeAxis, self.trainer.data.time_axis)
        return aggregate_by_time(axis, self._evaluate_test_rows(), self.requested_decision.positive)

    def find_largest_errors(self) -> pd.DataFrame:
        return find_largest_errors(self.trainer.target, self._evaluate_test_rows(), self.decision)

    def compute_class_results(self) -> ClassResults:
        evaluation, classes = self._evaluate_test_rows(), self.trainer.target.classes
        return ClassResults(evaluation.y_true, evaluation.predictions, classes, self.decision)

    def _evaluate_test_rows(self) -> Evaluation:
        return evaluate_model(self.trainer, self.metric, self.decision)
