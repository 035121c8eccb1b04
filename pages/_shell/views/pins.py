"""The list of pinned model configs, which the user can compare with and restore."""

from collections.abc import Sequence
from functools import partial

import streamlit as st
from msgspec import structs

from knn_core.analysis import Analysis
from knn_core.config import edits
from knn_core.recipe.bookmarks import Pin
from knn_core.recipe.model_config import ModelConfig
from knn_core.render.messages.metrics import format_metric, format_score
from knn_core.render.messages.summaries import describe_config, describe_config_difference
from knn_core.runtime.errors import InputError
from knn_core.runtime.text import format_list
from pages._shell.server.workspace_registry import get_workspace
from pages._shell.widgets.background import run_in_background
from pages._shell.widgets.controls import bind_widget, render_button
from pages._shell.widgets.text import escape_markdown

_TOTAL_TIMEOUT_SECONDS = 0.7  # Divided among the pins.


def create_pinned_analysis(analysis: Analysis, pin: Pin) -> Analysis | None:
    """Return None if `pin` does not apply to the table and target of `analysis`."""
    try:
        return analysis.edit(edits.apply_pin, pin)
    except InputError:
        return None


def compute_pin_scores(pinned_analyses: Sequence[Analysis | None]) -> list[float | None]:
    """Return each pin's cross-validation score, or None if it is inapplicable or still pending."""
    scores: list[float | None] = []
    for index, pinned_analysis in enumerate(pinned_analyses):
        score = None
        if pinned_analysis:
            score = run_in_background(
                pinned_analysis.evaluator.compute_cv_score,
                job_name=f"pin {index}",
                timeout_seconds=_TOTAL_TIMEOUT_SECONDS / len(pinned_analyses),
            )
        scores.append(score)
    return scores


def render_pin_list(pinned_analyses: Sequence[Analysis | None], scores: list[float | None]) -> None:
    workspace = get_workspace()
    analysis = workspace.analysis
    pins = analysis.bookmarks.pins
    entries = zip(pins, pinned_analyses, scores, strict=False)
    for index, (pin, pinned_analysis, score) in enumerate(entries):
        with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
            bind_widget(
                st.text_input,
                f"Name of pin {index + 1}",
                pin.name,
                partial(workspace.apply_edit, Analysis.edit, edits.rename_pin, pin),
                placeholder="Name this pin",
                icon=":material/push_pin:",
                label_visibility="collapsed",
                width=190,
            )
            if pinned_analysis is None:
                config = ModelConfig(**structs.asdict(pin.tuning))
                status_text = f"For '{pin.target}', and not for this table or target"
            else:
                config = pinned_analysis.setting
                metric = pinned_analysis.metric
                status_text = (
                    "Scoring"
                    if score is None
                    else f"{format_metric(metric)} {format_score(metric, score)}"
                )
            description = f"{describe_config(config)} · {format_list(pin.features or ())}"
            st.markdown(
                f"**{escape_markdown(status_text)}** · {escape_markdown(description)}",
                width="stretch",
            )
            if pinned_analysis:
                is_current = not describe_config_difference(config, analysis.setting)
                render_button(
                    "Return to it",
                    workspace.apply_edit,
                    Analysis.use,
                    config,
                    key=f"return {index}",
                    disabled=is_current,
                )
            remaining_pins = [other_pin for other_pin in pins if other_pin != pin]
            render_button(
                "Unpin",
                partial(workspace.apply_edit, Analysis.mark, pins=remaining_pins),
                key=f"unpin {index}",
            )
