"""A sweep as the equivalent `KNNGridSearchCV` call, with its fitted attributes."""

import re
from typing import Any

from sklearn.base import clone

from knn_core.estimators.pipeline import create_pipeline
from knn_core.recipe.grid import GridPart
from knn_core.tasks.sweep.result import SweepResult
from knn_core.validation.labeled_dataset import LabeledDataset
from knn_core.validation.metric_functions import BRIER


def format_search_call(result: SweepResult, data: LabeledDataset) -> str:
    pipeline, metric = create_pipeline(data, result.base_config), result.metric
    best_config = result.setting(result.best)
    best_part = GridPart(
        (best_config.k,),
        (best_config.weights,),
        (best_config.p,),
        (best_config.scaling,),
        (best_config.adjust,),
    )
    best_parameters = {
        name: values[0] for name, values in sorted(_to_parameter_grid(best_part).items())
    }
    scoring = f"scoring={metric.scorer!r},"
    if result.brier_scores is not None:
        scoring = f"scoring={ {'score': metric.scorer, 'brier': BRIER}!r}, refit='brier',"
    lines = ["search = KNNGridSearchCV(", f"    {_format_value(pipeline)},", "    ["]
    for part in result.grid:
        parameters = _to_parameter_grid(part).items()
        lines.append("        {")
        lines += [f"            {name!r}: {_format_value(values)}," for name, values in parameters]
        lines.append("        },")
    lines += [
        "    ],",
        f"    {scoring}",
        f"    cv=experiment.folds,  # {result.fold_scores.shape[1]} folds of the training rows",
        "    n_jobs=-1,",
        ").fit(X_train, y_train)",
        "",
        f"search.best_params_     # {_format_value(best_parameters)}",
        f"search.best_score_      # {result.selection_scores[result.best]:.6g}",
        f"search.best_index_      # {result.best}",
        f"search.best_estimator_  # {_format_value(clone(pipeline).set_params(**best_parameters))}",
    ]
    return "\n".join(lines)


def _to_parameter_grid(part: GridPart) -> dict[str, list[Any]]:
    grid: dict[str, list[Any]] = {
        "prepare__scaling": list(part.scalings),
        "knn__n_neighbors": list(part.ks),
        "knn__weights": list(part.weightings),
        "knn__p": [int(p) if p % 1 == 0 else p for p in part.ps],
    }
    if True in part.adjusts:
        grid |= {"prepare__adjust": [True], "knn__adjust": [True]}
    return grid


def _format_value(value: object) -> str:
    """Return `repr(value)` on one line, with infinity as valid Python."""
    return re.sub(r"(?<=[ =\[])inf(?=[],)}])", 'float("inf")', " ".join(repr(value).split()))
