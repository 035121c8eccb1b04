"""Edits to an `Analysis` preserve its parameters and never leave a stale result."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from knn_core import (
    Analysis,
    InputError,
    Recipe,
    Validation,
    load_project,
    make_experiment,
    read_table,
)
from knn_core.config import edits
from knn_core.limits import MAX_PINS
from knn_core.runtime.cache import result_cache
from knn_core.runtime.errors import AnalysisWarning
from knn_core.samples import get_sample_path
from knn_core.tasks.result_log import list_changes_since
from tests.samples import load_sample


def list_diagnostic_codes(analysis):
    return [diagnostic.code for diagnostic in analysis.resolved.diagnostics]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"target": "specie"}, "Did you mean 'species'"),
        ({"features": ["iland"]}, "Did you mean 'island'"),
        ({"features": ["species", "sex"]}, "cannot be a feature"),
        ({"metric": "rmse"}, "no suitable metric"),
        ({"task": "regression"}, "contains text"),
        ({"threshold": 0.3}, "require a binary target"),
        ({"validation": Validation(group="ilsand")}, "Did you mean 'island'"),
        ({"kinds": {"year": "categroy"}}, "no column type 'categroy'. Did you mean 'category'"),
        ({"k": 2.5}, "Cannot use that k"),
        ({"scaling": "zscore"}, "Cannot use that scaling"),
        ({"fold": 3}, "Did you mean 'folds'"),
    ],
)
def test_invalid_parameter_raises_and_leaves_analysis_unchanged(parameters, message):
    analysis = load_sample("penguins")
    for create_analysis in (analysis.change, partial(load_sample, "penguins")):
        with pytest.raises(InputError, match=message):
            create_analysis(**parameters)
    assert analysis.recipe == Recipe(target="species")


def test_inapplicable_parameter_is_reported_and_stays_in_recipe():
    original_analysis = load_sample(
        "penguins",
        target="sex",
        features=["island", "body_mass_g"],
        metric="roc_auc",
        threshold=0.3,
    )
    with pytest.warns(AnalysisWarning) as warning_records:
        regression_analysis = original_analysis.change(target="body_mass_g")
    assert regression_analysis.setting.features == ("island",)
    assert regression_analysis.metric.name == "rmse"
    messages = [str(record.message) for record in warning_records]
    assert "Your metric, 'ROC AUC', does not suit 'body_mass_g'." in messages

    restored_analysis = regression_analysis.change(k=7).change(target="sex", k=5)
    assert restored_analysis.recipe == original_analysis.recipe
    assert restored_analysis.resolved.diagnostics == ()
    assert restored_analysis.score() == original_analysis.score()


@pytest.mark.parametrize("layout", [{"header_row": 2}, {"encoding": "cp1252"}, {"separator": ","}])
def test_reverted_layout_change_preserves_recipe_bookmarks_and_sweep(layout):
    original_analysis = load_sample(
        "penguins", kinds={"year": "category"}, column_gaps={"sex": ["male"]}, ks=[3]
    )
    original_analysis = original_analysis.change(task="classification", metric="f1_macro").pin()
    sweep = original_analysis.sweep()
    changed_analysis = original_analysis.change(**layout)
    assert ("missing columns" in list_diagnostic_codes(changed_analysis)) == (
        "header_row" in layout
    )

    restored_analysis = changed_analysis.change(**dict.fromkeys(layout))
    assert restored_analysis.recipe == original_analysis.recipe
    assert restored_analysis.bookmarks == original_analysis.bookmarks
    assert restored_analysis.last_sweep is sweep


def test_sweep_is_invalidated_only_by_used_columns_or_split():
    analysis = load_sample("penguins", leave_out=["year"], ks=[3], scalings=["z-score", "learned"])
    sweep = analysis.sweep()
    retyped_analysis = analysis.change(kinds={"year": "category"}, column_gaps={"year": ["2007"]})
    weighted_analysis = analysis.change(scaling="learned", multipliers={"sex": 4})
    assert retyped_analysis.last_sweep is weighted_analysis.last_sweep is sweep

    missing_marker_analysis = analysis.change(gaps=["181"])
    assert missing_marker_analysis.last_sweep is None
    assert list_changes_since(sweep, missing_marker_analysis.resolved) == ["reading"]

    grouped_analysis = analysis.change(group="year", folds=2)
    assert grouped_analysis.last_sweep is None
    assert list_changes_since(sweep, grouped_analysis.resolved) == ["validation"]


def test_multiplier_without_learned_scaling_is_reported_and_does_not_affect_sweep():
    unweighted_analysis = load_sample("penguins", target="body_mass_g")
    weighted_analysis = unweighted_analysis.change(multipliers={"species": 0})
    assert list_diagnostic_codes(weighted_analysis) == ["inapplicable multipliers"]
    sweep = weighted_analysis.sweep(auto=True)
    np.testing.assert_array_equal(
        sweep.fold_scores, unweighted_analysis.sweep(auto=True).fold_scores
    )
    assert weighted_analysis.use(sweep.setting(0)).recipe.tuning.multipliers == {"species": 0}
    last_config = sweep.setting(len(sweep.cells) - 1)
    assert weighted_analysis.use(last_config).score() == pytest.approx(sweep.scores[-1])


def test_removing_group_restores_its_column_after_feature_edits():
    grouped_analysis = load_sample("sacramento", group="zip")
    assert "zip" not in grouped_analysis.setting.features
    selected_features = [name for name in grouped_analysis.setting.features if name != "beds"]
    ungrouped_analysis = grouped_analysis.edit(edits.select_features, selected_features).change(
        group=None
    )
    default_features = load_sample("sacramento").setting.features
    assert set(default_features) - set(ungrouped_analysis.setting.features) == {"beds"}


def test_pin_above_limit_raises_input_error():
    analysis = load_sample("wine")
    for k in range(1, MAX_PINS + 1):
        analysis = analysis.change(k=k).pin()
    assert len(analysis.bookmarks.pins) == 8
    with pytest.raises(InputError, match="Remove one first"):
        analysis.change(k=MAX_PINS + 1).pin()


@pytest.mark.parametrize("source_type", ["Table", "DataFrame"])
def test_mutating_source_affects_only_analyses_created_afterwards(source_type):
    table = read_table(get_sample_path("wine"))
    source = table if source_type == "Table" else table.frame.copy()
    frame = table.frame if source_type == "Table" else source
    pre_mutation_analysis = Analysis(source, target="alcohol")
    expected_score = pre_mutation_analysis.score()

    frame.loc[:, "proline"] = frame["alcohol"].round() * 100
    post_mutation_analysis = Analysis(source, target="alcohol", features=["proline"])
    copy_analysis = Analysis(frame.copy(), target="alcohol", features=["proline"])
    assert post_mutation_analysis.score() == pytest.approx(copy_analysis.score(), rel=0.2)
    assert (
        post_mutation_analysis.score()
        < 0.7 * pre_mutation_analysis.change(features=["proline"]).score()
    )
    result_cache.clear()
    assert pre_mutation_analysis.score() == expected_score


def test_column_names_and_option_values_ignore_case_and_whitespace():
    analysis = load_sample("penguins", target="YEAR ", task="Regression", kinds={"Sex": "Text"})
    assert analysis.target == "year"
    assert analysis.task == "regression"
    assert analysis.table.schema["sex"].column_type == "text"


def test_parameters_accept_numpy_scalars_and_arrays():
    assert load_sample("wine", k=np.int64(7), p=np.float32(1), ks=np.arange(1, 4)).setting.k == 7
    assert make_experiment(read_table(get_sample_path("wine"))).setting(k=np.int64(7)).k == 7


def test_predict_emits_diagnostics_as_warnings_at_call_site():
    row = {"island": "Atlantis", "body_mass_g": 40_000}
    with pytest.warns(AnalysisWarning) as warning_records:
        load_sample("penguins", features=list(row)).predict(row)
    messages = " ".join(str(record.message) for record in warning_records)
    assert "did not occur" in messages
    assert "far outside" in messages
    assert warning_records[0].filename == __file__


@pytest.mark.parametrize("label_type", ["bool", "integer category", "numeric string"])
def test_predict_accepts_every_row_format_and_preserves_label_dtype(label_type):
    features = np.random.default_rng(0).normal(size=(80, 2))
    is_positive = features[:, 0] > 0
    labels = {
        "bool": is_positive,
        "integer category": pd.Categorical(np.where(is_positive, 10, 0)),
        "numeric string": np.where(is_positive, "2", "1").astype(object),
    }[label_type]
    analysis = Analysis(pd.DataFrame(features).assign(y=labels), target="y", features=[0, 1])
    analysis = load_project(analysis.to_bytes())
    row_dicts = [{0: 2.0, 1: 0.0}, {0: -2.0, 1: 0.0}]
    for rows in (row_dicts, pd.DataFrame(row_dicts), pd.DataFrame(row_dicts).to_dict("list")):
        assert analysis.predict(rows).tolist() == [max(labels), min(labels)]
    assert analysis.predict(pd.Series(row_dicts[0])).dtype == np.asarray(labels).dtype
