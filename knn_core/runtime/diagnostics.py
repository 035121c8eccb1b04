"""Structured warnings of a computation. `render.messages.diagnostics` formats them."""

from collections.abc import Iterable
from typing import Any

import msgspec


class Diagnostic(msgspec.Struct, frozen=True, omit_defaults=True):
    code: str  # The key of its message template.
    column: str | None = None
    count: int = 0  # Number of affected items, such as rows or cells.
    examples: tuple[str, ...] = ()  # Cell values, omitted from reports that exclude row data.
    details: dict[str, Any] = {}


def create_diagnostic(
    code: str,
    column: str | None = None,
    count: Any = 0,
    examples: Iterable[object] = (),
    **details: Any,
) -> Diagnostic:
    return Diagnostic(code, column, int(count), tuple(map(str, examples)), details)
