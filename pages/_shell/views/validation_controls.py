"""Controls for the train/test split and cross-validation, and the prompts about leakage."""

from itertools import batched

import streamlit as st

from knn_core.analysis import Analysis
from knn_core.config import edits
from knn_core.limits import MAX_FOLDS
from knn_core.recipe.reading import CellType
from pages._shell.server.workspace_registry import get_workspace
from pages._shell.state.workspace import Workspace
from pages._shell.widgets.controls import bind_recipe_parameter, bind_widget, render_button
from pages._shell.widgets.text import escape_markdown, format_diagnostics

_FILE_ORDER = "\0file order"  # A sentinel option: no column can have this name.
_MAX_LEAKAGE_PROMPTS = 10
_SUBJECT_NOUNS = ("customer", "patient", "client", "user", "student", "employee", "member", "host")


def render_folds_control() -> None:
    bind_recipe_parameter(
        st.number_input,
        "Folds",
        "folds",
        get_workspace().analysis.validation.folds,
        min_value=2,
        max_value=MAX_FOLDS,
        help="The training rows are cut into this many parts, and each is scored by the others. "
        "It applies to every page.",
    )


def render_time_split_prompt() -> None:
    """Ask whether to use a time-series split, if there is a time column or one is in use."""
    workspace = get_workspace()
    validation = workspace.analysis.validation
    time_columns = workspace.analysis.overview.find_time_columns()
    if not time_columns and not validation.forward:
        return
    time_column = validation.time if validation.forward else time_columns[0]
    labels = {False: "No: rows from the same period", True: "Yes: score on the latest rows"}

    def set_time_split(is_enabled: bool) -> None:
        workspace.update_recipe(forward=is_enabled, time=time_column if is_enabled else None)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        bind_widget(
            st.radio,
            "Will you predict later dates?",
            bool(validation.forward),
            set_time_split,
            options=list(labels),
            format_func=labels.get,
            help=escape_markdown(
                "Predicting ahead is harder than filling in between known days. "
                f"Yes validates forward in time by {time_column or 'row'}."
            ),
        )
        if not validation.forward:
            return
        if time_column in time_columns:
            horizon_unit = "Days"
        elif time_column:
            horizon_unit = "Steps"
        else:
            horizon_unit = "Rows"
        bind_widget(
            st.number_input,
            f"{horizon_unit} ahead",
            validation.horizon or 0.0,
            lambda horizon: workspace.update_recipe(horizon=horizon or None),
            min_value=0.0,
            step=1.0,
            format="%g",
            width=150,
            help="How far ahead you predict before you have new rows. The folds and the test "
            "then roll forward in such steps. With 0, the whole test period is predicted at once.",
        )


def render_subject_prompt() -> None:
    """Render the `known_subjects` checkbox if a subject column was detected."""
    analysis = get_workspace().analysis
    subject_columns = [
        str(diagnostic.column)
        for diagnostic in analysis.overview.get_row_diagnostics()
        if diagnostic.code in ("inferred group", "known subjects")
    ]
    if not subject_columns:
        return
    column = subject_columns[0]
    bind_recipe_parameter(
        st.checkbox,
        f"I predict for {escape_markdown(_infer_subject_noun(column))} I already know",
        "known_subjects",
        analysis.validation.known_subjects,
        help=escape_markdown(
            f"Otherwise the rows of one '{column}' stay together, and the score is for ones that "
            "the model has not seen."
        ),
    )


def _infer_subject_noun(column: str) -> str:
    """Return a plural noun for the subjects in `column`, such as "patients" for "patient_id"."""
    return next((f"{noun}s" for noun in _SUBJECT_NOUNS if noun in column.lower()), "subjects")


def render_leakage_prompts() -> None:
    workspace = get_workspace()
    # The list alternates between a suspected leak and whether that column is currently a feature.
    diagnostics = workspace.analysis.overview.get_leak_diagnostics()
    for leak, feature_status in batched(diagnostics[: 2 * _MAX_LEAKAGE_PROMPTS], 2, strict=True):
        st.warning(format_diagnostics(leak, feature_status))
        with st.container(horizontal=True):
            for label, is_known_before in (("Yes, use it", True), ("No, leave it out", False)):
                render_button(
                    label,
                    workspace.apply_edit,
                    Analysis.edit,
                    edits.resolve_leak,
                    leak.column,
                    is_known_before,
                    key=f"{label} {leak.column}",
                )


def render_validation_controls() -> None:
    workspace = get_workspace()
    analysis = workspace.analysis
    validation = analysis.validation
    bind_recipe_parameter(
        st.radio,
        "Missing values in features",
        "drop_gaps",
        analysis.setting.drop_gaps,
        options=[False, True],
        format_func=lambda drop_missing: "Drop their rows" if drop_missing else "Fill them",
        horizontal=True,
        help=(
            "A missing number gets the training rows' median. A missing category is a level of "
            "its own."
        ),
    )
    with st.container(horizontal=True):
        bind_widget(
            st.number_input,
            "Test size (%)",
            round(validation.test_share * 100),
            lambda percentage: workspace.update_recipe(test_share=percentage / 100),
            min_value=1,
            max_value=50,
            step=5,
            help="Rows set aside for the final, fair score. No tuning sees them.",
        )
        render_folds_control()
        bind_recipe_parameter(
            st.number_input,
            "Seed",
            "seed",
            validation.seed,
            min_value=0,
            max_value=2**32 - 1,
            help="Another seed draws another split.",
        )
    with st.container(horizontal=True):
        _render_group_selector(workspace)
        _render_time_selector(workspace)
    bind_recipe_parameter(
        st.checkbox,
        "Keep near duplicates together",
        "near_copies",
        validation.near_copies,
        help="Rows that differ only by rounding, jitter or one bookkeeping column.",
    )


def _render_group_selector(workspace: Workspace) -> None:
    analysis = workspace.analysis
    group_column = analysis.validation.group
    columns = [
        name for name in analysis.table.schema if name != analysis.target or name == group_column
    ]

    def set_group_column(name: str) -> None:
        if name:
            workspace.update_recipe(group=name)
        else:
            workspace.apply_edit(Analysis.edit, edits.remove_group)

    bind_widget(
        st.selectbox,
        "Keep together rows with the same",
        group_column or "",
        set_group_column,
        options=["", *columns],
        format_func=lambda name: name or "No group",
        help=(
            "Such as a customer or a patient, so that the model is scored on ones it has not seen."
        ),
    )


def _render_time_selector(workspace: Workspace) -> None:
    validation = workspace.analysis.validation
    sentinel_labels = {"": "Random folds", _FILE_ORDER: "The file's order"}
    sortable_columns = [
        name
        for name, column in workspace.analysis.table.schema.items()
        if column.cell_type not in (CellType.CATEGORY, CellType.TEXT)
    ]

    def set_time_column(option: str) -> None:
        time_column = None if option in sentinel_labels else option
        workspace.update_recipe(forward=bool(option), time=time_column)

    bind_widget(
        st.selectbox,
        "Validate forward in time by",
        (validation.time or _FILE_ORDER) if validation.forward else "",
        set_time_column,
        options=list(dict.fromkeys([*sentinel_labels, *sortable_columns, validation.time or ""])),
        format_func=lambda option: sentinel_labels.get(option, option),
        help="Train on earlier rows and score on later ones. The latest rows are the test set.",
    )
