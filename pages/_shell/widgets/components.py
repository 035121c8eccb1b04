"""Custom JavaScript components, which render payloads that `knn_core` computes."""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st

from pages._shell.widgets.controls import register_callback

type ComponentMessage = dict[str, Any]

_COMPONENTS_DIRECTORY = Path(__file__).parents[1] / "components"
# A component must be a single ES module, so its scripts are concatenated in dependency order.
_SCRIPTS_BY_COMPONENT = {
    "live": ("state", "channel", "sliders", "plot", "curve", "surface", "charts", "main"),
    "columns": ("columns",),
    "keys": ("keys",),
}


def render_component(
    name: str,
    key: str,
    data: dict[str, Any],
    on_message: Callable[[ComponentMessage], object] | None = None,
) -> None:
    """Render the component `name`. Its messages are passed to `on_message` before the rerun."""

    def dispatch_message() -> None:
        if on_message:
            on_message(get_last_message(key))

    callback = register_callback(key, dispatch_message)
    payload = data | {"acknowledged_id": get_last_message(key).get("id")}
    _register_component(name)(key=key, data=payload, on_message_change=callback)


def get_last_message(key: str) -> ComponentMessage:
    return dict(st.session_state.get(key, {}).get("message") or {})


@cache
def _register_component(name: str) -> Any:
    directory = _COMPONENTS_DIRECTORY / name
    script_paths = [directory / f"{script}.js" for script in _SCRIPTS_BY_COMPONENT[name]]
    js = _concatenate_files([_COMPONENTS_DIRECTORY / "shared.js", *script_paths])
    css = _concatenate_files([_COMPONENTS_DIRECTORY / "shared.css", *directory.glob("*.css")])
    return st.components.v2.component(f"knn_lab_{name}", js=js, css=css, isolate_styles=False)


def _concatenate_files(paths: Iterable[Path]) -> str:
    return "\n".join(path.read_text("utf-8") for path in paths)
