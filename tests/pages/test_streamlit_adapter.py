"""Detects changes to the Streamlit internals that `streamlit_adapter` depends on."""

import inspect
from functools import partial

from streamlit import net_util
from streamlit.runtime import Runtime
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.web.server import server_util

from pages._shell import streamlit_adapter
from tests.pages.helpers import get_workspace


def list_parameter_names(function):
    return list(inspect.signature(function).parameters)


def test_session_id_is_set_only_during_script_run(app):
    assert get_workspace(app).session_id != ""
    assert streamlit_adapter.get_session_id() == ""


def test_runtime_signatures_match_adapter_calls():
    remove_file = MemoryUploadedFileManager.remove_file
    assert list_parameter_names(Runtime.is_active_session) == ["self", "session_id"]
    assert isinstance(Runtime.uploaded_file_mgr, property)
    assert list_parameter_names(remove_file) == ["self", "session_id", "file_id"]


def test_disable_ip_lookup_prevents_lookup_for_unknown_origin(monkeypatch):
    lookup_calls = []
    for name in ("get_external_ip", "get_internal_ip"):
        monkeypatch.setattr(net_util, name, partial(lookup_calls.append, name))
    assert not server_util.is_url_from_allowed_origins("http://elsewhere.test")
    assert len(lookup_calls) == 2

    streamlit_adapter.disable_ip_lookup()
    assert not server_util.is_url_from_allowed_origins("http://elsewhere.test")
    assert len(lookup_calls) == 2
