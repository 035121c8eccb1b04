"""Saving, restoring, deleting and pruning autosaves."""

import errno
import os
import time
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import streamlit as st

from knn_core import Analysis, InputError, limits
from knn_core.dataset.sources import File
from knn_core.project.autosave import AutosaveStore, prune_autosaves
from knn_core.samples import get_sample_path
from pages._shell.server import autosave
from pages._shell.state.links import apply_link
from pages._shell.state.loading import create_sample_analysis, open_file, reset_recipe
from pages._shell.state.sweep_job import start_sweep
from pages._shell.state.workspace import Workspace

HOUSES = pd.read_csv(get_sample_path("sacramento"))
SECONDS_PER_DAY = 86_400
GROUP_AND_OTHER_PERMISSIONS = 0o077


@pytest.fixture
def workspace(store):
    on_change = partial(autosave.schedule_save, store)
    return Workspace(create_sample_analysis("wine"), on_change=on_change)


def upload_houses(workspace, row_count):
    data = HOUSES[:row_count].to_csv(index=False).encode()
    open_file(workspace, File(f"{row_count}.csv", data))
    autosave.flush_writes()


def list_file_names(store):
    return [summary.file_name for summary in store.list_recent()]


def restore_k(store, autosave_id):
    analysis, _ = autosave.restore_autosave(store, autosave_id)
    return analysis.setting.k


@pytest.mark.parametrize("reopen_as_project", [False, True])
def test_autosave_restores_all_state_and_is_private(workspace, store, reopen_as_project):
    upload_houses(workspace, 800)
    upload_houses(workspace, 900)
    if reopen_as_project:
        open_file(workspace, File("p.knnlab", workspace.analysis.to_bytes()))
    workspace.update_recipe(k=9, kinds={"beds": "category"}, ks=[2, 4])
    workspace.apply_edit(Analysis.pin)
    workspace.update_view(x_feature="sqft")
    start_sweep(workspace)
    while workspace.running_sweep:
        time.sleep(0.05)
    workspace.request_autosave()
    autosave.flush_writes()

    restored, restored_view = autosave.restore_autosave(store, store.list_recent()[0].name)
    expected = workspace.analysis
    assert restored.recipe == expected.recipe
    assert restored.bookmarks == expected.bookmarks
    assert restored_view == workspace.view
    assert restored.test_rows.tolist() == expected.test_rows.tolist()
    np.testing.assert_array_equal(restored.last_sweep.fold_scores, expected.last_sweep.fold_scores)

    if os.name != "nt":
        paths = [store.directory.parent, *store.directory.parent.rglob("*")]
        assert {path.stat().st_mode & GROUP_AND_OTHER_PERMISSIONS for path in paths} == {0}
    assert list_file_names(AutosaveStore("another visitor")) == []


def test_deleted_autosave_is_not_rewritten_until_resumed(workspace, store, tmp_path):
    upload_houses(workspace, 800)
    autosave.delete_autosave(store, workspace.autosave_id)
    workspace_copy = replace(workspace.copy(), on_change=workspace.on_change)
    workspace.update_recipe(k=9)
    workspace_copy.update_recipe(k=9)
    autosave.flush_writes()
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []

    workspace.resume_autosave()
    autosave.flush_writes()
    assert list_file_names(store) == ["800.csv"]


def test_recipe_reset_and_link_do_not_overwrite_autosave(workspace, store):
    upload_houses(workspace, 800)
    workspace.update_recipe(k=9)
    reset_recipe(workspace)
    apply_link(workspace, {"sample": "titanic"})
    autosave.flush_writes()
    assert sorted(restore_k(store, summary.name) for summary in store.list_recent()) == [5, 9]


def test_autosave_expires_30_days_after_last_access(workspace, store):
    for row_count in (100, 200, 300):
        upload_houses(workspace, row_count)
    for summary, age_days in zip(store.list_recent(), (29, 31, 31), strict=True):
        timestamp = time.time() - age_days * SECONDS_PER_DAY
        os.utime(store.directory / f"{summary.name}.json", (timestamp, timestamp))
        if summary.file_name == "200.csv":
            autosave.restore_autosave(store, summary.name)  # Resets the age.
    prune_autosaves()
    assert list_file_names(store) == ["200.csv", "300.csv"]
    assert len(list(store.directory.iterdir())) == 4  # A JSON file and a table per autosave.


@pytest.mark.parametrize(
    ("limit_name", "value"), [("AUTOSAVE_BYTES", 130_000), ("AUTOSAVE_ENTRIES", 2)]
)
def test_oldest_autosave_is_evicted_at_limit(workspace, store, monkeypatch, limit_name, value):
    monkeypatch.setattr(limits, limit_name, value)
    for row_count in (900, 901, 902):
        upload_houses(workspace, row_count)
    assert list_file_names(store) == ["902.csv", "901.csv"]


def test_failed_write_is_reported_and_preserves_previous_autosave(workspace, store, monkeypatch):
    def raise_disk_full(_file_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    upload_houses(workspace, 800)
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    workspace.update_recipe(k=9)
    autosave.flush_writes()
    assert workspace.autosave_error == "No space left on device"
    assert restore_k(store, workspace.autosave_id) == 5


def test_corrupt_autosave_raises_input_error(workspace, store):
    upload_houses(workspace, 800)
    next(store.directory.glob("*.table")).write_bytes(b"")
    with pytest.raises(InputError, match="could not be opened"):
        autosave.restore_autosave(store, workspace.autosave_id)


@pytest.mark.parametrize(
    ("override", "address", "allowed_hosts", "expected"),
    [
        ("", "127.0.0.1", ["localhost"], True),
        ("0", "127.0.0.1", ["localhost"], False),
        ("", "0.0.0.0", ["localhost"], False),
        ("", None, ["localhost"], False),
        ("", "127.0.0.1", ["localhost", "knn.test"], False),
        ("1", "0.0.0.0", ["knn.test"], True),
    ],
)
def test_autosave_is_enabled_only_on_loopback_unless_overridden(
    monkeypatch, override, address, allowed_hosts, expected
):
    options = {"server.address": address, "server.allowedHosts": allowed_hosts}
    monkeypatch.setenv("KNN_LAB_AUTOSAVE", override)
    monkeypatch.setattr(st, "get_option", options.get)
    assert autosave.is_enabled() == expected
