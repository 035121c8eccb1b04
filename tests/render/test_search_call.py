"""The displayed `KNNGridSearchCV` call reproduces its sweep."""

import math

import pytest
from sklearn.pipeline import Pipeline

from knn_core import Analysis, KNNClassifier, KNNGridSearchCV, KNNRegressor, Preparer
from knn_core.render.search_call import format_search_call
from knn_core.samples import get_sample_path

SMALL_GRID = {"ks": [1, 4, 9], "ps": [1, math.inf]}


@pytest.mark.parametrize(
    ("sample_name", "parameters", "auto"),
    [
        ("penguins", {"target": "body_mass_g", **SMALL_GRID}, False),
        ("titanic", {"target": "Survived", "metric": "roc_auc", **SMALL_GRID}, False),
        ("penguins", {"target": "body_mass_g", "metric": "median_miss", **SMALL_GRID}, False),
        ("penguins", {"target": "body_mass_g", "adjust": True, "match": ["species"]}, False),
        ("penguins", {"target": "sex", "metric": "accuracy"}, True),
    ],
    ids=["regression", "classification", "custom_scorer", "adjusted_and_matched", "auto_tune"],
)
def test_search_call_gives_best_score_and_index_of_sweep(sample_name, parameters, auto):
    analysis = Analysis(get_sample_path(sample_name), **parameters)
    experiment, sweep = analysis.experiment, analysis.sweep(auto=auto)
    X_train, y_train = experiment.data(analysis.setting.features, experiment.train_rows)
    imported_classes = KNNClassifier, KNNGridSearchCV, KNNRegressor, Pipeline, Preparer
    variables = {imported.__name__: imported for imported in imported_classes}
    variables |= {"experiment": experiment, "X_train": X_train, "y_train": y_train}
    code = format_search_call(sweep, experiment.labeled_data)
    exec(code, variables)
    search = variables["search"]
    assert search.best_index_ == sweep.best
    assert search.best_score_ == pytest.approx(sweep.selection_scores[sweep.best], rel=1e-9)
    assert f"search.best_score_      # {search.best_score_:.6g}\n" in code
    assert f"search.best_index_      # {search.best_index_}\n" in code
