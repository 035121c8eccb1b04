"""Page messages that identify which configuration a displayed result belongs to."""

from dataclasses import replace

import pandas as pd
import pytest

from knn_core import Analysis
from knn_core.dataset.sources import File
from knn_core.recipe.bookmarks import Scenario
from knn_core.render.messages.summaries import describe_config
from knn_core.samples import SAMPLES, get_sample_path
from pages._shell.routes import PAGE_TITLES
from pages._shell.state.loading import load_lesson, open_file
from tests.pages.helpers import click_button, get_page_text, get_workspace, run_sweep


def get_first_scenario(app):
    """Return the first scenario's column of the Predict page's comparison table."""
    return app.dataframe[0].value.set_index("")["Scenario 1"]


def test_evaluate_suggests_best_sweep_config_until_it_is_applied(app):
    workspace = get_workspace(app)
    run_sweep(app, workspace)
    result = workspace.analysis.last_sweep
    best_config = result.setting(result.best)
    expected = f"The sweep's best is {describe_config(best_config)}"
    assert expected in get_page_text(app, workspace, "evaluate")
    click_button(app, "Test the best instead")
    assert workspace.analysis.setting == best_config
    assert "The sweep's best" not in get_page_text(app, workspace, "evaluate")


def test_lesson_describes_pinned_config_and_preserves_sweep(app):
    workspace = get_workspace(app)
    run_sweep(app, workspace)
    load_lesson(workspace)
    assert "for the pinned setting (k = 10)" in get_page_text(app, workspace, "tune")
    assert "Best of 480" in get_page_text(app, workspace, "sweep")


@pytest.mark.parametrize("page", ["evaluate", "predict"])
def test_custom_threshold_is_displayed_with_results(app, page):
    workspace = get_workspace(app)
    assert "your threshold" not in get_page_text(app, workspace, page)
    workspace.update_recipe(threshold=0.15)
    expected = "By your threshold, '1' needs a probability of 15%."
    assert expected in get_page_text(app, workspace, page)


def test_last_heatmap_remains_visible_when_grid_is_empty(app):
    workspace = get_workspace(app)
    run_sweep(app, workspace)
    workspace.update_recipe(ps=[])
    text = get_page_text(app, workspace, "sweep")
    assert "Best of 480" in text
    assert "The grid is empty" in text


def test_stale_sweep_reports_cause_and_can_restore_its_parameters(app):
    workspace = get_workspace(app)
    run_sweep(app, workspace)
    workspace.update_recipe(seed=3, k=9)
    assert "The last sweep was for another validation." in get_page_text(app, workspace, "sweep")
    click_button(app, "Return to its choices")
    assert "In use: k = 9" in get_page_text(app, workspace, "sweep")


def test_marking_value_as_missing_preserves_scenarios(app):
    workspace = get_workspace(app)
    houses = pd.read_csv(get_sample_path("sacramento"))
    houses.loc[0, "sqft"] = 99_999_999
    open_file(workspace, File("houses.csv", houses.to_csv(index=False).encode()))
    workspace.apply_edit(Analysis.mark, scenarios=[Scenario(4, {"beds": 6.0})])
    get_page_text(app, workspace, "data")
    click_button(app, "Treat it as missing")
    assert workspace.analysis.table.frame["sqft"].isna().sum() == 1
    get_page_text(app, workspace, "predict")
    assert get_first_scenario(app)["beds"] == "6"


def test_read_messages_name_the_relevant_widget(app):
    workspace = get_workspace(app)
    rows = "".join(f"{'ask' if index % 2 else index},{index % 7}\n" for index in range(60))
    open_file(workspace, File("t.csv", f"x,y\n{rows}".encode()))
    assert "or “Type” under “How it was read”." in get_page_text(app, workspace, "data")
    open_file(
        workspace, File("t.csv", ("x,y\n" + "Zürich,1\n" * 12).encode("cp1252")), encoding="utf-8"
    )
    assert "Use “Encoding”." in get_page_text(app, workspace, "data")


def test_lesson_headline_is_hidden_when_gain_is_outside_expected_range(app, monkeypatch):
    workspace = get_workspace(app)
    load_lesson(workspace)
    assert "k = 1 overfits" in get_page_text(app, workspace, "tune")
    monkeypatch.setitem(
        SAMPLES, "titanic", replace(SAMPLES["titanic"], relative_gain_range=(-1, -0.5))
    )
    assert "k = 1 overfits" not in get_page_text(app, workspace, "tune")


@pytest.mark.parametrize("page", PAGE_TITLES)
def test_every_page_describes_validation(app, page):
    workspace = get_workspace(app)
    workspace.update_recipe(group="Age", folds=4)
    assert "shuffled in 4 folds, grouped by Age" in get_page_text(app, workspace, page.lower())


def test_top_row_count_is_relative_to_full_table(app):
    workspace = get_workspace(app)
    workspace.update_view(top_count=89, evaluate_view="Errors")
    recall = workspace.analysis.evaluator.compute_class_results().compute_recall_at(89 / 891)
    expected = f"891 rows (10%) and find about **{recall:.0%}**"
    assert expected in get_page_text(app, workspace, "evaluate")
    assert recall <= 89 / 342 + 0.01  # The table has 342 positive rows.


def test_scenario_probability_includes_class_label(app):
    workspace = get_workspace(app)
    workspace.apply_edit(Analysis.mark, scenarios=[Scenario(1)])
    get_page_text(app, workspace, "predict")
    assert get_first_scenario(app)["Probability"].endswith("% for 1")
