"""A recipe round-trips through every serialization, and scores the same in every interface."""

import json
import math
import pickle
import runpy
import sys
from urllib.parse import parse_qsl

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec import structs

from knn_core import Analysis, Recipe, load_project
from knn_core.cli import main
from knn_core.recipe.frozen_config import FrozenConfig
from knn_core.recipe.model_config import WEIGHTS
from knn_core.render.messages.metrics import format_score
from knn_core.render.script import render_script
from knn_core.samples import get_sample_path
from pages._shell.server.workspace_registry import evict_all_workspaces
from pages._shell.state.links import apply_link, build_link_query
from pages._shell.state.loading import create_sample_analysis, open_sample
from pages._shell.state.workspace import Workspace
from tests.pages.helpers import create_app, get_live_charts_payload, get_page_text, get_workspace

PENGUIN_COLUMNS = st.sampled_from(
    ["island", "bill_length_mm", "bill_depth_mm", "flipper_length_mm", "year"]
)
P_VALUES = st.sampled_from([1, 1.5, 2, 2.7, math.inf])


def create_basic_strategy(column_names, **extra_strategies):
    """Return a strategy for recipe parameters. `column_names` is a strategy for one name."""
    return st.fixed_dictionaries(
        {},
        optional={
            "features": st.lists(column_names, min_size=1, max_size=4, unique=True),
            "scaling": st.sampled_from(["none", "min-max", "learned"]),
            "k": st.integers(1, 40),
            "weights": st.sampled_from(WEIGHTS),
            "p": P_VALUES,
            "drop_gaps": st.booleans(),
            "test_share": st.sampled_from([0.1, 0.33]),
            "folds": st.integers(2, 4),
            "seed": st.integers(0, 2**32 - 1),
            "gaps": st.lists(st.sampled_from(["181", "Dream"]), unique=True),
            "kinds": st.just({"year": "category"}),
            **extra_strategies,
        },
    )


def create_extended_strategy(column_names, **extra_strategies):
    """Add the parameters that `build_cli_options` does not convert."""
    missing_markers = st.lists(st.text(max_size=3), max_size=2)
    return create_basic_strategy(
        column_names,
        multipliers=st.dictionaries(column_names, st.floats(0, 4), max_size=2),
        leave_out=st.lists(column_names, max_size=1),
        column_gaps=st.dictionaries(column_names, missing_markers, max_size=2),
        positive=st.just("male"),
        threshold=st.floats(0.01, 0.99),
        ps=st.lists(P_VALUES, unique=True),
        every_k=st.booleans(),
        day_first=st.booleans(),
        separator=st.just(","),
        **extra_strategies,
    )


def build_cli_options(parameters, config):
    """`config` supplies every hyperparameter, so that the sweep has exactly one candidate."""
    options = []
    for name in ("k", "weights", "p", "scaling"):
        options += [f"--{name}", str(getattr(config, name))]
    for name in parameters.keys() & {"test_share", "folds", "seed"}:
        options += [f"--{name.replace('_', '-')}", str(parameters[name])]
    if "features" in parameters:
        options += ["--features", *parameters["features"]]
    if config.drop_gaps:
        options.append("--drop-gaps")
    if "kinds" in parameters:
        options += ["--type", "year=category"]
    return options + [f"--gap={marker}" for marker in parameters.get("gaps", ())]


@given(create_extended_strategy(st.text(), target=st.text(), group=st.text()))
def test_recipe_round_trips_through_strict_json_pickle_and_dict(parameters):
    recipe = Recipe().change(**parameters)
    decoded_recipe = Recipe.from_dict(json.loads(recipe.to_json(), parse_constant=pytest.fail))
    assert decoded_recipe == recipe
    assert hash(decoded_recipe) == hash(recipe)
    assert pickle.loads(pickle.dumps(recipe)) == recipe
    assert Recipe().change(**recipe.to_dict()) == recipe


@settings(max_examples=20)
@given(create_extended_strategy(PENGUIN_COLUMNS))
def test_recipe_round_trips_through_link_and_project(parameters):
    source_workspace = Workspace(create_sample_analysis("penguins"))
    source_workspace.update_recipe(target="sex", **parameters)
    source_workspace.apply_edit(Analysis.pin)
    source_workspace.update_view(training_score=True, x_feature="year")
    destination_workspace = Workspace(create_sample_analysis("wine"))
    apply_link(destination_workspace, dict(parse_qsl(build_link_query(source_workspace))))
    assert destination_workspace.view == source_workspace.view

    expected_analysis = source_workspace.analysis
    restored_analyses = [destination_workspace.analysis]
    if expected_analysis.setting.features:  # An analysis without features cannot be saved.
        restored_analyses.append(load_project(expected_analysis.to_bytes()))
    for restored_analysis in restored_analyses:
        assert restored_analysis.recipe == expected_analysis.recipe
        assert restored_analysis.bookmarks == expected_analysis.bookmarks
        assert restored_analysis.setting == expected_analysis.setting


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    parameters=create_basic_strategy(PENGUIN_COLUMNS),
    target=st.sampled_from(["sex", "body_mass_g"]),
)
def test_every_interface_computes_same_scores(parameters, target, capsys, monkeypatch, tmp_path):
    """Each interface reads the table into its own cache namespace, so none reuses a result."""
    path = str(get_sample_path("penguins"))
    analysis = Analysis(path, target=target, **parameters)
    cv_score = analysis.score()
    test_score = analysis.evaluate().score
    expected_scores = pytest.approx([cv_score, test_score])

    frame_analysis = Analysis(pd.read_csv(path), target=target, **parameters)
    assert [frame_analysis.score(), frame_analysis.evaluate().score] == expected_scores

    capsys.readouterr()  # Discard the output of the previous Hypothesis example.
    options = build_cli_options(parameters, analysis.setting)
    assert main(["sweep", path, "--target", target, "--json", *options]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert [summary["cv_score"], summary["test_score"]] == expected_scores

    script_path = tmp_path / "script.py"
    script_path.write_text(render_script(analysis.summarize()), "utf-8")
    monkeypatch.setattr(sys, "argv", [script_path.name, path])
    script_globals = runpy.run_path(str(script_path))
    assert [script_globals["cv_score"], script_globals["test_score"]] == expected_scores

    app = create_app()
    try:
        workspace = get_workspace(app)
        open_sample(workspace, "penguins")
        workspace.update_recipe(target=target, **parameters)
        get_page_text(app, workspace, "tune")
        displayed_scores = get_live_charts_payload(app)["frames"]["score_labels"]
        evaluate_text = get_page_text(app, workspace, "evaluate")
    finally:
        evict_all_workspaces()
    assert displayed_scores[analysis.setting.k - 1] == format_score(analysis.metric, cv_score)
    assert f"is {format_score(analysis.metric, test_score)} (95%" in evaluate_text


def test_recipe_mappings_are_immutable():
    with pytest.raises(TypeError, match="is read-only"):
        Recipe().change(kinds={"a": "text"}).reading.kinds["b"] = "date"


def test_parameter_names_are_unique_across_recipe_sections():
    sections = [value for value in structs.astuple(Recipe()) if isinstance(value, FrozenConfig)]
    names = [name for section in (Recipe(), *sections) for name in section.__struct_fields__]
    assert len(names) == len(set(names))
