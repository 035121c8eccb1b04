"""The scores and diagnostics of one analysis, in the record that every interface renders."""

from dataclasses import dataclass, field

from knn_core.config.resolved import ResolvedConfig
from knn_core.model.decision import Decision
from knn_core.runtime.diagnostics import Diagnostic, create_diagnostic
from knn_core.tasks.evaluation.evaluation import is_test_set_too_small
from knn_core.tasks.evaluation.evaluator import Evaluator
from knn_core.tasks.exploration.overview import Overview
from knn_core.tasks.result_log import ResultLog
from knn_core.tasks.sweep.curves import compute_baseline_score
from knn_core.tasks.sweep.result import SweepResult


@dataclass(frozen=True, eq=False)
class AnalysisResult:
    """Excludes bootstrap intervals and baseline models, which `evaluator` computes on demand."""

    resolved: ResolvedConfig = field(repr=False)
    evaluator: Evaluator = field(repr=False)
    decision: Decision
    # The latest sweep of these rows and features, preferring one with the current metric.
    sweep: SweepResult | None
    cv_score: float  # Without the decision's threshold, so that it is comparable with `sweep`.
    cv_baseline_score: float
    test_score: float  # With the decision's threshold. NaN if the metric is undefined.
    evaluation_count: int  # Number of models scored on these test rows, including this one.
    data_diagnostics: tuple[Diagnostic, ...]  # About reading, the split and the features.
    redacted_data_diagnostics: tuple[Diagnostic, ...]  # `data_diagnostics` without cell values.
    leak_diagnostics: tuple[Diagnostic, ...]  # The subset of `data_diagnostics` about leakage.
    unresolved_leaks: tuple[Diagnostic, ...]
    filter_diagnostics: tuple[Diagnostic, ...]
    score_diagnostics: tuple[Diagnostic, ...]  # About the threshold, metric, grid and test set.

    def get_diagnostics(self, with_values: bool = True) -> list[Diagnostic]:
        """Return every diagnostic once. If `with_values` is False, none contains a cell value."""
        data_diagnostics = self.data_diagnostics if with_values else self.redacted_data_diagnostics
        # Both the recipe and the sweep can report the same cap on k.
        score_diagnostics = [
            diagnostic
            for diagnostic in self.score_diagnostics
            if diagnostic not in data_diagnostics
        ]
        return [*data_diagnostics, *self.filter_diagnostics, *score_diagnostics]


def compute_result(
    resolved: ResolvedConfig, evaluator: Evaluator, log: ResultLog
) -> AnalysisResult:
    """`evaluator` must be created from `resolved`. `log` is not modified."""
    overview = Overview(resolved)
    sweep = log.find_latest_sweep(resolved) or next(reversed(log.find_sweeps(resolved)), None)
    return AnalysisResult(
        resolved=resolved,
        evaluator=evaluator,
        decision=evaluator.decision,
        sweep=sweep,
        cv_score=_get_cv_score(evaluator, sweep),
        cv_baseline_score=compute_baseline_score(evaluator.trainer.data, resolved.metric),
        test_score=evaluator.compute_test_score(),
        evaluation_count=log.count_evaluations(resolved),
        data_diagnostics=tuple(overview.get_diagnostics()),
        redacted_data_diagnostics=tuple(overview.get_diagnostics(with_values=False)),
        leak_diagnostics=tuple(overview.get_leak_diagnostics()),
        unresolved_leaks=tuple(overview.get_unresolved_leaks()),
        filter_diagnostics=tuple(overview.get_filter_diagnostics()),
        score_diagnostics=tuple(_check_scores(overview, evaluator, sweep)),
    )


def _get_cv_score(evaluator: Evaluator, sweep: SweepResult | None) -> float:
    """Reuse the score of a matching cell of `sweep`, which avoids a search of every fold."""
    if sweep and sweep.metric == evaluator.metric:
        cell_index = sweep.find_cell(evaluator.trainer.config)
        if cell_index is not None:
            return float(sweep.scores[cell_index])
    return evaluator.compute_cv_score()


def _check_scores(
    overview: Overview, evaluator: Evaluator, sweep: SweepResult | None
) -> list[Diagnostic]:
    data = evaluator.trainer.data
    diagnostics = evaluator.decision.get_diagnostics(data.target.classes)
    if metric_check := evaluator.check_metric():
        diagnostics.append(metric_check[0])
    if sweep and sweep.is_k_capped:
        diagnostics.append(create_diagnostic("k capped", count=sweep.max_k))
    time_columns = overview.find_time_columns()
    if time_columns and not evaluator.experiment.validation.forward:
        diagnostics.append(create_diagnostic("later dates", time_columns[0]))
    if is_test_set_too_small(data):
        diagnostics.append(create_diagnostic("small test", count=len(data.split.test_rows)))
    return diagnostics
