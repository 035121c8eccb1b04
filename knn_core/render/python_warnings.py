"""Diagnostics as `AnalysisWarning`s, for the Python interface."""

from collections.abc import Iterable

from knn_core.config.resolved import ResolvedConfig
from knn_core.render.messages.diagnostics import format_message, is_warning
from knn_core.runtime.diagnostics import Diagnostic
from knn_core.runtime.display import emit_read_warnings, emit_warning


def emit_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    for diagnostic in diagnostics:
        emit_warning(format_message(diagnostic))


def emit_config_warnings(resolved_config: ResolvedConfig, is_newly_read: bool) -> None:
    """Unless `is_newly_read`, omit the reader's warnings, which `read_table` has emitted."""
    if is_newly_read:
        emit_read_warnings(resolved_config.table.read_diagnostics)
    emit_diagnostics(_list_diagnostics(resolved_config))


def emit_new_warnings(previous_config: ResolvedConfig, resolved_config: ResolvedConfig) -> None:
    """Emit the warnings of `resolved_config` that `previous_config` does not have."""
    previous_table, table = previous_config.table, resolved_config.table
    is_same_sheet = table.detected_options.sheet == previous_table.detected_options.sheet
    emitted_diagnostics = _list_diagnostics(previous_config)
    emitted_diagnostics += previous_table.read_diagnostics if is_same_sheet else ()

    def is_new(diagnostic: Diagnostic) -> bool:
        return diagnostic not in emitted_diagnostics

    emit_read_warnings(filter(is_new, table.read_diagnostics))
    emit_diagnostics(filter(is_new, _list_diagnostics(resolved_config)))


def _list_diagnostics(resolved_config: ResolvedConfig) -> list[Diagnostic]:
    transform_warnings = filter(is_warning, resolved_config.table.transform_diagnostics)
    return [*resolved_config.diagnostics, *transform_warnings]
