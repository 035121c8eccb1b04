"""The live sliders, and the score, k curve and decision surface that update during a drag."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import streamlit as st

from knn_core.analysis import Analysis
from knn_core.recipe.grid import get_slider_k_values, get_slider_p_values
from knn_core.recipe.model_config import WEIGHTS, ModelConfig
from knn_core.render.messages.text import format_p
from knn_core.render.payloads.frames import build_frames_payload
from knn_core.render.payloads.query_point import build_query_point_payload
from knn_core.runtime.cancellation import raise_if_cancelled
from knn_core.runtime.fingerprint import compute_fingerprint
from pages._shell.server.workspace_registry import get_workspace
from pages._shell.widgets.background import run_in_background
from pages._shell.widgets.components import ComponentMessage, get_last_message, render_component

if TYPE_CHECKING:
    from knn_core.tasks.exploration.query_point import QueryPoint
    from knn_core.tasks.exploration.slider_step import SliderStep

_PREFETCH_JOB_NAME = "prefetch"

# The label and the help text of each parameter's slider.
_SLIDERS = {
    "k": (
        "Neighbours (k)",
        "How many of the nearest rows vote. Few follow noise; many blur detail.",
    ),
    "weights": (
        "Weights",
        "Uniform gives every neighbour the same weight. Distance and smooth favour nearer ones.",
    ),
    "p": (
        "Distance power (p)",
        "1 adds up the differences, 2 is a straight line, and ∞ takes only the largest.",
    ),
}


def render_live_sliders(
    analysis: Analysis,
    on_change: Callable[..., object],
    parameter_names: Sequence[str] = tuple(_SLIDERS),
) -> None:
    """Render a slider for each of `parameter_names`. `on_change` receives changes as keywords."""
    config = analysis.setting
    options = {
        "k": list(map(str, get_slider_k_values(analysis.experiment.labeled_data.max_k, config.k))),
        "weights": WEIGHTS,
        "p": list(map(format_p, get_slider_p_values(config.p))),
    }
    sliders = [
        {"name": name, "label": label, "description": help_text, "values": options[name]}
        for name, (label, help_text) in _SLIDERS.items()
        if name in parameter_names and len(options[name]) > 1
    ]
    payload = {
        "component": "Sliders",
        "slider_values": get_slider_values(config),
        "sliders": sliders,
    }
    render_component(
        "live",
        "sliders",
        payload,
        lambda message: on_change(**_parse_slider_values(message["changed_values"], config.p)),
    )


def get_slider_values(config: ModelConfig) -> dict[str, str]:
    return {"k": str(config.k), "weights": config.weights, "p": format_p(config.p)}


def _parse_slider_values(slider_values: dict[str, str], current_p: float) -> dict[str, str]:
    """Convert slider labels to recipe parameters.

    The label of p is rounded, so its exact value is looked up among the options for `current_p`.
    """
    parameters = {name: slider_values[name] for name in _SLIDERS if name in slider_values}
    if "p" in parameters:
        p_by_label = {format_p(p): str(p) for p in get_slider_p_values(current_p)}
        parameters["p"] = p_by_label.get(parameters["p"], parameters["p"])
    return parameters


def render_live_charts(
    analysis: Analysis,
    slider_step: SliderStep,
    is_exact: bool,
    on_open_query_point: Callable[[QueryPoint, dict[str, str]], object] | None = None,
    **payload_overrides: Any,
) -> None:
    """Render the charts of `slider_step`, with estimated scores unless `is_exact`.

    `payload_overrides` can add a `pin` and a `lesson`, or disable `with_summary` and `with_curve`.
    """

    def handle_message(message: ComponentMessage) -> None:
        parameters = _parse_slider_values(message["slider_values"], slider_step.p)
        if on_open_query_point:
            query_point = slider_step.create_query_point(message["position"], **parameters)
            on_open_query_point(query_point, parameters)

    workspace = get_workspace()
    displayed_step = slider_step if is_exact else slider_step.to_estimate()
    frames = run_in_background(build_frames_payload, displayed_step, job_name="frames")
    payload = {
        "component": "Charts",
        "fingerprint": slider_step.group_fingerprint,
        "frames": frames,
        "data_key": compute_fingerprint(
            analysis.table.name, slider_step.features, workspace.view.class_step
        ),
        "query_point": workspace.view.query_point,
        "can_open": on_open_query_point is not None,
        "with_summary": True,
        "with_curve": True,
    }
    render_component("live", "charts", payload | payload_overrides, handle_message)
    if frames:
        workspace.ensure_job(
            _PREFETCH_JOB_NAME,
            compute_fingerprint(slider_step),
            partial(_prefetch_adjacent_steps, slider_step),
        )
    else:
        workspace.cancel_jobs(_PREFETCH_JOB_NAME)
    with st.container(key="hidden channel"):
        _render_channel(analysis, slider_step)


def _prefetch_adjacent_steps(
    slider_step: SliderStep, report_progress: Callable[[float, Any], None]
) -> None:
    """Compute the frames of the adjacent steps, and report them as partial results."""
    adjacent_steps = slider_step.list_adjacent_steps()
    payloads = []
    for step in adjacent_steps:
        raise_if_cancelled()
        payloads.append(build_frames_payload(step))
        report_progress(len(payloads) / len(adjacent_steps), tuple(payloads))


@st.fragment
def _render_channel(analysis: Analysis, slider_step: SliderStep) -> None:
    """Respond to the component's requests for prefetched frames and for the hovered query point.

    As a fragment it runs without the rest of the page, which keeps the hover latency low.
    """
    request = get_last_message("channel")
    job = get_workspace().jobs.get(_PREFETCH_JOB_NAME)
    is_prefetching = job is not None and not job.future.done()
    is_current_request = request.get("fingerprint") == slider_step.group_fingerprint
    # For each step, the rank of the frames that the browser has. Only higher ranks are sent.
    client_ranks = request["cached_ranks"] if is_current_request else {}
    prefetched_frames = (job and job.partial_result) or ()
    query_point_payload = None
    if is_current_request and request["position"] and job:
        parameters = _parse_slider_values(request["slider_values"], slider_step.p)
        query_point = slider_step.create_query_point(request["position"], **parameters)
        query_point_payload = build_query_point_payload(
            analysis.resolved, slider_step.create_surface(), query_point
        )
    payload = {
        "component": "Channel",
        "fingerprint": slider_step.group_fingerprint,
        "frames": [
            frames
            for frames in prefetched_frames
            if frames["rank"] > client_ranks.get(frames["step"], 0)
        ],
        "query_point": query_point_payload,
        "is_prefetching": is_prefetching,
    }
    render_component("live", "channel", payload, _save_query_position)


def _save_query_position(message: ComponentMessage) -> None:
    workspace = get_workspace()
    coordinates = message.get("anchor_position")
    position = tuple(coordinates) if coordinates else None
    if position != workspace.view.query_point:
        workspace.update_view(query_point=position)
