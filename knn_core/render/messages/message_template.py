"""The template of a diagnostic's message, and its syntax."""

from string import Formatter
from typing import Any, NamedTuple

from knn_core.render.messages.metrics import format_metric
from knn_core.runtime.text import format_count, format_list

_DEFAULT_MAX_ITEMS = 4
_MAX_ROW_NUMBERS = 10
# By recipe parameter: the end of the clause "which you chose ...".
_COLUMN_PURPOSES = {
    "target": "as the target",
    "features": "as a feature",
    "also_use": "as a feature",
    "match": "to match on",
    "multipliers": "a multiplier for",
    "kinds": "a type for",
    "column_gaps": "missing-value markers for",
    "group": "to group by",
    "time": "to order rows by",
    "catch_value": "for an amount",
    "call_cost": "for an amount",
}


class MessageTemplate(NamedTuple):
    """`text` is a format string with these additional specs:

    - `{count:row}` is a count with a noun, such as "3 rows".
    - `{examples:2}` is a list with at most two items.
    - `{rows:rows}` lists the first row numbers, such as "rows 3, 7".
    - `{metric:metric}` is the label of a `Metric`.
    - `{parameter:purpose}` is what a recipe parameter uses a column for.
    """

    text: str
    is_warning: bool = False  # Whether data was dropped, or a column may have been misread.
    parameters: tuple[str, ...] = ()  # The recipe parameters that can resolve the diagnostic.

    def format(self, fields: dict[str, Any]) -> str:
        return _MessageFormatter().vformat(self.text, (), fields)


class _MessageFormatter(Formatter):
    def format_field(self, value: Any, spec: str) -> str:
        if spec == "purpose":
            return _COLUMN_PURPOSES[value]
        if spec == "rows":
            ellipsis = ", …" if len(value) > _MAX_ROW_NUMBERS else ""
            numbers = ", ".join(map(str, value[:_MAX_ROW_NUMBERS]))
            return f"{'row' if len(value) == 1 else 'rows'} {numbers}{ellipsis}"
        if spec == "metric":
            return format_metric(value)
        if isinstance(value, tuple | list):
            return format_list(value, max_items=int(spec or _DEFAULT_MAX_ITEMS))
        is_noun = isinstance(value, int) and len(spec) > 1 and spec[:2].isalpha()
        return format_count(value, spec) if is_noun else format(value, spec)
