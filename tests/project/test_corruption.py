"""No single edit to a project or an autosave raises anything but `InputError`."""

import json
import os
import shutil
from functools import partial
from pathlib import Path

import pytest

from knn_core import load_project
from knn_core.project.autosave import AutosaveStore
from knn_core.project.conversion import write_autosave
from pages._shell.server.autosave import restore_autosave
from tests.project.helpers import edit_manifest
from tests.project.mutations import count_outcomes, mutate_json

RELEASED_DIRECTORY = Path(__file__).parent / "released"
SEEDS = range(int(os.environ.get("KNN_LAB_MUTATIONS", "30")))

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


def encode_first_rows(analysis):
    return analysis.table.untransformed.frame[:5].to_csv(index=False).encode()


@pytest.mark.parametrize(
    ("stem", "is_resaved"),
    [
        ("version-2-complete", True),
        ("version-2-complete", False),
        ("version-2-adjusted", False),
        ("version-1-learned", False),
    ],
)
def test_edited_project_opens_or_raises_input_error(stem, is_resaved):
    data = (RELEASED_DIRECTORY / f"{stem}.knnlab").read_bytes()
    original_analysis = load_project(data)
    if is_resaved:
        data = original_analysis.to_bytes()

    def open_mutated_file(seed):
        return load_project(edit_manifest(data, partial(mutate_json, seed=seed), False))

    outcome_counts = count_outcomes(open_mutated_file, encode_first_rows(original_analysis), SEEDS)
    assert set(outcome_counts) <= {"opened", "rejected"}, outcome_counts


@pytest.mark.parametrize("is_resaved", [True, False])
def test_edited_autosave_opens_or_raises_input_error(tmp_path, monkeypatch, is_resaved):
    monkeypatch.setenv("KNN_LAB_HOME", str(tmp_path))
    store = AutosaveStore("visitor")
    store.directory.mkdir(parents=True)
    entry_path = store.directory / "entry.json"
    shutil.copy(RELEASED_DIRECTORY / "autosave-version-1.json", entry_path)
    table_path = store.directory / f"{json.loads(entry_path.read_bytes())['file_digest']}.table"
    shutil.copy(RELEASED_DIRECTORY / "houses.csv", table_path)
    original_analysis, _ = restore_autosave(store, "entry")
    if is_resaved:
        write_autosave(
            original_analysis.resolved, original_analysis.log, store, "entry", view={}, tab="abc"
        )
    entry_bytes = entry_path.read_bytes()

    def open_mutated_file(seed):
        entry = json.loads(entry_bytes)
        mutate_json(entry, seed)
        entry_path.write_text(json.dumps(entry))
        store.list_recent()
        return restore_autosave(store, "entry")[0]

    outcome_counts = count_outcomes(open_mutated_file, encode_first_rows(original_analysis), SEEDS)
    assert set(outcome_counts) <= {"opened", "rejected"}, outcome_counts
