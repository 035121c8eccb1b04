"""Escapes and formats text, so that Streamlit displays user data literally."""

import re
from collections.abc import Sequence
from typing import Any

import streamlit as st

from knn_core.analysis import Analysis
from knn_core.render.messages.controls import Interface
from knn_core.render.messages.diagnostics import format_message
from knn_core.runtime.diagnostics import Diagnostic

# Streamlit converts these sequences to links, emoji and arrows even when they are escaped.
# Inserting a zero-width word joiner prevents the conversion.
_AUTO_CONVERTED_PATTERN = re.compile(r":(?=[\w/+-]+[:/])|www(?=\.)|@|-(?=>|- )|<(?=[-=])|[>~](?==)")
_WORD_JOINER = "\u2060"
_ASCII_PUNCTUATION_PATTERN = re.compile(r"[!-/:-@\[-`{-~]")


def escape_markdown(text: object) -> str:
    """Escape `text` for elements that render Markdown: labels, captions, alerts and metrics."""
    line = " ".join(str(text).split())
    line = _AUTO_CONVERTED_PATTERN.sub(lambda match: match[0] + _WORD_JOINER, line)
    return _ASCII_PUNCTUATION_PATTERN.sub(lambda match: "\\" + match[0], line)


def escape_number(text: str) -> str:
    """Return a plain number unchanged, and escape any other `text`, e.g. a number with a unit."""
    return text if re.fullmatch(r"[-+\d.,e]+", text) else escape_markdown(text)


def format_diagnostics(*diagnostics: Diagnostic) -> str:
    messages = [format_message(diagnostic, Interface.DASHBOARD) for diagnostic in diagnostics]
    return escape_markdown(" ".join(messages))


def format_diagnostic_list(diagnostics: Sequence[Diagnostic]) -> str:
    return "\n".join(f"- {format_diagnostics(diagnostic)}" for diagnostic in diagnostics)


def render_headline(text: str) -> None:
    """Render the one-sentence summary of the page's result."""
    st.markdown(f"##### {escape_markdown(text)}", anchors=False)


def build_column_config(analysis: Analysis) -> dict[str, Any]:
    """Return a `column_config` for `st.dataframe` that adds units to the column headers."""
    table = analysis.table
    return {
        name: table.schema.get_title(name) for name, column in table.schema.items() if column.unit
    }
