"""Damaged autosaves are named and kept, and failed writes are retried."""

import os
from functools import partial
from threading import Event

import pytest

from knn_core import InputError
from knn_core.dataset.sources import File
from knn_core.project.autosave import prune_autosaves
from knn_core.runtime import files
from knn_core.samples import get_sample_path
from pages._shell.server import autosave
from pages._shell.state.loading import create_sample_analysis, open_file
from pages._shell.state.workspace import Workspace

HOUSES = File("houses.csv", get_sample_path("sacramento").read_bytes())
ENTRY_DAMAGES = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "binary": lambda data: b"\xff" * len(data),
    "other k": lambda data: data.replace(b'"k":9', b'"k":8'),
    "other table": lambda data: data.replace(HOUSES.content_hash.encode(), b"0" * 32),
}


@pytest.fixture
def workspace(store):
    on_change = partial(autosave.schedule_save, store)
    workspace = Workspace(create_sample_analysis("wine"), on_change=on_change)
    open_file(workspace, HOUSES)
    workspace.update_recipe(k=9)
    autosave.flush_writes()
    return workspace


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data.replace(b"1", b"2")]
)
def test_damaged_table_is_named_and_repaired_by_new_upload(workspace, store, damage):
    (table_path,) = store.directory.glob("*.table")
    table_path.write_bytes(damage(HOUSES.data))
    with pytest.raises(InputError, match=r"copy of houses\.csv is damaged"):
        autosave.restore_autosave(store, workspace.autosave_id)
    prune_autosaves()
    assert len(list(store.directory.iterdir())) == 2

    open_file(Workspace(create_sample_analysis("wine"), on_change=workspace.on_change), HOUSES)
    autosave.flush_writes()
    assert autosave.restore_autosave(store, workspace.autosave_id)[0].setting.k == 9


@pytest.mark.parametrize("damage", ENTRY_DAMAGES)
def test_damaged_entry_is_listed_and_keeps_its_table_until_deleted(workspace, store, damage):
    (entry_path,) = store.directory.glob("*.json")
    entry_path.write_bytes(ENTRY_DAMAGES[damage](entry_path.read_bytes()))
    prune_autosaves()
    (summary,) = store.list_recent()
    assert summary.is_damaged
    with pytest.raises(InputError, match=f"{entry_path.name}, is damaged"):
        autosave.restore_autosave(store, summary.name)
    assert next(store.directory.glob("*.table")).read_bytes() == HOUSES.data

    store.delete(summary.name)
    assert not store.directory.exists()


@pytest.mark.parametrize("denial_count", [2, 6], ids=["rename retried", "autosave retried"])
def test_write_succeeds_once_reader_closes_file(workspace, store, monkeypatch, denial_count):
    denials, replace_file, is_replaced = iter(range(denial_count)), os.replace, Event()

    def replace_unless_denied(source, destination):
        if next(denials, None) is not None:
            raise PermissionError(13, "Access is denied")
        replace_file(source, destination)
        is_replaced.set()

    monkeypatch.setattr(os, "replace", replace_unless_denied)
    monkeypatch.setattr(files, "_REPLACE_DELAYS_SECONDS", (0, 0))
    monkeypatch.setattr(autosave, "_RETRY_DELAYS_SECONDS", (0, 0) if denial_count > 2 else ())
    workspace.update_recipe(k=11)
    assert is_replaced.wait(60)
    autosave.flush_writes()
    assert workspace.autosave_error is None
    assert autosave.restore_autosave(store, workspace.autosave_id)[0].setting.k == 11
