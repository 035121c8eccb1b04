"""Projects, autosaves and links of earlier releases. Never regenerate the files in `released/`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from knn_core import Analysis, load_project
from knn_core.config import edits
from knn_core.model.decision import Decision
from knn_core.project.archive import VERSION
from knn_core.project.autosave import AutosaveStore
from knn_core.project.conversion import write_autosave
from knn_core.recipe.bookmarks import Scenario
from pages._shell.server.autosave import restore_autosave
from pages._shell.state.links import apply_link
from pages._shell.state.loading import create_sample_analysis
from pages._shell.state.view_state import ViewState
from pages._shell.state.workspace import Workspace
from tests.project.helpers import compute_results, edit_manifest, forbid_fitting, read_manifest

RELEASED_DIRECTORY = Path(__file__).parent / "released"
PENGUIN_PROJECTS = ["version-1-learned", "version-1-plain", "version-2-adjusted"]
# Release 514f8f4 saved one analysis of houses.csv as this project and as autosave-version-1.json.
HOUSES_PROJECT = "version-2-complete"


def read_json(stem):
    return json.loads((RELEASED_DIRECTORY / f"{stem}.json").read_text("utf-8"))


def load_released_project(stem):
    return load_project(RELEASED_DIRECTORY / f"{stem}.knnlab")


def assert_houses_analysis_is_restored(analysis):
    expected = read_json(HOUSES_PROJECT)
    assert analysis.score() == pytest.approx(expected["cv_score"])
    assert analysis.evaluator.compute_test_score() == pytest.approx(expected["test_score"])
    new_rows = analysis.table.frame[:8].assign(size=0.3)
    assert analysis.predict(new_rows) == pytest.approx(expected["predictions"])
    assert list(analysis.table.notes) == expected["notes"]
    assert analysis.table.schema["sold"].column_type == "timeline"
    assert analysis.table.schema["pool"].blank_is_false
    assert analysis.recipe.add == {"double age": "age * 2"}

    assert analysis.log.sweeps == (analysis.last_sweep,)
    assert analysis.last_sweep.scores.tolist() == expected["sweep_scores"]

    bookmarks = analysis.bookmarks
    (pin,) = bookmarks.pins
    assert pin.name == "first"
    assert analysis.change(k=9).edit(edits.apply_pin, pin).setting == analysis.setting
    assert bookmarks.scenarios == (
        Scenario(7, edits={"size": 1.5}, unknown=("age",), excluded_neighbors=(3,)),
    )
    assert bookmarks.open_scenario == Scenario(8, excluded_neighbors=(2,))

    # The stored records are of k = 3 and of the current k, so only another k adds to the count.
    evaluation_count = expected["evaluation_count"]
    assert analysis.log.count_evaluations(analysis.resolved) == evaluation_count
    assert analysis.log.count_evaluations(analysis.change(k=3).resolved) == evaluation_count
    assert analysis.log.count_evaluations(analysis.change(k=9).resolved) == evaluation_count + 1


def test_every_released_project_is_tested():
    stems = {path.stem for path in RELEASED_DIRECTORY.glob("*.knnlab")}
    assert stems == {*PENGUIN_PROJECTS, HOUSES_PROJECT}


@pytest.mark.parametrize("stem", PENGUIN_PROJECTS)
def test_released_project_reproduces_results_without_fitting(stem, monkeypatch):
    forbid_fitting(monkeypatch)
    migrated_analysis = load_released_project(stem)
    for analysis in (migrated_analysis, load_project(migrated_analysis.to_bytes())):
        results = compute_results(analysis)
        for key, expected in read_json(stem).items():
            assert results[key] == pytest.approx(expected), key
        pinned_analysis = analysis.edit(edits.apply_pin, analysis.bookmarks.pins[0])
        assert pinned_analysis.setting.features == ("island",)
        assert analysis.table.notes[0].startswith("Read as utf-8")
        if analysis.classes:
            assert analysis.decision == Decision(positive=0, threshold=0.3)


def test_version_2_project_restores_all_state_without_fitting(monkeypatch):
    forbid_fitting(monkeypatch)
    assert_houses_analysis_is_restored(load_released_project(HOUSES_PROJECT))


def test_version_2_project_keeps_all_state_when_saved_in_current_format(monkeypatch):
    forbid_fitting(monkeypatch)
    data = load_released_project(HOUSES_PROJECT).to_bytes()
    assert read_manifest(data)["version"] == VERSION == 3
    assert_houses_analysis_is_restored(load_project(data))


def test_saved_model_and_new_analysis_of_same_table_do_not_affect_each_other():
    def rescale_body_mass(manifest):
        """A refit reproduces the released encoders, so make the stored ones distinguishable."""
        for encoders in manifest["preparations"].values():
            encoders["body_mass_g"]["factor"] *= 1000

    def compute_outputs(analysis):
        return analysis.score(), analysis.predict_proba(analysis.table.frame).tolist()

    def compute_refitted_outputs(project):
        analysis = Analysis(project.table, project.recipe)
        # With equal fingerprints, a shared cache would return the project's encoders.
        assert analysis.experiment.data_fingerprint == project.experiment.data_fingerprint
        return compute_outputs(analysis)

    released_data = (RELEASED_DIRECTORY / "version-1-plain.knnlab").read_bytes()
    expected_score, expected_y_proba = compute_refitted_outputs(load_project(released_data))

    project = load_project(edit_manifest(released_data, rescale_body_mass))
    project_score, project_y_proba = compute_outputs(project)
    assert project_score != pytest.approx(expected_score)
    assert not np.allclose(project_y_proba, expected_y_proba)
    assert compute_refitted_outputs(project) == (expected_score, expected_y_proba)
    assert compute_outputs(project) == (project_score, project_y_proba)


def test_version_1_autosave_restores_all_state(tmp_path, monkeypatch):
    monkeypatch.setenv("KNN_LAB_HOME", str(tmp_path))
    store = AutosaveStore("visitor")
    store.directory.mkdir(parents=True)
    file_digest = read_json("autosave-version-1")["file_digest"]
    shutil.copy(RELEASED_DIRECTORY / "autosave-version-1.json", store.directory / "released.json")
    shutil.copy(RELEASED_DIRECTORY / "houses.csv", store.directory / f"{file_digest}.table")

    (summary,) = store.list_recent()
    assert (summary.file_name, summary.target, summary.tab) == ("houses.csv", "price", "abc")
    migrated_analysis, view = restore_autosave(store, summary.name)
    assert view == ViewState()
    assert migrated_analysis.resolved.inputs.file.content_hash == file_digest
    assert_houses_analysis_is_restored(migrated_analysis)

    write_autosave(
        migrated_analysis.resolved, migrated_analysis.log, store, "resaved", view={}, tab="abc"
    )
    resaved_analysis, _ = restore_autosave(store, "resaved")
    assert_houses_analysis_is_restored(resaved_analysis)


def test_link_from_release_514f8f4_restores_excluded_neighbors():
    state = (
        '{"recipe":{"target":"Survived","features":["Age","Sex"],"tuning":{"k":7},'
        '"grid":{"ks":[3,7],"ps":[2.0]}},'
        '"bookmarks":{"scenarios":[{"row":4,"edits":{"Age":30.0},"struck":[2,9]}],'
        '"open_scenario":{"row":8,"struck":[5]}},'
        '"view":{"across":"Age"},"sweep":[{"ks":[3,7],"ps":[2.0]}]}'
    )
    workspace = Workspace(create_sample_analysis("wine"))
    apply_link(workspace, {"sample": "titanic", "state": state})
    analysis = workspace.analysis
    assert analysis.bookmarks.scenarios == (
        Scenario(4, edits={"Age": 30.0}, excluded_neighbors=(2, 9)),
    )
    assert analysis.bookmarks.open_scenario == Scenario(8, excluded_neighbors=(5,))
    assert analysis.score() == pytest.approx(0.7824466277099191)
    assert analysis.last_sweep.grid[0].ks == (3, 7)
    assert workspace.view == ViewState(x_feature="Age")


def test_course_link_from_release_514f8f4_restores_query_point():
    workspace = Workspace(create_sample_analysis("wine"))
    apply_link(workspace, {"class": '{"spot":[0.25,0.5],"class_step":4}'})
    assert workspace.view == ViewState(query_point=(0.25, 0.5), class_step=4)


def test_version_2_diagnostic_codes_are_migrated():
    def replace_diagnostics(manifest):
        manifest["table"]["notes"] = [{"code": "cut off", "count": 1, "facts": {"row": 9}}]
        manifest["split_notes"] = [{"code": "copies", "count": 3}]

    data = (RELEASED_DIRECTORY / f"{HOUSES_PROJECT}.knnlab").read_bytes()
    analysis = load_project(edit_manifest(data, replace_diagnostics))
    assert "the last line is incomplete (row 9)" in analysis.table.notes[0]
    assert analysis.experiment.split.diagnostics[0].code == "duplicates"
