"""The Tune page: hyperparameter sliders with a live score, k curve and decision surface."""

import math
from typing import TYPE_CHECKING, Any

import streamlit as st

from knn_core.recipe.model_config import Scaling
from knn_core.render.messages.metrics import format_metric, format_score
from knn_core.render.messages.summaries import describe_config_difference
from knn_core.runtime.text import truncate_text
from knn_core.samples import SAMPLES
from pages._shell.routes import create_page
from pages._shell.server.workspace_registry import get_workspace
from pages._shell.views import tune_controls
from pages._shell.views.learned_weights_view import render_learned_weights_view
from pages._shell.views.live_view import get_slider_values, render_live_charts
from pages._shell.views.pins import compute_pin_scores, create_pinned_analysis, render_pin_list
from pages._shell.views.transform_controls import render_filter_caption, render_transform_warnings
from pages._shell.widgets.background import run_in_background
from pages._shell.widgets.layout import create_hideable_container

if TYPE_CHECKING:
    from knn_core.analysis import Analysis
    from knn_core.tasks.exploration.query_point import QueryPoint

# Session-state flag by which a callback requests a switch to the Predict page on the next run.
REDIRECT_KEY = "redirect_to_predict"

if st.session_state.pop(REDIRECT_KEY, False):
    st.switch_page(create_page("Predict"))
workspace = get_workspace()
analysis = workspace.analysis
view = workspace.view
config = analysis.setting
metric = analysis.metric
pins = analysis.bookmarks.pins
pinned_analyses = [create_pinned_analysis(analysis, pin) for pin in pins]
slider_step = analysis.create_slider_step(
    view.x_feature, view.y_feature, with_training=view.training_score
)


def open_query_point(query_point: QueryPoint, parameters: dict[str, str]) -> None:
    """Apply the sliders' `parameters`, and open `query_point` as a what-if scenario."""
    saved_values = get_slider_values(config)
    changes = {name: value for name, value in parameters.items() if value != saved_values[name]}
    workspace.apply_edit(
        lambda latest_analysis: latest_analysis.change(**changes).mark(
            open_scenario=query_point.scenario
        )
    )
    workspace.update_view(predict_view=None)
    st.session_state[REDIRECT_KEY] = True


def build_pin_comparison(
    pin_name: str, pinned_analysis: Analysis, pin_score: float, current_score: float | None
) -> dict[str, Any]:
    """Return the chart payload for a pin, with the sample's lesson if the scores support it."""
    difference = describe_config_difference(pinned_analysis.setting, config)
    label = f"Pinned: {truncate_text(pin_name or difference or 'this setting', 48)}"
    payload: dict[str, Any] = {
        "pin": {"label": label, "score": pin_score, "score_label": format_score(metric, pin_score)}
    }
    sample = SAMPLES.get(workspace.sample_name or "")
    if (
        sample
        and view.lesson == (pinned_analysis.setting, config)
        and analysis.target == sample.target
        and current_score is not None
        and sample.is_gain_in_range(metric.apply_sign(pin_score), metric.apply_sign(current_score))
    ):
        summary = (
            f"{sample.lesson}: the {format_metric(metric)} is "
            f"{format_score(metric, current_score)}, against {format_score(metric, pin_score)} "
            f"for the pinned setting ({difference})."
        )
        payload["lesson"] = {"slider_values": get_slider_values(config), "summary": summary}
    return payload


def build_latest_pin_comparison(
    pin_scores: list[float | None], current_score: float | None
) -> dict[str, Any]:
    """Return the payload for the most recent pin with a valid score, or {} if there is none."""
    for pin, pinned_analysis, pin_score in zip(pins, pinned_analyses, pin_scores, strict=True):
        if pinned_analysis and pin_score is not None and not math.isnan(pin_score):
            return build_pin_comparison(pin.name, pinned_analysis, pin_score, current_score)
    return {}


controls_column, results_column = st.columns([1, 3.6], gap="large")
with controls_column:
    tune_controls.render_basic_controls()
    tune_controls.render_advanced_controls(slider_step)
with results_column:
    render_transform_warnings()
    with st.container(key="hidden progress"):
        k_curves = run_in_background(analysis.curve_scorer.compute_k_curves, timeout_seconds=0.4)
        pin_scores = compute_pin_scores(pinned_analyses)
    current_score = k_curves[config.weights].get_score(config.k) if k_curves else None
    render_live_charts(
        analysis,
        slider_step,
        is_exact=bool(k_curves),
        on_open_query_point=open_query_point,
        **build_latest_pin_comparison(pin_scores, current_score),
    )
    render_filter_caption()
    with create_hideable_container("notes"):
        if k_curves and config.scaling == Scaling.LEARNED:
            render_learned_weights_view()
        if k_curves:
            tune_controls.render_metric_suggestion(analysis)
        render_pin_list(pinned_analyses, pin_scores)
