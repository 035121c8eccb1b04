"""The hook that renders a result in a console or a notebook.

The computation layers import neither messages nor figures.
The package root installs the renderer.
"""

import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Protocol

from knn_core.runtime.diagnostics import Diagnostic
from knn_core.runtime.errors import AnalysisWarning

_PACKAGE_DIRECTORY = str(Path(__file__).parents[1])


class Renderer(Protocol):
    def format_text(self, result: object) -> str: ...

    def format_html(self, result: object) -> str | None: ...

    def format_read_warnings(self, diagnostics: Iterable[Diagnostic]) -> list[str]: ...


_load_renderer: Callable[[], Renderer]


def install_renderer(load_renderer: Callable[[], Renderer]) -> None:
    """`load_renderer` is called lazily, because the renderer is slow to import."""
    global _load_renderer
    _load_renderer = load_renderer


def format_text(result: object) -> str:
    return _load_renderer().format_text(result)


def emit_read_warnings(diagnostics: Iterable[Diagnostic]) -> None:
    """Emit an `AnalysisWarning` for each of a reader's `diagnostics` that has the warning level."""
    for message in _load_renderer().format_read_warnings(diagnostics):
        emit_warning(message)


def emit_warning(message: str) -> None:
    """Attribute the warning to the first caller outside this package."""
    warnings.warn(message, AnalysisWarning, skip_file_prefixes=(_PACKAGE_DIRECTORY,))


class Displayable:
    """Base class of result records. A dataclass subclass must be declared with `repr=False`."""

    def __repr__(self) -> str:
        return format_text(self)

    def _repr_html_(self) -> str | None:
        return _load_renderer().format_html(self)
