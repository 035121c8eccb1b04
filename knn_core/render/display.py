"""Format a result for `repr` and for a notebook. See `knn_core.runtime.display`."""

from collections.abc import Iterable
from typing import cast

from knn_core.render.messages.diagnostics import MESSAGE_TEMPLATES, format_message, is_warning
from knn_core.runtime.diagnostics import Diagnostic


def format_text(result: object) -> str:
    if isinstance(result, Diagnostic):
        return format_message(result)
    from knn_core.render.messages.summaries import summarize_sweep
    from knn_core.tasks.sweep.result import SweepResult

    return summarize_sweep(cast(SweepResult, result))


def format_read_warnings(diagnostics: Iterable[Diagnostic]) -> list[str]:
    messages = []
    for diagnostic in filter(is_warning, diagnostics):
        is_restorable = "keep_rows" in MESSAGE_TEMPLATES[diagnostic.code].parameters
        hint = " See the table's dropped_rows, and restore any with the option keep_rows."
        messages.append(format_message(diagnostic) + (hint if is_restorable else ""))
    return messages


def format_html(result: object) -> str | None:
    from knn_core.render.figures.heatmap import render_heatmap_html  # Plotly is slow to import.
    from knn_core.tasks.sweep.result import SweepResult

    return render_heatmap_html(result) if isinstance(result, SweepResult) else None
