"""Undo history, links, uploads, eviction, and edits during a running sweep."""

import math
import threading
from functools import partial

import numpy as np
import pandas as pd
import pytest

from knn_core import Analysis, InputError, Recipe, limits
from knn_core.dataset.sources import File
from knn_core.recipe.bookmarks import Scenario
from knn_core.render.messages.diagnostics import format_message
from knn_core.samples import get_sample_path
from pages._shell.server import workspace_registry
from pages._shell.state.links import apply_link
from pages._shell.state.loading import (
    create_sample_analysis,
    open_file,
    open_sample,
    reload_table,
    reset_recipe,
)
from pages._shell.state.sweep_job import start_sweep
from pages._shell.state.workspace import Workspace
from tests.samples import load_sample

HOUSES = pd.read_csv(get_sample_path("sacramento"))


def to_csv_file(frame, name="houses.csv"):
    return File(name, frame.to_csv(index=False).encode())


@pytest.fixture
def workspace():
    return Workspace(create_sample_analysis("penguins"))


@pytest.fixture
def unblock_sweep(monkeypatch):
    """Block all sweeps, and yield a function that unblocks them and waits for one to finish."""
    unblocked_event = threading.Event()
    run_sweep = Analysis.sweep

    def run_sweep_when_unblocked(*args, **kwargs):
        unblocked_event.wait()
        return run_sweep(*args, **kwargs)

    def unblock_and_wait(sweep):
        unblocked_event.set()
        sweep.job.wait_until_done()

    monkeypatch.setattr(Analysis, "sweep", run_sweep_when_unblocked)
    yield unblock_and_wait
    unblocked_event.set()


def test_undo_and_redo_restore_every_edit_and_table(workspace):
    def get_state():
        analysis = workspace.analysis
        return analysis.table.name, analysis.recipe, analysis.bookmarks, analysis.score()

    states = [get_state()]
    for action in (
        partial(workspace.update_recipe, k=9),
        partial(workspace.apply_edit, Analysis.pin),
        partial(open_file, workspace, to_csv_file(HOUSES)),
        partial(reload_table, workspace, kinds={"beds": "category"}),
        partial(workspace.apply_edit, Analysis.mark, open_scenario=Scenario(3)),
        partial(open_sample, workspace, "wine"),
    ):
        action()
        states.append(get_state())

    # The last call in each loop has an empty stack and must be a no-op.
    for expected in [*reversed(states[:-1]), states[0]]:
        workspace.undo()
        assert get_state() == expected
    for expected in [*states[1:], states[-1]]:
        workspace.redo()
        assert get_state() == expected


def test_undo_stack_drops_oldest_files_at_byte_limit(workspace, monkeypatch):
    monkeypatch.setattr(limits, "UNDO_BYTES", 150_000)
    for row_count in range(900, 906):
        open_file(workspace, to_csv_file(HOUSES[:row_count]))
    assert len(workspace.history.undo_stack) == 2


def test_only_similar_file_inherits_recipe(workspace):
    open_file(workspace, to_csv_file(HOUSES[:800]))
    workspace.update_recipe(target="sqft", k=9)
    previous_test_rows = set(workspace.analysis.test_rows)
    open_file(workspace, to_csv_file(HOUSES, "next.csv"))
    assert (workspace.analysis.setting.k, workspace.recipe_source_name) == (9, "houses.csv")
    assert previous_test_rows < set(workspace.analysis.test_rows)
    reset_recipe(workspace)
    assert workspace.analysis.recipe == Recipe()
    workspace.undo()
    open_file(workspace, File.from_source(get_sample_path("wine")))
    assert (workspace.analysis.recipe, workspace.recipe_source_name) == (Recipe(), None)


def test_next_upload_inherits_day_first_option(workspace):
    dates = [f"0{index % 9 + 1}/01/{2000 + index}" for index in range(30)]
    frame = pd.DataFrame({"day": dates, "y": np.arange(30) ** 1.5})
    open_file(workspace, to_csv_file(frame[:20]), day_first=False)
    open_file(workspace, to_csv_file(frame))
    assert workspace.read_failure is None
    assert workspace.analysis.table.frame["day"].dt.month.max() == 9


@pytest.mark.parametrize("auto_tune", [False, True])
def test_sweep_completes_after_metric_change(workspace, unblock_sweep, auto_tune):
    start_sweep(workspace, auto_tune=auto_tune)
    workspace.update_recipe(metric="f1_macro")
    unblock_sweep(workspace.running_sweep)
    sweeps = workspace.analysis.log.find_sweeps(workspace.analysis.resolved)
    assert [sweep.metric.name for sweep in sweeps] == ["accuracy"]


@pytest.mark.parametrize("is_k_edited", [False, True])
def test_auto_tune_applies_best_config_unless_k_was_edited(workspace, unblock_sweep, is_k_edited):
    start_sweep(workspace, auto_tune=True)
    if is_k_edited:
        workspace.update_recipe(k=77)
    unblock_sweep(workspace.running_sweep)
    result = workspace.analysis.last_sweep
    expected = result.base_config.change(k=77) if is_k_edited else result.setting(result.best)
    assert workspace.analysis.setting == expected


def test_cancel_in_copied_workspace_does_not_cancel_original_sweep(
    workspace, unblock_sweep, monkeypatch
):
    monkeypatch.setattr(Workspace, "is_connected", True)
    start_sweep(workspace)
    workspace_copy = workspace.copy()
    sweep = workspace.running_sweep
    workspace_copy.running_sweep.cancel(workspace_copy)
    unblock_sweep(sweep)
    assert len(workspace.analysis.log.sweeps) == 1
    assert len(workspace_copy.analysis.log.sweeps) == 0


@pytest.mark.parametrize(
    "query", [{"sample": "../x"}, {"sample": "titanic", "state": '{"experiment": {}'}]
)
def test_malformed_link_raises_and_leaves_workspace_unchanged(workspace, query):
    with pytest.raises(InputError, match="link is incomplete"):
        apply_link(workspace, query)
    assert workspace.sample_name == "penguins"


def test_link_from_first_release_is_migrated(workspace):
    state = (
        '{"experiment":{"target":"Survived","task":"classification","test_share":0.2,"folds":3,'
        '"seed":0,"group":null,"forward":false,"time":null},"setting":{"features":["Age","Sex"],'
        '"scaling":"none","k":9,"weights":"distance","p":"inf","drop_gaps":false,'
        '"multipliers":[]},"metric":"roc_auc"}'
    )
    apply_link(workspace, {"sample": "titanic", "state": state})
    parameters = {"scaling": "none", "k": 9, "weights": "distance", "p": math.inf, "folds": 3}
    expected = load_sample("titanic", features=["Age", "Sex"], metric="roc_auc", **parameters)
    assert workspace.analysis.score() == expected.score()


@pytest.fixture
def registry(monkeypatch):
    """Replace the registry's contents with one workspace for each of three visitors."""
    workspaces = {
        (visitor_id, "tab"): Workspace(create_sample_analysis("wine")) for visitor_id in "abc"
    }
    monkeypatch.setattr(workspace_registry, "_workspaces", workspaces)
    return workspaces


def test_idle_workspace_is_evicted_and_its_sweep_cancelled(registry, unblock_sweep):
    idle_workspace = registry["a", "tab"]
    start_sweep(idle_workspace)
    job = idle_workspace.running_sweep.job
    idle_workspace.last_access_time -= limits.IDLE_SECONDS + 1
    workspace_registry.evict_idle_workspaces()
    assert len(registry) == 2
    assert job.is_cancelled


def test_upload_above_memory_limit_raises_input_error(registry, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_BYTES", 100_000)
    workspace_registry.require_capacity(File("small", bytes(10_000)), registry["a", "tab"])
    with pytest.raises(InputError, match="memory for tables is full"):
        workspace_registry.require_capacity(File("large", bytes(40_000)), registry["a", "tab"])


def test_upload_within_memory_limit_does_not_evict_disconnected_workspace(registry):
    registry["a", "disconnected"] = Workspace(create_sample_analysis("penguins"))
    workspace_registry.require_capacity(File("small", bytes(10)), registry["a", "tab"])
    assert ("a", "disconnected") in registry


def test_missing_target_is_reported_and_recipe_is_inherited(workspace):
    open_file(workspace, to_csv_file(HOUSES))
    workspace.update_recipe(k=9)
    open_file(workspace, to_csv_file(HOUSES.rename(columns={"price": "sale_price"})))
    message = format_message(workspace.analysis.resolved.diagnostics[0])
    assert "no 'price', which you chose as the target" in message
    assert (workspace.analysis.target, workspace.analysis.setting.k) == ("sale_price", 9)
