"""Terminal output: diagnostics on stderr, and the result of `knn-lab sweep` on stdout."""

import json
import math
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, cast

from msgspec import structs

from knn_core.recipe.model_config import ModelConfig
from knn_core.render.messages.controls import Interface
from knn_core.render.messages.diagnostics import format_message
from knn_core.render.messages.metrics import format_score
from knn_core.render.messages.summaries import (
    describe_config,
    describe_validation,
    summarize_evaluation,
    summarize_sweep,
    summarize_tuning_gains,
)
from knn_core.runtime.diagnostics import Diagnostic

if TYPE_CHECKING:
    from knn_core.analysis import Analysis
    from knn_core.tasks.summary import AnalysisResult
    from knn_core.tasks.sweep.result import SweepResult

_MAX_RANKED_ROWS = 10


def print_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    sys.stderr.writelines(f"{message}\n" for message in _format_messages(diagnostics))


def print_result_json(result: AnalysisResult, template: Analysis | None) -> None:
    """`template` is the analysis with the hyperparameters of the `--like` project, or None."""
    resolved, diagnostics = result.resolved, result.get_diagnostics()
    experiment, config = resolved.model_experiment, resolved.model_config
    print_diagnostics(diagnostics)
    summary = {
        "rows_read": len(resolved.table.frame),
        "rows_used": len(experiment.train_rows) + len(experiment.test_rows),
        "target": experiment.target.name,
        "task": experiment.target.task,
        "metric": resolved.metric.name,
        "unit": experiment.target.unit,
        "where": resolved.table.where,
        "features": list(config.features),
        "best": _serialize_hyperparameters(config),
        "match": list(config.match),
        "cv_score": result.cv_score,
        "test_score": result.test_score if math.isfinite(result.test_score) else None,
        "baseline_score": result.cv_baseline_score,
        "validation": structs.asdict(experiment.validation),
        "threshold": result.decision.threshold,
        "guessed": resolved.inferred_defaults,
        "questions": [leak.column for leak in result.unresolved_leaks],
        "notes": _format_messages(diagnostics),
    }
    if template:
        summary["like_cv_score"] = template.score()
    print(json.dumps(summary, ensure_ascii=False))


def print_result_text(result: AnalysisResult, template: Analysis | None) -> None:
    """`result` must have a sweep. The filter's diagnostics follow the test score on stdout."""
    resolved, sweep = result.resolved, cast("SweepResult", result.sweep)
    target, metric = resolved.experiment.target, resolved.metric
    print_diagnostics(
        diagnostic
        for diagnostic in result.get_diagnostics()
        if diagnostic not in result.filter_diagnostics
    )
    features = ", ".join(resolved.model_config.features)
    print(f"Predicting '{target.name}' ({target.task}) from {features}.")
    print(f"Validation: {describe_validation(resolved.experiment.validation)}.")
    ranking = sweep.ranked().head(_MAX_RANKED_ROWS).loc[:, : metric.name]
    print(ranking.to_string(index=False, float_format="{:.6g}".format))
    print(summarize_sweep(sweep), summarize_tuning_gains(sweep))
    if template:
        print(
            f"The project's own setting ({describe_config(template.setting)}) scores "
            f"{format_score(metric, template.score())}."
        )
    print(
        "The best of many is optimistic.",
        summarize_evaluation(result.evaluator.evaluate()),
        *_format_messages(result.filter_diagnostics),
    )


def _format_messages(diagnostics: Iterable[Diagnostic]) -> list[str]:
    return [format_message(diagnostic, Interface.TERMINAL) for diagnostic in diagnostics]


def _serialize_hyperparameters(config: ModelConfig) -> dict[str, Any]:
    p: float | str = config.p
    if math.isinf(config.p):
        p = "inf"  # JSON has no infinity.
    elif config.p % 1 == 0:
        p = int(config.p)
    parameters = {"k": config.k, "weights": config.weights, "p": p, "scaling": config.scaling}
    if config.adjust:
        parameters["adjust"] = True
    return parameters
