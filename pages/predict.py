"""The Predict page: predict one editable row, every row of the table, or a new file."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from knn_core.dataset.sources import File
from knn_core.recipe.reading import ReadOptions
from knn_core.render.messages.predictions import summarize_predictions
from knn_core.render.messages.text import get_number_format
from knn_core.render.tables import format_prediction_table
from knn_core.runtime.diagnostics import Diagnostic
from knn_core.runtime.errors import InputError
from knn_core.tasks.prediction.predictor import Predictor
from pages._shell.server.workspace_registry import get_workspace
from pages._shell.state.workspace import ReadFailure
from pages._shell.views.reading_controls import render_read_failure
from pages._shell.views.targeting_controls import (
    render_passthrough_selector,
    render_reasons_toggle,
    render_targeting_controls,
    render_targeting_view,
)
from pages._shell.views.what_if_view import render_what_if_view
from pages._shell.widgets.background import run_in_background
from pages._shell.widgets.controls import render_view_selector
from pages._shell.widgets.layout import (
    create_hideable_container,
    render_csv_download,
    render_next_button,
)
from pages._shell.widgets.text import format_diagnostics, render_headline
from pages._shell.widgets.uploads import render_uploader

MAX_DISPLAYED_CELLS = 1_000_000
MAX_DISPLAYED_WARNINGS = 20
MAX_LEADING_COLUMNS = 3  # With more input columns, the prediction columns are displayed first.
MONITORING_CODES = ("outcomes", "coverage", "drifted", "no drift")

workspace = get_workspace()
analysis = workspace.analysis
predictor = analysis.predictor


def predict_loaded_rows(
    predictor: Predictor, with_reasons: bool, extra_columns: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the predictions in file order, and by descending positive-class probability."""
    table = format_prediction_table(predictor.predict_table(with_reasons, extra_columns))
    return table, predictor.sort_by_probability(table)


def predict_uploaded_rows(
    predictor: Predictor, file: File, options: ReadOptions, with_reasons: bool
) -> tuple[pd.DataFrame, list[Diagnostic]]:
    result = predictor.predict_file(file, options, with_reasons)
    return format_prediction_table(result), result.diagnostics


def render_predictions(table: pd.DataFrame, file_name: str, sorted_table: pd.DataFrame) -> None:
    """Display `sorted_table`, and offer `table` for download in its original order."""
    render_csv_download("Download as CSV", lambda: table, file_name, type="primary")
    preview = sorted_table.head(MAX_DISPLAYED_CELLS // max(10, table.shape[1]))
    prediction_index = table.columns.tolist().index("prediction")
    input_columns = table.columns[:prediction_index]
    output_columns = table.columns[prediction_index:]
    if len(input_columns) > MAX_LEADING_COLUMNS:
        preview = preview[[*output_columns, *input_columns]]
    if analysis.classes:
        column_config = {
            f"probability_{name}": st.column_config.NumberColumn(
                f"Probability of {name}", format="%.2f"
            )
            for name in analysis.classes
        }
    else:
        number_format = "%" + get_number_format(preview["prediction"].abs().mean())
        labels = (
            f"Prediction ({analysis.unit})" if analysis.unit else "Prediction",
            "90% interval from",
            "to",
        )
        column_config = {
            name: st.column_config.NumberColumn(label, format=number_format)
            for name, label in zip(output_columns[: len(labels)], labels, strict=True)
        }
    st.dataframe(preview, column_config=column_config, hide_index=True, placeholder="", height=460)
    if len(preview) < len(table):
        st.caption(f"These are the first {len(preview):,} rows. The download has all.")


def render_scored_table_view(headline_container: Any) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if len(analysis.classes) == 2:
            render_targeting_controls()
        passthrough_columns = render_passthrough_selector()
        include_reasons = render_reasons_toggle()
    result = run_in_background(
        predict_loaded_rows,
        predictor,
        include_reasons,
        passthrough_columns,
        status_text="Predicting every row",
    )
    if not result:
        return
    table, sorted_table = result
    with headline_container:
        render_headline(summarize_predictions(analysis.resolved, table))
        st.caption(
            "Each row is predicted by a model that has seen neither it nor its duplicates. "
            + format_diagnostics(*analysis.decision.get_diagnostics(analysis.classes))
        )
    selected_rows = render_targeting_view(table)
    if selected_rows is None:
        render_predictions(table, "scored.csv", sorted_table)
    elif len(selected_rows):
        render_predictions(selected_rows, "list.csv", selected_rows)


def set_prediction_input(file: File, **options: Any) -> None:
    workspace.prediction_input = (file, ReadOptions().change(**options))


def render_file_view(headline_container: Any) -> None:
    title_placeholder = headline_container.empty()
    with title_placeholder:
        render_headline(f"Upload new rows to predict their '{analysis.target}'.")
    labeled_count = len(analysis.train_rows) + len(analysis.test_rows)
    headline_container.caption(
        f"They are predicted from all {labeled_count:,} labelled rows, the test rows too."
    )
    help_text = "It needs the model's features, in any order. Other columns pass through."
    render_uploader("Upload rows to predict", set_prediction_input, help_text)
    if not workspace.prediction_input:
        return
    file, options = workspace.prediction_input
    include_reasons = render_reasons_toggle()
    try:
        result = run_in_background(
            predict_uploaded_rows,
            predictor,
            file,
            options,
            include_reasons,
            status_text="Predicting",
        )
    except InputError as error:
        render_read_failure(
            ReadFailure(file, options.to_dict(), error),
            on_retry=partial(set_prediction_input, file),
            on_dismiss=partial(setattr, workspace, "prediction_input", None),
        )
        return
    if not result:
        return
    table, diagnostics = result
    with title_placeholder:
        render_headline(f"{file.name}: {summarize_predictions(analysis.resolved, table)}")
    monitoring_diagnostics = [
        diagnostic for diagnostic in diagnostics if diagnostic.code in MONITORING_CODES
    ]
    warnings = [diagnostic for diagnostic in diagnostics if diagnostic.code not in MONITORING_CODES]
    if monitoring_diagnostics:
        st.info(format_diagnostics(*monitoring_diagnostics))
    for warning in warnings[:MAX_DISPLAYED_WARNINGS]:
        st.warning(format_diagnostics(warning))
    render_predictions(table, f"{Path(file.name).stem}-predicted.csv", table)


VIEWS = {
    "What if": render_what_if_view,
    "Score this table": render_scored_table_view,
    "Predict a file": render_file_view,
}

headline_container = st.container()
with create_hideable_container("views"), st.container(horizontal=True, vertical_alignment="center"):
    view_name = render_view_selector("Predict view", "predict_view", list(VIEWS))
    render_next_button("Export", "Take it with you", is_primary=view_name == "What if")
VIEWS[view_name](headline_container)
