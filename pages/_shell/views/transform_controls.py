"""Controls for the row filter and derived columns, and the outlier warnings that they can fix."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import streamlit as st

from knn_core.analysis import Analysis
from knn_core.config import edits
from knn_core.dataset.formulas.conditions import CATEGORY_OPERATORS, NUMERIC_OPERATORS
from knn_core.render.messages.diagnostics import format_page_error, is_warning
from knn_core.runtime.errors import FormulaError, InputError
from knn_core.runtime.names import match_name
from knn_core.runtime.text import format_count
from pages._shell.server.workspace_registry import get_workspace
from pages._shell.state.view_state import get_error_key
from pages._shell.views.reading_controls import get_missing_markers, set_missing_markers
from pages._shell.widgets.controls import bind_view_field, bind_widget, render_button
from pages._shell.widgets.text import escape_markdown, format_diagnostics

if TYPE_CHECKING:
    from knn_core.validation.suggested_fixes import SuggestedFixes

_FORMULA_HELP = (
    "Use + - * / **, comparisons, and, or, not, and functions such as log, round, year, month, "
    "weekday, length, contains and missing. Two dates subtract to days. Put text in quotes, and a "
    "name with spaces in backticks."
)


def render_transform_controls() -> None:
    workspace = get_workspace()
    analysis = workspace.analysis
    st.markdown("**Keep rows where…**")
    _render_condition_builder(analysis)
    _render_draft_input(
        "Filter",
        key="where",
        default=analysis.recipe.where or "",
        placeholder="Or type a formula",
        is_filter=True,
    )
    _render_formula_error("where")
    if analysis.recipe.where:
        with st.container(horizontal=True, vertical_alignment="center"):
            filter_diagnostics = [
                diagnostic
                for diagnostic in analysis.table.transform_diagnostics
                if diagnostic.column is None and not is_warning(diagnostic)
            ]
            st.markdown(format_diagnostics(*filter_diagnostics), width="stretch")
            clear_filter = partial(workspace.update_recipe, where=None)
            render_button("Keep all rows", _apply_draft, "where", clear_filter)
    st.markdown("**Add a column**")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        _render_draft_input("Name", key="name", placeholder="per guest", width=160)
        _render_draft_input("Formula", key="formula", placeholder="beds / guests")
        render_button("Add", _add_column)
    _render_formula_error("formula")
    for name, formula in analysis.recipe.add.items():
        with st.container(horizontal=True, vertical_alignment="center"):
            st.text(f"{name} = {formula}", width="stretch")
            render_button(
                "Remove",
                workspace.apply_edit,
                Analysis.edit,
                edits.remove_added_column,
                name,
                key=f"remove {name}",
                type="tertiary",
            )


def _render_condition_builder(analysis: Analysis) -> None:
    """Render a column, an operator and a value input whose widget depends on the column's dtype."""
    workspace = get_workspace()
    table = analysis.table
    with st.container(horizontal=True, vertical_alignment="bottom"):
        column = bind_view_field(
            st.selectbox,
            "Rows whose",
            "filter_column",
            analysis.target,
            options=list(table.schema),
            help="The column to look at.",
        )
        dtype_kind = table.frame[column].dtype.kind
        is_numeric = dtype_kind in "if"
        is_date = dtype_kind == "M"
        operators = list(NUMERIC_OPERATORS if is_numeric or is_date else CATEGORY_OPERATORS)
        operator = bind_view_field(
            st.selectbox,
            "Test",
            "filter_operator",
            operators[0],
            options=operators,
            width=140,
            help="A row with a missing value there passes no test.",
        )
        options: dict[str, Any] = {"help": "What to compare it with."}
        if is_numeric:
            widget: Any = st.number_input
            options |= {"format": "%.10g", "step": analysis.overview.compute_step_size(column)}
        elif is_date or operator == "contains":
            widget = st.text_input
            options["placeholder"] = "2024-12-31" if is_date else ""
        else:
            widget = st.multiselect
            options["options"] = analysis.overview.list_levels(column)
        key = f"value {column} {widget.__name__}"
        value = workspace.view.drafts.get(key)
        if widget is st.multiselect:
            value = [level for level in value or () if level in options["options"]]
        bind_widget(widget, "Value", value, partial(_save_draft, key), key, **options)

        def apply_condition() -> None:
            operand = workspace.view.drafts.get(key)
            if operand in (None, "", []):
                raise InputError("Fill in the value to compare with.")
            add_condition = partial(
                workspace.apply_edit,
                Analysis.edit,
                edits.add_filter_condition,
                column,
                operator,
                operand,
            )
            _apply_draft("where", add_condition, key)

        render_button("Keep these", apply_condition)


def _render_draft_input(
    label: str,
    *,
    key: str,
    placeholder: str,
    default: str = "",
    is_filter: bool = False,
    **options: Any,
) -> None:
    """Render a text input backed by `view.drafts[key]`, so that invalid text is preserved.

    With `is_filter`, each edit is also applied as the row filter.
    """

    def handle_change(text: str) -> None:
        _save_draft(key, text)
        if is_filter:
            _apply_draft(key, partial(get_workspace().update_recipe, where=text))

    help_text = "The new column's name." if key == "name" else _FORMULA_HELP
    bind_widget(
        st.text_input,
        label,
        get_workspace().view.drafts.get(key, default),
        handle_change,
        f"draft {key}",
        placeholder=placeholder,
        help=escape_markdown(help_text),
        **options,
    )


def _save_draft(key: str, value: Any) -> None:
    workspace = get_workspace()
    workspace.update_view(drafts={**workspace.view.drafts, key: value})


def _add_column() -> None:
    workspace = get_workspace()
    formula = workspace.view.drafts.get("formula", "").strip()
    name = workspace.view.drafts.get("name", "").strip() or formula
    formulas = workspace.analysis.recipe.add

    def append_formula() -> None:
        if existing_name := match_name(name, formulas):
            raise InputError(
                f"There is a column '{existing_name}' already, added as {formulas[existing_name]}. "
                "Remove it first, or choose another name."
            )
        workspace.update_recipe(add={**formulas, name: formula})

    _apply_draft("formula", append_formula, "name")


def _apply_draft(key: str, action: Callable[[], object], *related_keys: str) -> None:
    """Run `action`, then clear the drafts `key` and `related_keys`, or store its `InputError`."""
    workspace = get_workspace()
    try:
        action()
    except InputError as error:
        annotated_formula = error.annotated_formula if isinstance(error, FormulaError) else ""
        _save_draft(get_error_key(key), [format_page_error(error), annotated_formula])
    else:
        workspace.update_view(drafts=workspace.view.discard_drafts(key, *related_keys).drafts)


def _render_formula_error(key: str) -> None:
    with st.container():
        if stored_error := get_workspace().view.drafts.get(get_error_key(key)):
            message, annotated_formula = stored_error
            st.error(escape_markdown(message))
            if annotated_formula:
                st.code(annotated_formula, language=None)


def render_outlier_warnings() -> None:
    analysis = get_workspace().analysis
    overview = analysis.overview
    for column in overview.find_outlier_columns():
        diagnostic, fixes = overview.suggest_outlier_fixes(column)
        st.warning(format_diagnostics(diagnostic))
        with st.container(horizontal=True):
            if column.name not in analysis.table.schema.added_columns:
                missing_markers = [*get_missing_markers(column.name), f"{column.outlier:.17g}"]
                render_button(
                    "Treat it as missing",
                    set_missing_markers,
                    column.name,
                    missing_markers,
                    key=f"outlier {column.name}",
                )
            _render_fix_buttons(fixes, key_suffix=column.name)
    if skew_warning := overview.check_target_skew():
        diagnostic, fixes = skew_warning
        st.warning(format_diagnostics(diagnostic))
        with st.container(horizontal=True):
            _render_fix_buttons(fixes, key_suffix="")


def _render_fix_buttons(fixes: SuggestedFixes, key_suffix: str) -> None:
    row_count = fixes.row_count
    rows_text = "this row" if row_count == 1 else f"these {format_count(row_count, 'row')}"
    changes_by_label = {
        f"Leave out {rows_text}": fixes.filter_changes,
        "Predict its logarithm": fixes.log_changes,
    }
    for label, changes in changes_by_label.items():
        if changes:
            apply_fix = partial(get_workspace().update_recipe, **changes)
            render_button(label, apply_fix, key=f"{label} {key_suffix}")


def render_transform_warnings(with_inapplicable: bool = True) -> None:
    """Render the warnings about the formulas of the filter and of the added columns."""
    resolved = get_workspace().analysis.resolved
    diagnostics = list(filter(is_warning, resolved.table.transform_diagnostics))
    if with_inapplicable:
        diagnostics += [
            diagnostic
            for diagnostic in resolved.diagnostics
            if diagnostic.code == "inapplicable formula"
        ]
    with st.container():
        for diagnostic in diagnostics:
            st.warning(format_diagnostics(diagnostic))


def render_filter_caption() -> None:
    with st.container():
        if diagnostics := get_workspace().analysis.overview.get_filter_diagnostics():
            st.caption(format_diagnostics(*diagnostics))
