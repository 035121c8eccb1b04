"""Reduce a project to the columns and rows that its model uses, for sharing."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from knn_core.config.resolved import ResolvedConfig
from knn_core.dataset.table import Table, select_rows
from knn_core.dataset.transforms import get_filter_inputs
from knn_core.project.archive import Project
from knn_core.project.stored_analysis import StoredAnalysis
from knn_core.recipe.bookmarks import Bookmarks, Scenario
from knn_core.runtime.arrays import Mask
from knn_core.runtime.diagnostics import Diagnostic, create_diagnostic
from knn_core.runtime.names import match_name, normalize_name
from knn_core.tasks.result_log import create_evaluation_record
from knn_core.validation.splits import Split


def remove_unused_columns(project: Project, resolved: ResolvedConfig) -> Project:
    """Remove every reference to the columns that `resolved` does not use from its `project`."""
    schema, used_columns = resolved.table.schema, _find_used_columns(resolved)
    unused_columns = schema.keys() - used_columns

    def select_diagnostics(diagnostics: tuple[Diagnostic, ...]) -> tuple[Diagnostic, ...]:
        return tuple(
            diagnostic
            for diagnostic in diagnostics
            if diagnostic.column in (None, *used_columns)
            and not _contains_any_name(diagnostic.details, unused_columns)
        )

    # A file's column that an added column replaces is needed only if an earlier formula reads it.
    added_columns = [name for name in schema.added_columns if name in used_columns]
    formula_inputs = {name for added_name in added_columns for name in schema[added_name].inputs}
    table = project.table.select(used_columns.difference(added_columns) | formula_inputs)
    table = replace(table, read_diagnostics=select_diagnostics(table.read_diagnostics))

    stored_analysis = project.analysis
    absent_amounts = {
        parameter: None
        for parameter, amount in structs.asdict(resolved.recipe.campaign).items()
        if isinstance(amount, str) and not match_name(amount, used_columns)
    }
    recipe = stored_analysis.resolved_recipe.change(
        reading=table.options,
        known_before={},
        add={name: schema[name].formula for name in added_columns},
        **absent_amounts,
    )
    sweeps = tuple(
        structs.replace(sweep, recipe=recipe.change(metric=sweep.metric))
        for sweep in stored_analysis.sweeps
        if sweep.data_fingerprint == resolved.model_experiment.data_fingerprint
    )
    bookmarks = _restrict_bookmarks(stored_analysis.bookmarks, used_columns, unused_columns)
    return replace(
        project,
        table=table,
        analysis=StoredAnalysis(recipe, recipe, bookmarks, sweeps, stored_analysis.evaluations),
        split=replace(project.split, diagnostics=select_diagnostics(project.split.diagnostics)),
    )


def remove_rows(project: Project, keep_mask: Mask) -> Project:
    """Keep only the rows of `keep_mask`, which must include the split's, and renumber them."""
    new_indices = np.cumsum(keep_mask) - 1

    def is_kept(row: int) -> bool:
        return 0 <= row < len(keep_mask) and bool(keep_mask[row])

    def renumber_scenario(scenario: Scenario) -> Scenario:
        return scenario.change(
            row=None if scenario.row is None else new_indices[scenario.row],
            excluded_neighbors=new_indices[list(filter(is_kept, scenario.excluded_neighbors))],
        )

    bookmarks = project.analysis.bookmarks
    scenarios = [
        scenario
        for scenario in bookmarks.scenarios
        if scenario.row is None or is_kept(scenario.row)
    ]
    bookmarks = bookmarks.change(scenarios=map(renumber_scenario, scenarios))
    return replace(
        project,
        table=_select_table_rows(project.table, keep_mask),
        analysis=structs.replace(project.analysis, bookmarks=bookmarks),
        split=_select_split_rows(project.split, keep_mask),
    )


def update_fingerprints(
    project: Project, original_config: ResolvedConfig, reduced_config: ResolvedConfig
) -> Project:
    """Update the fingerprints of the sweeps and evaluations, which depend on row indices."""
    old_test_fingerprint = create_evaluation_record(original_config).test_set_fingerprint
    new_test_fingerprint = create_evaluation_record(reduced_config).test_set_fingerprint
    evaluations = tuple(
        record._replace(test_set_fingerprint=new_test_fingerprint)
        for record in project.analysis.evaluations
        if record.test_set_fingerprint == old_test_fingerprint
    )
    sweeps = tuple(
        structs.replace(sweep, data_fingerprint=reduced_config.model_experiment.data_fingerprint)
        for sweep in project.analysis.sweeps
    )
    analysis = structs.replace(project.analysis, sweeps=sweeps, evaluations=evaluations)
    return replace(project, analysis=analysis)


def _find_used_columns(resolved: ResolvedConfig) -> set[str]:
    experiment, schema = resolved.experiment, resolved.table.schema
    time_axis = experiment.labeled_data.time_axis
    amounts = structs.astuple(resolved.recipe.campaign)
    names: list[Any] = [
        experiment.target.name,
        experiment.validation.group,
        *resolved.model_config.features,
        *(time_axis.columns if time_axis else ()),
        *(match_name(amount, schema) for amount in amounts if isinstance(amount, str)),
    ]
    return {
        *schema.expand_inputs(name for name in names if name in schema),
        *get_filter_inputs(resolved.table),
    }


def _contains_any_name(value: object, names: Collection[str]) -> bool:
    """Whether a string in `value` contains one of `names` as a whole word."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return any(_contains_any_name(item, names) for item in value)
    return isinstance(value, str) and any(
        re.search(rf"(?<!\w){re.escape(normalize_name(name))}(?!\w)", normalize_name(value))
        for name in names
    )


def _restrict_bookmarks(
    bookmarks: Bookmarks, used_columns: set[str], unused_columns: set[str]
) -> Bookmarks:
    def redact_text(text: str) -> str:
        return "" if _contains_any_name(text, unused_columns) else text

    def restrict_scenario(scenario: Scenario) -> Scenario:
        edits = {name: value for name, value in scenario.edits.items() if name in used_columns}
        return scenario.change(
            edits=edits, unknown=sorted(used_columns.intersection(scenario.unknown))
        )

    pins = [pin for pin in bookmarks.pins if used_columns >= {pin.target, *(pin.features or ())}]
    return bookmarks.change(
        pins=[pin.change(name=redact_text(pin.name)) for pin in pins],
        scenarios=map(restrict_scenario, bookmarks.scenarios),
        open_scenario=None,
        report_title=redact_text(bookmarks.report_title),
        report_note=redact_text(bookmarks.report_note),
    )


def _select_table_rows(table: Table, keep_mask: Mask) -> Table:
    """Also remove the diagnostics that quote cells, which may come from a removed row."""
    diagnostics = [diagnostic for diagnostic in table.read_diagnostics if not diagnostic.examples]
    diagnostics.append(create_diagnostic("omitted rows", count=np.count_nonzero(~keep_mask)))
    return replace(
        table,
        frame=select_rows(table.frame, keep_mask),
        original_frame=select_rows(table.original_frame, keep_mask),
        read_diagnostics=tuple(diagnostics),
    )


def _select_split_rows(split: Split, keep_mask: Mask) -> Split:
    return replace(
        split,
        rows=(np.cumsum(keep_mask) - 1)[split.rows],
        duplicate_groups=split.duplicate_groups[keep_mask],
        groups=split.groups[keep_mask],
        is_scored=None if split.is_scored is None else split.is_scored[keep_mask],
        windows=None if split.windows is None else split.windows[keep_mask],
    )
