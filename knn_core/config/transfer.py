"""Transfer a configuration to another source: its recipe, its bookmarks and its split."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from knn_core.config.inputs import AnalysisInputs
from knn_core.config.resolve import resolve_config
from knn_core.config.resolved import ResolvedConfig
from knn_core.dataset.rescaling import find_changed_scales
from knn_core.dataset.row_matching import match_previous_rows
from knn_core.dataset.schema import Schema
from knn_core.dataset.sources import File, ParsedTable, Source, SourceLike, to_source
from knn_core.recipe.bookmarks import Bookmarks, Scenario, to_cell
from knn_core.recipe.reading import LAYOUT_PARAMETERS
from knn_core.runtime.arrays import Ints
from knn_core.runtime.errors import AmbiguousInputError, InputError
from knn_core.runtime.names import match_name, normalize_name
from knn_core.validation.saved_split import SavedSplit
from knn_core.validation.splitters.base import UNASSIGNED


class Transfer(NamedTuple):
    resolved: ResolvedConfig
    has_same_rows: bool  # If True, the previous sweeps may still be valid.


def transfer_config(
    previous_config: ResolvedConfig,
    destination: SourceLike | ResolvedConfig,
    parameters: dict[str, Any],
    needs_target: bool,
) -> Transfer:
    """If `destination` is already resolved, its source is not read again."""
    sheet_resets = previous_config.recipe.reading.get_sheet_resets(
        parameters, previous_config.table.detected_options.sheet
    )
    recipe, experiment = (
        previous_config.recipe.change(**sheet_resets | parameters),
        previous_config.experiment,
    )
    target = experiment.target.name
    if isinstance(destination, ResolvedConfig):
        reusable_config, source = destination, destination.inputs.source
    else:
        reusable_config, source = None, to_source(destination, recipe.reading)
    if not (parameters.keys() & {"keep_rows", "reading"} or _is_same_file(previous_config, source)):
        recipe = recipe.change(keep_rows=None)  # The row numbers refer to the previous file.
    if isinstance(source, ParsedTable):  # The options of an already parsed table take precedence.
        recipe = recipe.change(**source.table.options.to_dict())
    explicit_parameters = set(parameters)
    if parameters.get("add") == previous_config.recipe.add:
        explicit_parameters.remove("add")
    try:
        resolved = _resolve_with_layout(
            AnalysisInputs(source, recipe), reusable_config, explicit_parameters, target
        )
    except AmbiguousInputError:  # Assume the locale of the previous file.
        recipe = recipe.change(
            **_get_locale_options(previous_config.table.schema) | recipe.reading.to_dict()
        )
        resolved = _resolve_with_layout(
            AnalysisInputs(source, recipe), reusable_config, explicit_parameters, target
        )
    if scales := find_changed_scales(previous_config.table.schema, resolved.table.schema):
        recipe = resolved.recipe.change(scales=resolved.recipe.reading.scales | scales)
        resolved = resolve_config(replace(resolved.inputs, recipe=recipe), resolved)
    schema = resolved.table.schema
    if needs_target and resolved.recipe.target is not None:
        schema.find_column(resolved.recipe.target)  # Raises `InputError` if the target is absent.

    previous_rows = match_previous_rows(
        previous_config.table, resolved.table, target, previous_config.model_config.features
    )
    inputs = replace(resolved.inputs, bookmarks=_transfer_bookmarks(previous_config, previous_rows))
    fold_ids = np.append(experiment.split.get_fold_ids_by_row(), UNASSIGNED)[previous_rows]
    if not experiment.validation.forward and (fold_ids != UNASSIGNED).any():
        group = experiment.validation.group
        validation = experiment.validation.change(group=group and match_name(group, schema))
        new_target = match_name(target, schema) or resolved.experiment.target.name
        inputs = replace(inputs, saved_split=SavedSplit(new_target, validation, fold_ids))
    has_same_rows = (
        len(previous_rows) == len(previous_config.table.frame) and (previous_rows >= 0).all()
    )
    return Transfer(resolve_config(inputs, resolved), bool(has_same_rows))


def has_similar_columns(resolved: ResolvedConfig, other_schema: Schema) -> bool:
    """Whether `other_schema` has the target and over half of the features, or 75% of them."""
    names = [resolved.experiment.target.name, *resolved.model_config.features]
    source_columns = resolved.table.schema.get_source_columns(names)
    has_target, *has_features = (
        match_name(name, other_schema) is not None for name in source_columns
    )
    if has_target:
        return not has_features or 2 * sum(has_features) > len(has_features)
    return sum(has_features) >= max(2, 0.75 * len(has_features))


def _is_same_file(previous_config: ResolvedConfig, source: Source) -> bool:
    file = previous_config.inputs.source
    return isinstance(file, File) and isinstance(source, File) and file.data == source.data


def _resolve_with_layout(
    inputs: AnalysisInputs,
    reusable_config: ResolvedConfig | None,
    explicit_parameters: Collection[str],
    target: str,
) -> ResolvedConfig:
    """Use the recipe's layout options if they yield a `target` column; otherwise detect them."""
    inherited_parameters = set(LAYOUT_PARAMETERS).difference(explicit_parameters)
    has_layout = any(
        getattr(inputs.recipe.reading, name) is not None for name in inherited_parameters
    )
    if isinstance(inputs.source, File) and has_layout:
        with suppress(InputError):
            resolved = _resolve_with_target(inputs, reusable_config, explicit_parameters, target)
            if match_name(resolved.recipe.target or target, resolved.table.schema):
                return resolved
        inputs = replace(inputs, source=replace(inputs.source, detect_layout=True))
    return _resolve_with_target(inputs, reusable_config, explicit_parameters, target)


def _resolve_with_target(
    inputs: AnalysisInputs,
    reusable_config: ResolvedConfig | None,
    explicit_parameters: Collection[str],
    target: str,
) -> ResolvedConfig:
    """If another target would be inferred for the new table, write `target` into the recipe."""
    resolved = resolve_config(inputs, reusable_config, explicit_parameters)
    is_inferred = inputs.recipe.target is None and "target" not in explicit_parameters
    if is_inferred and normalize_name(resolved.experiment.target.name) != normalize_name(target):
        return resolve_config(replace(inputs, recipe=inputs.recipe.change(target=target)), resolved)
    return resolved


def _get_locale_options(schema: Schema) -> dict[str, Any]:
    return {
        name: value
        for column in schema.values()
        for name, value in (("decimal", column.decimal), ("day_first", column.day_first))
        if value is not None
    }


def _transfer_bookmarks(previous_config: ResolvedConfig, previous_rows: Ints) -> Bookmarks:
    """Remap each scenario's row index. The values of an unmatched row become scenario edits."""
    table, bookmarks = previous_config.table, previous_config.inputs.bookmarks

    def transfer_scenario(scenario: Scenario) -> Scenario:
        row = scenario.row
        if row is None or row >= len(table.frame):
            return scenario.change(row=None)
        if len(matching_rows := np.flatnonzero(previous_rows == row)):
            return scenario.change(row=matching_rows[0])
        names = table.schema.get_source_columns(previous_config.model_config.features)
        cells = {name: table.frame[name].iloc[row] for name in names}
        values = {name: None if pd.isna(cell) else to_cell(cell) for name, cell in cells.items()}
        return scenario.change(row=None, edits=values | scenario.edits)

    return bookmarks.change(
        scenarios=map(transfer_scenario, bookmarks.scenarios),
        open_scenario=bookmarks.open_scenario and transfer_scenario(bookmarks.open_scenario),
    )
