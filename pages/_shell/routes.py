"""The page titles in workflow order, and the course page, which is linked from the Data page."""

from pathlib import Path
from typing import Any

import streamlit as st

PAGE_TITLES = ("Data", "Tune", "Sweep", "Evaluate", "Predict", "Export")
COURSE_TITLE = "Class"


def create_page(title: str) -> Any:
    return st.Page(
        Path(__file__).parents[1] / f"{title.lower()}.py",
        title=title,
        default=title == PAGE_TITLES[0],
        visibility="hidden" if title == COURSE_TITLE else "visible",
    )
