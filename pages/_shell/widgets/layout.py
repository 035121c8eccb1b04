"""Layout elements shared by the pages."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import streamlit as st

from knn_core.render.csv_file import to_csv
from knn_core.render.figures.style import enlarge_fonts
from pages._shell.routes import create_page
from pages._shell.server.workspace_registry import get_workspace


def render_next_button(page_title: str, label: str, is_primary: bool = False) -> None:
    """Render a button that opens `page_title`. Set `is_primary` once the page has its result."""
    is_clicked = st.button(
        label,
        type="primary" if is_primary else "tertiary",
        icon=":material/arrow_forward:",
        icon_position="right",
    )
    if is_clicked:
        st.switch_page(create_page(page_title))


def create_hideable_container(name: str, **options: Any) -> Any:
    """Return a container that present.css hides in presentation mode."""
    return st.container(key=f"unpresented_{name}", **options)


def render_chart(figure: Any, key: str, **options: Any) -> None:
    if get_workspace().view.presenting:
        figure = enlarge_fonts(figure)
    st.plotly_chart(figure, key=key, config={"displayModeBar": False}, **options)


def render_csv_download(
    label: str, build_frame: Callable[[], pd.DataFrame], file_name: str, **options: Any
) -> None:
    """Render a download button that calls `build_frame` on click."""
    st.download_button(
        label,
        # Excel needs the byte-order mark to detect UTF-8.
        data=lambda: to_csv(build_frame()).encode("utf-8-sig"),
        file_name=file_name,
        mime="text/csv",
        on_click="ignore",
        icon=":material/download:",
        **options,
    )
