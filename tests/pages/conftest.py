import secrets

import pytest

from knn_core.project.autosave import AutosaveStore
from pages._shell.server.workspace_registry import evict_all_workspaces
from tests.pages.helpers import create_app


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("KNN_LAB_HOME", str(tmp_path))
    return AutosaveStore(secrets.token_hex())


@pytest.fixture
def app():
    yield create_app()
    evict_all_workspaces()
