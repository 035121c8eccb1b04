"""Widgets bound to values in the workspace, since Streamlit drops widget state on a page change."""

import secrets
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import streamlit as st

from knn_core.render.messages.diagnostics import format_page_error
from knn_core.render.messages.metrics import describe_metric, format_metric
from knn_core.runtime.errors import InputError
from pages._shell.server.workspace_registry import get_workspace


def run_action(action: Callable[..., object], *args: Any, **kwargs: Any) -> None:
    """Call `action`. Store an `InputError` or `MemoryError` in the workspace's `error_message`."""
    try:
        action(*args, **kwargs)
    except (InputError, MemoryError) as error:
        get_workspace().error_message = format_page_error(error)


def register_callback(
    widget_name: str, action: Callable[..., object], *args: Any
) -> Callable[[], None]:
    """Return a Streamlit callback that runs `action(*args)`.

    Streamlit retains every callback until the session ends, including any table that it references.
    The returned callback therefore references only `widget_name`; the workspace stores `action`.
    """
    get_workspace().actions[widget_name] = partial(action, *args)
    return partial(_dispatch_action, widget_name)


def _dispatch_action(widget_name: str) -> None:
    if action := get_workspace().actions.get(widget_name):
        run_action(action)


def bind_widget[T](
    widget: Callable[..., Any],
    label: str,
    value: T,
    on_change: Callable[[T], object],
    key: str | None = None,
    /,
    **options: Any,
) -> T:
    """Render `widget` with `value`, pass user edits to `on_change`, and return `value`.

    A lazily mounted widget, e.g. in a popover, starts with its default and sends that to the
    server. `value` is therefore passed as the default, and the widget gets a new Streamlit key
    whenever `value` changes externally.
    """
    widget_name = key or label
    session_state = st.session_state
    widget_key = session_state.get(f"widget of {widget_name}", widget_name)
    if widget_key not in session_state or not _is_same_value(session_state[widget_key], value):
        widget_key = f"{widget_name} {secrets.token_hex(4)}"
        session_state[f"widget of {widget_name}"] = widget_key

    if widget in (st.selectbox, st.radio):
        options["index"] = None if value is None else list(options["options"]).index(value)
    elif widget in (st.multiselect, st.pills, st.segmented_control):
        options["default"] = value
    else:
        options["value"] = value

    # Streamlit also retains `format_func`, so replace it with a lookup that references no table.
    if format_option := options.get("format_func"):
        labels = _OptionLabels({option: format_option(option) for option in options["options"]})
        options["format_func"] = labels.__getitem__

    callback = register_callback(widget_name, lambda: on_change(session_state[widget_key]))
    widget(label, key=widget_key, on_change=callback, **options)
    return value


class _OptionLabels(dict[Any, str]):
    def __missing__(self, option: object) -> str:
        return str(option)


def _is_same_value(widget_value: Any, value: Any) -> bool:
    """Compare the values, ignoring the order of a list's items."""
    if isinstance(value, list):
        return set(widget_value) == set(value)
    return bool(widget_value == value)


def bind_recipe_parameter[T](
    widget: Callable[..., Any], label: str, parameter: str, value: T, **options: Any
) -> T:
    """Bind `widget` to a recipe `parameter`, whose resolved value is `value`."""

    def update_parameter(new_value: T) -> None:
        get_workspace().update_recipe(**{parameter: new_value})

    return bind_widget(widget, label, value, update_parameter, **options)


def bind_view_field[T](
    widget: Callable[..., Any], label: str, field_name: str, default: T, **options: Any
) -> T:
    """Bind `widget` to a `ViewState` field. Use `default` if the field is None or invalid."""
    workspace = get_workspace()

    def update_field(new_value: T) -> None:
        workspace.update_view(**{field_name: new_value})

    value = getattr(workspace.view, field_name)
    if (
        value is None
        or ("options" in options and value not in options["options"])
        or ("max_value" in options and value > options["max_value"])
    ):
        value = default
    return bind_widget(widget, label, cast(T, value), update_field, **options)


def render_view_selector(
    label: str, field_name: str, views: Sequence[str], is_optional: bool = False
) -> str:
    """Return the selected view. Unlike with `st.tabs`, the caller computes only that view."""
    return bind_view_field(
        st.segmented_control,
        label,
        field_name,
        default=cast(str, None) if is_optional else views[0],
        options=views,
        required=not is_optional,
        label_visibility="collapsed",
    )


def render_button(label: str, action: Callable[..., object], *args: Any, **options: Any) -> bool:
    callback = register_callback(options.get("key", label), action, *args)
    return st.button(label, on_click=callback, **options)


def render_metric_selector() -> None:
    analysis = get_workspace().analysis
    selected_metric = analysis.metric
    labels = {
        metric.name: format_metric(metric) for metric in analysis.experiment.labeled_data.metrics
    }
    bind_recipe_parameter(
        st.selectbox,
        "Metric",
        parameter="metric",
        value=selected_metric.name,
        options=list(labels),
        format_func=labels.get,
        help=f"{format_metric(selected_metric)} is {describe_metric(selected_metric)}.",
    )
