"""The pages that display an `AnalysisResult` or add to the log."""

import numpy as np
import pytest

from knn_core.course import COURSE_STEPS
from knn_core.dataset.sources import File
from knn_core.render.messages.controls import Interface
from knn_core.render.messages.diagnostics import format_message
from knn_core.render.messages.metrics import format_score
from pages._shell.server.workspace_registry import evict_all_workspaces
from pages._shell.state.course import go_to_step
from pages._shell.state.loading import open_file
from tests.benchmarks import honesty
from tests.pages.helpers import create_app, get_page_text, get_workspace, run_sweep


@pytest.fixture
def app():
    yield create_app()
    evict_all_workspaces()


def test_evaluate_page_displays_test_score_and_score_diagnostics(app):
    workspace = get_workspace(app)
    frame = honesty.make_plain_dated(np.random.default_rng(0), 60)
    open_file(workspace, File("table.csv", frame.to_csv(index=False).encode()))
    workspace.update_recipe(target="y", forward=False, where="y != 0")
    run_sweep(app, workspace)
    text = get_page_text(app, workspace, "evaluate")
    result = workspace.analysis.summarize()
    diagnostics = {item.code: item for item in result.filter_diagnostics + result.score_diagnostics}
    assert format_score(workspace.analysis.metric, result.test_score) in text
    assert diagnostics.keys() == {"target filtered", "k capped", "later dates", "small test"}
    for diagnostic in diagnostics.values():
        assert text.count(format_message(diagnostic, Interface.DASHBOARD)) == 1


@pytest.mark.parametrize(
    ("page", "job_name"), [("evaluate", "compute_test_results"), ("class", "sweep")]
)
def test_job_is_not_restarted_when_its_result_is_logged(app, page, job_name):
    workspace = get_workspace(app)
    sweep_step = next(step for step in COURSE_STEPS if not step.editable_parameters)
    go_to_step(workspace, COURSE_STEPS.index(sweep_step) + 1)
    app.switch_page(f"../{page}.py").run()
    job = workspace.jobs[job_name]
    get_page_text(app, workspace, page)
    assert workspace.jobs[job_name] is job


def test_export_page_renders_report_and_script(app):
    workspace = get_workspace(app)
    get_page_text(app, workspace, "export")
    assert "<h1>Predicting Survived</h1>" in workspace.jobs["create_report"].future.result()
    assert "KNNClassifier(" in app.code[0].value
