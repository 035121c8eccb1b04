"""The flag and the widget that set each recipe parameter, for hints in messages."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from knn_core.runtime.errors import format_option_hint


class Interface(Enum):
    DASHBOARD = auto()
    TERMINAL = auto()
    PYTHON = auto()
    REPORT = auto()  # A report is static, so its messages have no hints.


class Control(NamedTuple):
    flag: str
    label: str | None  # None if the page displays buttons directly below the message.


_IN_READING_PANEL = "under “How it was read”"
_IN_VALIDATION_PANEL = "under “Missing values and validation”"
CONTROLS = {
    "encoding": Control("--encoding", "“Encoding”"),
    "separator": Control("--separator", "“Separator”"),
    "header_row": Control("--header-row", "“Header row”"),
    "keep_rows": Control("--keep-row to restore one", f"“Dropped rows” {_IN_READING_PANEL}"),
    "decimal": Control("--decimal . or ,", None),
    "day_first": Control("--dates day-first or month-first", None),
    "quotes": Control("--quotes yes or no", None),
    "kinds": Control("--type", f"“Type” {_IN_READING_PANEL}"),
    "column_gaps": Control("--gap", f"“Missing in this column” {_IN_READING_PANEL}"),
    "values": Control("--value", f"“Not missing” {_IN_READING_PANEL}"),
    "known_subjects": Control("--known-subjects", None),
    "known_before": Control("--known COL or --not-known COL", None),
    "forward": Control("--shuffle", None),
    "validation": Control("--time", f"“Validate forward in time by” {_IN_VALIDATION_PANEL}"),
}


def format_fix_hint(parameters: Sequence[str], interface: Interface) -> str:
    """Return a sentence with a leading space, or "" unless all `parameters` have a control."""
    if interface == Interface.PYTHON:
        return format_option_hint(parameters)
    if interface == Interface.REPORT:
        return ""
    controls = [CONTROLS[name] for name in parameters]
    names = [
        control.label if interface == Interface.DASHBOARD else control.flag for control in controls
    ]
    return f" Use {', or '.join(map(str, names))}." if names and all(names) else ""
