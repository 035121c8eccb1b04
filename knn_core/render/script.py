"""Generate a Python script that reproduces an analysis from the original file."""

import math
from pprint import pformat

from msgspec import structs

from knn_core.config.edits import export_split
from knn_core.config.resolved import ResolvedConfig
from knn_core.estimators.pipeline import create_pipeline
from knn_core.model.decision import Decision
from knn_core.recipe.grid import Grid
from knn_core.recipe.model_config import ModelConfig
from knn_core.render.messages.metrics import format_metric, get_score_format
from knn_core.render.messages.summaries import describe_validation
from knn_core.search.votes import SMOOTH_POWER
from knn_core.tasks.summary import AnalysisResult
from knn_core.validation.metrics import Metric

# To prevent code injection, user text is inserted only via `repr`, and never into a comment.
_SCRIPT_TEMPLATE = '''\
"""Repeats a k-NN Lab analysis. Run it beside the table's file, or give that file's path."""

import sys

{numpy_import}from sklearn.metrics import {metric_imports}
from sklearn.model_selection import {threshold_import}cross_val_score
from sklearn.neighbors import KNeighbors{estimator_type}  # noqa: F401
from sklearn.pipeline import Pipeline

from knn_core import Analysis, KNN{estimator_type}, Preparer

recipe = {recipe}
analysis = Analysis(sys.argv[1] if len(sys.argv) > 1 else {table_name!r}, **recipe)
{split_code}
# The same test rows and folds as in the dashboard: {validation_description}.
experiment, features = analysis.experiment, analysis.setting.features
X_train, y_train = experiment.data(features, experiment.train_rows)


{estimator_code}
pipeline = Pipeline([("prepare", Preparer({preparer_arguments})), ("knn", knn)])

{scorer_code}
fold_scores = cross_val_score(pipeline, X_train, y_train, cv=experiment.folds, scoring=scorer)
cv_score = {sign}fold_scores.mean()
{test_code}
print(f"Cross-validated {metric_label}: {{cv_score:{cv_format}}}")
print(f"Test {metric_label}: {{test_score:{test_format}}}")
'''
_SKLEARN_ESTIMATOR_TEMPLATE = """
# SWAP: uncomment for scikit-learn's own k-NN. It breaks ties by row order, so scores may differ.
# knn = KNeighbors{estimator_type}({arguments})"""
_SINGLE_TEST_TEMPLATE = """\
X_test, y_test = experiment.data(features, experiment.test_rows)
test_score = {sign}scorer({model}.fit(X_train, y_train), X_test, y_test)"""
_ROLLING_TEST_TEMPLATE = """\
y_true, y_pred = [], []
for train_rows, test_rows in experiment.test_folds:  # Refit for each window of the test period.
    X_test, y_test = experiment.data(features, test_rows)
    model = {model}.fit(*experiment.data(features, train_rows))
    y_true.append(y_test)
    y_pred.append(model.{predict_call})
test_score = {score_function}(np.concatenate(y_true), np.concatenate(y_pred){score_options})"""
_MEDIAN_MISS_SCORER = """\
def median_miss_score(y_true, y_pred):
    return 100 * np.median(abs(y_pred / y_true - 1))


scorer = make_scorer(median_miss_score, greater_is_better=False)"""
# The score function of every other metric is named `<metric>_score`.
_SCORE_FUNCTIONS = {
    "rmse": "root_mean_squared_error",
    "mae": "mean_absolute_error",
    "f1_macro": "f1_score",
}
_RECIPE_LINE_WIDTH = 84
_SPLIT_LINE_WIDTH = 92


def render_script(result: AnalysisResult) -> str:
    """Return a script that prints `result.cv_score` and `result.test_score`."""
    resolved, decision = result.resolved, result.decision
    experiment, metric = resolved.experiment, resolved.metric
    estimator_type = "Classifier" if experiment.target.classes else "Regressor"
    is_rolling = bool(experiment.validation.horizon)
    has_custom_scorer = metric.name == "median_miss"
    if has_custom_scorer:
        metric_imports, scorer_code = ["make_scorer"], _MEDIAN_MISS_SCORER
    else:
        metric_imports = (
            ["get_scorer", _get_score_function(metric)] if is_rolling else ["get_scorer"]
        )
        scorer_code = f"scorer = get_scorer({metric.scorer!r})"
    return _SCRIPT_TEMPLATE.format(
        numpy_import="import numpy as np\n" if is_rolling or has_custom_scorer else "",
        metric_imports=", ".join(sorted(metric_imports)),
        threshold_import="FixedThresholdClassifier, " if _has_threshold(decision, metric) else "",
        estimator_type=estimator_type,
        recipe=_format_recipe(resolved),
        table_name=resolved.table.name,
        split_code=_format_split_code(resolved),
        validation_description=describe_validation(experiment.validation, with_names=False),
        estimator_code=_format_estimator_code(resolved.model_config, estimator_type),
        preparer_arguments=_format_preparer_arguments(resolved),
        scorer_code=scorer_code,
        sign=_get_sign(metric),
        test_code=_format_test_code(decision, metric, is_rolling),
        metric_label=format_metric(metric).replace("²", "2"),
        cv_format=get_score_format(metric, result.cv_score),
        test_format=get_score_format(metric, result.test_score),
    )


def _get_score_function(metric: Metric) -> str:
    return _SCORE_FUNCTIONS.get(metric.name, f"{metric.name}_score")


def _get_sign(metric: Metric) -> str:
    """Return "-" for an error metric, which a scikit-learn scorer negates."""
    return "-" if metric.is_error else ""


def _has_threshold(decision: Decision, metric: Metric) -> bool:
    """ROC AUC scores probabilities, so no threshold applies to it."""
    return decision.threshold is not None and metric.name != "roc_auc"


def _format_recipe(resolved: ResolvedConfig) -> str:
    recipe = resolved.resolved_recipe.change(grid=Grid()).to_dict()
    # Include the default values, so that a change of defaults cannot change the split.
    recipe["validation"] = structs.asdict(resolved.experiment.validation)
    lines = []
    for name, value in recipe.items():
        text = pformat(value, width=_RECIPE_LINE_WIDTH, compact=True, sort_dicts=False)
        lines.append(f"    {name!r}: {text.replace('\n', '\n        ')},")
    return "\n".join(["{", *lines, "}"])


def _format_split_code(resolved: ResolvedConfig) -> str:
    """Return "" if the recipe alone reproduces the split."""
    encoded_split = export_split(resolved)
    if encoded_split is None:
        return ""
    lines = "".join(
        f"    {encoded_split[start : start + _SPLIT_LINE_WIDTH]!r}\n"
        for start in range(0, len(encoded_split), _SPLIT_LINE_WIDTH)
    )
    return (
        "# Each row's fold in the split, which was kept from earlier work.\nanalysis = "
        f"analysis.with_split(\n{lines})\n"
    )


def _format_estimator_code(config: ModelConfig, estimator_type: str) -> str:
    """Append scikit-learn's equivalent as a comment, unless `adjust` or `match` is set."""
    p = 'float("inf")' if math.isinf(config.p) else repr(config.p).removesuffix(".0")
    arguments = f"n_neighbors={config.k}, weights={config.weights!r}, p={p}"
    if config.adjust:
        arguments += ", adjust=True"
    if config.match:
        arguments += f", match={len(config.match)}"
    code = f"knn = KNN{estimator_type}({arguments})"
    if config.adjust or config.match:
        return code
    return code + _SKLEARN_ESTIMATOR_TEMPLATE.format(
        estimator_type=estimator_type,
        arguments=arguments.replace("'smooth'", f"lambda d: (1 + d) ** -{SMOOTH_POWER}"),
    )


def _format_preparer_arguments(resolved: ResolvedConfig) -> str:
    preparer = create_pipeline(resolved.model_experiment.labeled_data, resolved.model_config)[0]
    return ", ".join(f"{name}={value!r}" for name, value in preparer.get_params().items() if value)


def _format_test_code(decision: Decision, metric: Metric, is_rolling: bool) -> str:
    model = "pipeline"
    if _has_threshold(decision, metric):
        arguments = f"threshold={decision.threshold}, pos_label={decision.positive}"
        model = f"FixedThresholdClassifier(pipeline, {arguments})"
    if not is_rolling:
        return _SINGLE_TEST_TEMPLATE.format(sign=_get_sign(metric), model=model)
    return _ROLLING_TEST_TEMPLATE.format(
        model=model,
        predict_call="predict_proba(X_test)[:, 1]"
        if metric.name == "roc_auc"
        else "predict(X_test)",
        score_function=_get_score_function(metric),
        score_options=', average="macro"' if metric.name == "f1_macro" else "",
    )
