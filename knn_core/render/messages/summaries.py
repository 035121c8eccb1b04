"""Sentences that describe a configuration, or summarize a sweep or an evaluation."""

import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from knn_core.render.messages.metrics import (
    describe_baseline,
    format_cell_score,
    format_metric,
    format_score,
)
from knn_core.render.messages.text import format_p
from knn_core.runtime.text import format_count

if TYPE_CHECKING:
    from knn_core.recipe.model_config import ModelConfig
    from knn_core.recipe.validation import Validation
    from knn_core.tasks.evaluation.baselines import BaselineResult
    from knn_core.tasks.evaluation.evaluation import Evaluation
    from knn_core.tasks.evaluation.importance import LearningCurve
    from knn_core.tasks.sweep.curves import KCurve
    from knn_core.tasks.sweep.result import SweepResult
    from knn_core.validation.metrics import Metric

# In the order of `SweepResult.compute_ablation_scores`.
_ABLATION_STEPS = (
    "Choosing k",
    "Choosing weights, p and scaling",
    "Learning the distance",
    "Adjusting for differences",
)
_PARAMETER_CHANGES = {
    "sheet": "another sheet",
    "where": "another filter",
    "add": "other added columns",
    "target": "another target",
    "task": "another task",
    "features": "other features",
    "drop_gaps": "another treatment of missing values",
    "match": "other columns to match",
    "validation": "another validation",
    "reading": "another reading of the columns in use",
}
_COMPARISONS_BY_SIGN = {
    1: "does clearly better than",
    0: "is within noise of",
    -1: "does clearly worse than",
}


def format_scaling(scaling: str) -> str:
    return "not standardized" if scaling == "none" else str(scaling)


def describe_config(config: ModelConfig) -> str:
    return ", ".join(_list_parameters(config))


def describe_extra_parameters(config: ModelConfig) -> str:
    """List the parameters other than k, weights, p and z-score or no scaling."""
    phrases = _list_optional_parameters(config)
    if config.scaling not in ("none", "z-score"):
        phrases.insert(0, f"{config.scaling} scaling")
    return ", ".join(phrases)


def describe_config_difference(config: ModelConfig, reference: ModelConfig) -> str:
    """List the parameters of `config` that differ from `reference`. Return "" if none does."""
    reference_phrases = _list_parameters(reference)
    phrases = [phrase for phrase in _list_parameters(config) if phrase not in reference_phrases]
    if set(config.features) != set(reference.features):
        feature_count = len(config.features)
        has_same_count = feature_count == len(reference.features)
        phrases.append(
            "other features" if has_same_count else format_count(feature_count, "feature")
        )
    if config.drop_gaps != reference.drop_gaps:
        phrases.append("incomplete rows dropped" if config.drop_gaps else "missing values filled")
    if reference.adjust and not config.adjust:
        phrases.append("not adjusted")
    phrases += [f"any {name}" for name in reference.match if name not in config.match]
    if reference.multipliers and not config.multipliers:
        phrases.append("no multipliers")
    return ", ".join(phrases)


def _list_parameters(config: ModelConfig) -> list[str]:
    return [
        f"k = {config.k}",
        f"{config.weights} weights",
        f"p = {format_p(config.p)}",
        format_scaling(config.scaling),
        *_list_optional_parameters(config),
    ]


def _list_optional_parameters(config: ModelConfig) -> list[str]:
    phrases = ["adjusted"] if config.adjust else []
    phrases += [f"same {name}" for name in config.match]
    phrases += [f"{name} ×{factor:g}" for name, factor in config.multipliers.items()]
    return phrases


def describe_validation(validation: Validation, with_names: bool = True) -> str:
    """If `with_names` is False, the result contains no column name, and so no user text."""

    def format_column(name: str) -> str:
        return f" by {name}" if with_names else ""

    if validation.forward:
        order = " by row" if validation.time is None else format_column(validation.time)
        phrases = [f"{validation.folds} folds forward in time{order}"]
    else:
        phrases = [f"shuffled in {validation.folds} folds"]
    if validation.horizon:
        phrases.append(f"{validation.horizon:g} ahead")
    if validation.group:
        phrases.append(f"grouped{format_column(validation.group)}")
    return ", ".join(phrases)


def summarize_k_curve(curve: KCurve, k: int) -> str:
    metric = curve.metric
    signed_scores = metric.apply_sign(curve.scores)
    current_score = signed_scores[curve.k_values.index(k)]
    best_index = int(signed_scores.argmax())
    comparison = "beats" if current_score > metric.apply_sign(curve.baseline) else "does not beat"
    if format_score(metric, signed_scores[best_index]) == format_score(metric, current_score):
        advice = "No other k does better."
    else:
        best_score_text = format_score(metric, curve.scores[best_index])
        advice = f"k = {curve.k_values[best_index]} would score {best_score_text}."
    return f"This setting {comparison} always guessing {describe_baseline(metric)}. {advice}"


def summarize_sweep(result: SweepResult) -> str:
    metric, best_score = result.metric, result.scores[result.best]
    best_text = (
        f"{describe_config(result.setting(result.best))}, with {format_metric(metric)} "
        f"{format_cell_score(result, result.best)}"
    )
    if result.sample_size:
        scope = ", for the latest period alone" if result.is_latest_period else ""
        return f"An estimate from {result.sample_size:,} rows{scope}: the best is {best_text}."
    beats_baseline = metric.apply_sign(best_score) > metric.apply_sign(result.baseline)
    comparison = " against" if beats_baseline else ", which does not beat"
    sentences = [
        f"Best of {len(result.cells):,}: {best_text}{comparison} a baseline of "
        f"{format_score(metric, result.baseline)}."
    ]
    if tied_count := int(result.within_margin.sum()) - 1:
        sentences.append(f"{tied_count:,} more {'is' if tied_count == 1 else 'are'} as good.")
    if (cell_index := result.find_best_other_scaling()) is not None:
        scaling = format_scaling(result.setting(cell_index).scaling)
        score_text = format_score(metric, result.scores[cell_index])
        sentences.append(f"Scaling matters: the best otherwise ({scaling}) is {score_text}.")
    return " ".join(sentences)


def summarize_tuning_gains(result: SweepResult) -> str:
    """State the gain of each ablation step. Return "" if the grid allows no ablation."""
    metric, scores = result.metric, result.compute_ablation_scores()
    if not scores:
        return ""
    sentences = [f"The default setting scores {format_score(metric, scores[0])}."]
    for step, (previous_score, step_score) in zip(
        _ABLATION_STEPS, itertools.pairwise(scores), strict=False
    ):
        if metric.apply_sign(step_score) > metric.apply_sign(previous_score):
            gain_text = format_score(metric, abs(step_score - previous_score))
            sentences.append(f"{step} gained {gain_text}, to {format_score(metric, step_score)}.")
        else:
            sentences.append(f"{step} did not help.")
    if result.brier_scores is not None:
        sentences.append("Each is chosen by Brier score, which is less noisy than accuracy.")
    return " ".join(sentences)


def describe_sweep_mismatch(changed_parameters: Sequence[str]) -> str:
    """State why an earlier sweep does not apply to the current recipe."""
    changes = " and ".join(_PARAMETER_CHANGES[name] for name in changed_parameters)
    return f"The last sweep was for {changes}."


def summarize_evaluation(evaluation: Evaluation) -> str:
    metric, row_count = evaluation.metric, len(evaluation.rows)
    if math.isnan(evaluation.score):
        return (
            f"The {row_count:,} test rows are too few or too alike for {format_metric(metric)}. "
            "Choose another metric."
        )
    label = format_metric(metric, evaluation.target)
    score_text = f"{label} is {format_score(metric, evaluation.score)}"
    if evaluation.is_too_small:
        return (
            f"The test set, {_describe_small_test_set(evaluation)}, is too small to say anything. "
            f"For what it is worth, its {score_text}."
        )
    signed_baseline = metric.apply_sign(evaluation.baseline)
    gains = [metric.apply_sign(bound) - signed_baseline for bound in evaluation.interval]
    if max(gains) < 0:
        comparison = "clearly worse"
    else:
        comparison = "clearly better" if min(gains) > 0 else "not clearly better"
    lower, upper = (format_score(metric, bound) for bound in evaluation.interval)
    return (
        f"On {row_count:,} rows that it has never seen, the model's {score_text} "
        f"(95% interval {lower} to {upper}), "
        f"{comparison} than the baseline's {format_score(metric, evaluation.baseline)}."
    )


def _describe_small_test_set(evaluation: Evaluation) -> str:
    row_count, group_count = len(evaluation.rows), evaluation.group_count
    text = format_count(row_count, "row")
    if group_count < row_count:
        text += f" in {format_count(group_count, 'group')}"
    if row_count >= 20 and group_count >= 4:  # Both minimums are met, so a class is rare.
        text += " with few of one class"
    return text


def summarize_ties(evaluation: Evaluation) -> str:
    text = (
        f"{evaluation.neighbor_tie_count:,} of {len(evaluation.rows):,} predictions had rows "
        "tied at the k-th distance; those are weighted equally."
    )
    if evaluation.vote_tie_count and evaluation.predictions.shape[1] > 1:
        text += f" {evaluation.vote_tie_count:,} had a tied vote, which goes to the first class."
    return text


def describe_selection_bias(evaluation_count: int) -> str:
    if evaluation_count == 1:
        return "The test rows played no part in choosing the setting, so this is a fair figure."
    return (
        f"{evaluation_count} settings have been scored on these test rows. If this one was picked "
        "by that score, the figure is optimistic."
    )


def summarize_baselines(baselines: dict[str, BaselineResult], metric: Metric) -> str:
    """Compare each baseline with k-NN, the best first. `baselines` is keyed by label."""
    ranked_baselines = sorted(baselines.items(), key=lambda item: -metric.apply_sign(item[1].score))
    return " ".join(
        f"{label} ({format_score(metric, baseline.score)}) "
        f"{_COMPARISONS_BY_SIGN[baseline.comparison_sign]} k-NN."
        for label, baseline in ranked_baselines
    )


def summarize_importance(importances: dict[str, float]) -> str:
    name = max(importances, key=importances.__getitem__)
    if importances[name] > 0:
        return f"Shuffling '{name}' hurts the cross-validated score most."
    return "No column's shuffling hurts the cross-validated score."


def summarize_learning_curve(curve: LearningCurve) -> str:
    if len(curve.train_sizes) < 2:
        return "There are too few rows, for this k, to tell whether more would help."
    if curve.is_improving:
        return "More rows would probably help: the last doubling still improved the score."
    return "More rows of this kind may not help much: the last doubling made no clear difference."
