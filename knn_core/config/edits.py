"""Edits of a `ResolvedConfig`. Each returns a new instance or raises `InputError`."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from knn_core.config.inputs import AnalysisInputs
from knn_core.config.resolve import resolve_config
from knn_core.config.resolved import ResolvedConfig
from knn_core.dataset.formulas.conditions import build_condition, combine_conditions
from knn_core.dataset.sources import File
from knn_core.dataset.transforms import get_filter_inputs
from knn_core.recipe.bookmarks import Pin
from knn_core.recipe.model_config import ModelConfig, Scaling
from knn_core.recipe.reading import LAYOUT_PARAMETERS
from knn_core.recipe.recipe import Recipe
from knn_core.runtime.errors import InputError
from knn_core.runtime.names import match_name
from knn_core.validation.saved_split import SavedSplit, decode_split, encode_split


def change_parameters(resolved_config: ResolvedConfig, **parameters: Any) -> ResolvedConfig:
    resets = resolved_config.recipe.reading.get_sheet_resets(
        parameters, resolved_config.table.detected_options.sheet
    )
    inputs = replace(
        resolved_config.inputs, recipe=resolved_config.recipe.change(**resets | parameters)
    )
    source = inputs.source
    if isinstance(source, File) and source.detect_layout and parameters.keys() & LAYOUT_PARAMETERS:
        inputs = replace(inputs, source=replace(source, detect_layout=False))
    return resolve_config(inputs, resolved_config, parameters)


def replace_inputs(resolved_config: ResolvedConfig, inputs: AnalysisInputs) -> ResolvedConfig:
    """The table is read and split again only if `inputs` require it."""
    return resolve_config(inputs, resolved_config)


def replace_recipe(resolved_config: ResolvedConfig, recipe: Recipe) -> ResolvedConfig:
    """An inapplicable parameter produces a diagnostic instead of an `InputError`."""
    return replace_inputs(resolved_config, replace(resolved_config.inputs, recipe=recipe))


def isolate_cache(resolved_config: ResolvedConfig) -> ResolvedConfig:
    """Return a copy that shares no cached result with `resolved_config`, for another session."""
    table, data = resolved_config.table.create_snapshot(), resolved_config.experiment.labeled_data
    data = replace(data, features=table.dataset.select(()))
    return replace(
        resolved_config,
        experiment=replace(resolved_config.experiment, table=table, labeled_data=data),
    )


def select_features(resolved_config: ResolvedConfig, names: Sequence[str]) -> ResolvedConfig:
    """Select the features `names`.

    The recipe stores only the difference, which preserves inferred features and absent columns.
    """
    recipe, current_features = resolved_config.recipe, resolved_config.model_config.features
    added_features = [name for name in names if name not in current_features]
    removed_features = [name for name in current_features if name not in names]
    if len(match := _remove_names(recipe.tuning.match, removed_features)) < len(
        recipe.tuning.match
    ):
        return select_features(change_parameters(resolved_config, match=match), names)
    if not names:
        return change_parameters(resolved_config, features=())
    if not added_features and not removed_features:
        return resolved_config
    if recipe.features is not None:
        features = dict.fromkeys([*_remove_names(recipe.features, removed_features), *names])
        return change_parameters(resolved_config, features=list(features))
    inferred_features = resolved_config.experiment.infer_features(resolved_config.known_before)
    return change_parameters(
        resolved_config,
        leave_out=_remove_names(recipe.leave_out, added_features)
        + [name for name in removed_features if name in inferred_features],
        also_use=_remove_names(recipe.also_use, removed_features)
        + [name for name in added_features if name not in inferred_features],
    )


def apply_model_config(resolved_config: ResolvedConfig, config: ModelConfig) -> ResolvedConfig:
    """Apply `config`. Its multipliers are ignored unless its scaling is `Scaling.LEARNED`."""
    hyperparameters = structs.asdict(config.hyperparameters)
    if config.scaling != Scaling.LEARNED:
        del hyperparameters["multipliers"]
    # Clear `drop_gaps` first, because the new features could leave too few complete rows.
    if not config.drop_gaps:
        resolved_config = change_parameters(resolved_config, drop_gaps=False)
    return change_parameters(select_features(resolved_config, config.features), **hyperparameters)


def restore_sweep_recipe(
    resolved_config: ResolvedConfig, recipe: Recipe, base_config: ModelConfig
) -> ResolvedConfig:
    """Restore an earlier sweep's `recipe`, but keep the current slider values."""
    recipe = recipe.change(
        tuning=resolved_config.recipe.tuning,
        drop_gaps=base_config.drop_gaps,
        match=base_config.match,
    )
    return replace_recipe(resolved_config, recipe)


def add_filter_condition(
    resolved_config: ResolvedConfig, name: str, operator: str, value: object
) -> ResolvedConfig:
    condition = build_condition(name, operator, value)
    return change_parameters(
        resolved_config, where=combine_conditions(resolved_config.table.where, condition)
    )


def remove_added_column(resolved_config: ResolvedConfig, name: str) -> ResolvedConfig:
    """Remove the added column `name`, and every reference to it in the recipe."""
    recipe, schema = resolved_config.recipe, resolved_config.table.schema
    is_input = any(name in schema[column].inputs for column in schema.added_columns)
    if is_input or name in get_filter_inputs(resolved_config.table):
        raise InputError(f"Another formula uses '{name}'. Change that one first.")
    parameters: dict[str, Any] = {
        "add": {column: formula for column, formula in recipe.add.items() if column != name}
    }
    for parameter in ("features", "leave_out", "also_use"):
        if name in (names := getattr(recipe, parameter) or ()):
            parameters[parameter] = [feature for feature in names if feature != name] or None
    if name == resolved_config.experiment.target.name:
        parameters["target"] = next(iter(schema.get_source_columns([name])), None)
    return change_parameters(resolved_config, **parameters)


def remove_group(resolved_config: ResolvedConfig) -> ResolvedConfig:
    """Clear the `group` column, and disable its inference if a column would be inferred."""
    resolved_config = change_parameters(resolved_config, group=None)
    return (
        change_parameters(resolved_config, known_subjects=True)
        if resolved_config.experiment.validation.group
        else resolved_config
    )


def resolve_leak(resolved_config: ResolvedConfig, name: str, is_known: bool) -> ResolvedConfig:
    """Record whether the column `name` is known before the target, and select it if so."""
    resolved_config = change_parameters(
        resolved_config, known_before={**resolved_config.recipe.known_before, name: is_known}
    )
    other_features = [
        feature for feature in resolved_config.model_config.features if feature != name
    ]
    return select_features(resolved_config, [*other_features, name] if is_known else other_features)


def change_bookmarks(resolved_config: ResolvedConfig, **changes: Any) -> ResolvedConfig:
    bookmarks = resolved_config.inputs.bookmarks.change(**changes)
    return replace(resolved_config, inputs=replace(resolved_config.inputs, bookmarks=bookmarks))


def add_pin(resolved_config: ResolvedConfig, name: str = "") -> ResolvedConfig:
    """Pin the current model. It replaces an equal pin, whose name is the default for `name`."""
    config, pins = resolved_config.model_config, resolved_config.inputs.bookmarks.pins
    new_pin = Pin(
        target=resolved_config.experiment.target.name,
        features=config.features,
        tuning=config.hyperparameters,
    )
    other_pins = [pin for pin in pins if pin.change(name="") != new_pin]
    name = name or "".join(pin.name for pin in pins if pin not in other_pins)
    return change_bookmarks(resolved_config, pins=[new_pin.change(name=name), *other_pins])


def rename_pin(resolved_config: ResolvedConfig, pin: Pin, name: str) -> ResolvedConfig:
    renamed_pin, pins = pin.change(name=name.strip()), resolved_config.inputs.bookmarks.pins
    return change_bookmarks(
        resolved_config, pins=[renamed_pin if other_pin == pin else other_pin for other_pin in pins]
    )


def apply_pin(resolved_config: ResolvedConfig, pin: Recipe) -> ResolvedConfig:
    """Raise `InputError` if `pin` has another target or absent columns, or too few rows remain."""
    find_column = resolved_config.table.schema.find_column
    if find_column(str(pin.target)) != resolved_config.experiment.target.name:
        raise InputError(f"This pin is for the target '{pin.target}'. Select that target first.")
    for name in pin.features or ():
        find_column(name)
    return replace_recipe(
        resolved_config, resolved_config.recipe.change(features=pin.features, tuning=pin.tuning)
    )


def export_split(resolved_config: ResolvedConfig) -> str | None:
    """Return the split as text for `import_split`, unless the recipe alone reproduces it."""
    split = resolved_config.experiment.split
    if resolved_config.inputs.saved_split is None:
        return None
    with suppress(InputError):
        default_inputs = replace(resolved_config.inputs, saved_split=None)
        default_split = resolve_config(default_inputs, resolved_config).experiment.split
        if np.array_equal(default_split.get_fold_ids_by_row(), split.get_fold_ids_by_row()):
            return None
    return encode_split(resolved_config.table, split)


def import_split(resolved_config: ResolvedConfig, split_code: str) -> ResolvedConfig:
    experiment = resolved_config.experiment
    split = decode_split(resolved_config.table, experiment.split, split_code)
    saved_split = SavedSplit(
        experiment.target.name,
        experiment.validation,
        split.get_fold_ids_by_row(),
        split,
        resolved_config.requested_validation,
    )
    return resolve_config(replace(resolved_config.inputs, saved_split=saved_split), resolved_config)


def _remove_names(names: Iterable[str], removed_features: list[str]) -> list[str]:
    return [name for name in names if match_name(name, removed_features) is None]
