"""Format diagnostics and errors for an interface."""

import math
from typing import Any

from knn_core.render.messages.controls import Interface, format_fix_hint
from knn_core.render.messages.data_templates import DATA_TEMPLATES
from knn_core.render.messages.metrics import METRIC_LABELS, format_score
from knn_core.render.messages.model_templates import MODEL_TEMPLATES
from knn_core.render.messages.text import format_number
from knn_core.runtime.diagnostics import Diagnostic
from knn_core.runtime.errors import InputError

MESSAGE_TEMPLATES = DATA_TEMPLATES | MODEL_TEMPLATES


def format_message(diagnostic: Diagnostic, interface: Interface = Interface.PYTHON) -> str:
    template = MESSAGE_TEMPLATES[diagnostic.code]
    text = template.format(_get_fields(diagnostic) | _derive_fields(diagnostic))
    return text + format_fix_hint(template.parameters, interface)


def is_warning(diagnostic: Diagnostic) -> bool:
    return MESSAGE_TEMPLATES[diagnostic.code].is_warning


def format_error(error: InputError, interface: Interface) -> str:
    return error.message + format_fix_hint(error.parameters, interface)


def format_page_error(error: InputError | MemoryError) -> str:
    if isinstance(error, InputError):
        return format_error(error, Interface.DASHBOARD)
    return "The server ran out of memory. Use fewer rows or columns."


def _get_fields(diagnostic: Diagnostic) -> dict[str, Any]:
    """Return the fields that any template can use."""
    fields = {
        "column": diagnostic.column,
        "count": diagnostic.count,
        "examples": diagnostic.examples,
        "example": diagnostic.examples[0] if diagnostic.examples else "",
        **diagnostic.details,
    }
    if "row" in fields:
        suffix = " is the first" if diagnostic.count > 1 else ""
        fields["first"] = f"row {fields['row']:,}{suffix}"
    return fields


def _derive_fields(diagnostic: Diagnostic) -> dict[str, str]:
    """Return the fields that are specific to the diagnostic's code."""
    column, details = diagnostic.column, diagnostic.details
    match diagnostic.code:
        case "inapplicable formula":
            return {"formula_label": f"column '{column}'" if column else "filter"}
        case "misaligned rows":
            row_list = ", ".join(f"row {number:,}" for number in details["rows"])
            is_complete = diagnostic.count == len(details["rows"])
            return {"row_list": row_list if is_complete else f"{row_list} and others"}
        case "skewed target":
            return {"limit_text": format_number(details["limit"], details["unit"])}
        case "unsuitable":
            parameter, value = details["parameter"], details["value"]
            return {
                "parameter_label": "positive class" if parameter == "positive" else parameter,
                "value_label": METRIC_LABELS.get(value, value) if parameter == "metric" else value,
            }
        case "outcomes":
            metric, score = details["metric"], details["score"]
            score_text = format_score(metric, score) if math.isfinite(score) else "not defined"
            return {
                "score_text": score_text,
                "test_score_text": format_score(metric, details["test_score"]),
            }
    return {}
