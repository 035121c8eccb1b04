"""Convert the columns of a later file to the units and time zones of an earlier one."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from knn_core.dataset.schema import ColumnSchema, Schema
from knn_core.dataset.table import Table
from knn_core.readers.cells.units import MULTIPLIERS, get_unit_factor
from knn_core.recipe.reading import CellType, ColumnScale
from knn_core.runtime.diagnostics import create_diagnostic
from knn_core.runtime.names import match_name

_SCALE_CODES = ("converted units", "formatted number")  # Diagnostics that rescaling invalidates.


def find_changed_scales(previous_schema: Schema, schema: Schema) -> dict[str, ColumnScale]:
    """Return the scale in `previous_schema` of each column of `schema` that must be converted."""
    scales = {}
    for name, column in schema.items():
        previous_name = match_name(name, previous_schema)
        if previous_name and not column.formula:
            previous_column = previous_schema[previous_name]
            scale = ColumnScale(
                **{
                    field: getattr(previous_column, field)
                    for field in ColumnScale.__struct_fields__
                }
            )
            if previous_column.cell_type == column.cell_type and _needs_conversion(column, scale):
                scales[name] = scale
    return scales


def rescale_table(table: Table, scales: Mapping[str, ColumnScale]) -> Table:
    """Convert the columns that are named in `scales`. The conversion is idempotent."""
    frame, original_frame = table.frame.copy(deep=False), table.original_frame.copy(deep=False)
    schemas, diagnostics = dict(table.schema), list(table.read_diagnostics)
    for requested_name, scale in scales.items():
        name = match_name(requested_name, table.schema)
        if name is None or not _needs_conversion(column := schemas[name], scale):
            continue
        if column.cell_type == CellType.DATE:
            values = _convert_time_zone(frame[name], column.time_zone, scale.time_zone)
            column = replace(column, time_zone=scale.time_zone)
        elif math.isnan(factor := _get_factor(column, scale)):
            units: dict[str, Any] = {"unit": column.unit, "previous_unit": scale.unit}
            diagnostics.append(create_diagnostic("inconvertible unit", name, **units))
            continue
        else:
            values = frame[name] if factor == 1 else (frame[name] * factor).round(9)
            column = replace(
                column,
                unit=scale.unit,
                has_multipliers=scale.has_multipliers,
                minutes_first=scale.minutes_first,
            )
        if original_frame[name].dtype == frame[name].dtype:
            original_frame[name] = values.where(frame[name].notna(), original_frame[name])
        if not values.equals(frame[name]):
            diagnostics = [
                diagnostic
                for diagnostic in diagnostics
                if diagnostic.column != name or diagnostic.code not in _SCALE_CODES
            ]
            diagnostics.append(create_diagnostic("rescaled", name))
        frame[name], schemas[name] = values, column.with_domain(values)
    return replace(
        table,
        frame=frame,
        original_frame=original_frame,
        schema=Schema(schemas),
        read_diagnostics=tuple(diagnostics),
    )


def _needs_conversion(column: ColumnSchema, scale: ColumnScale) -> bool:
    if column.cell_type == CellType.DATE:
        return (
            None not in (column.time_zone, scale.time_zone) and column.time_zone != scale.time_zone
        )
    if column.cell_type != CellType.NUMBER:
        return False
    return _get_factor(column, scale) != 1 or (column.unit is None and scale.unit is not None)


def _get_factor(column: ColumnSchema, scale: ColumnScale) -> float:
    """Return the factor from `column` to `scale`, or NaN. Unitless numbers are assumed to match."""
    source_unit, target_unit = column.unit, scale.unit
    if scale.minutes_first and column.is_duration and source_unit is None:
        return 1 / 60  # Every time has two fields, and was parsed as HH:MM.
    if source_unit == "%" and target_unit is None:
        return 0.01 if scale.is_fraction else 1
    if source_unit is None and target_unit == "%":
        return 100 if np.abs(column.value_range).max() <= 1 and not scale.is_fraction else 1
    if source_unit in MULTIPLIERS and scale.has_multipliers:
        return MULTIPLIERS[source_unit]
    if target_unit in MULTIPLIERS and column.has_multipliers:
        return 1 / MULTIPLIERS[target_unit]
    return get_unit_factor(source_unit, target_unit) if source_unit and target_unit else 1


def _convert_time_zone(
    timestamps: pd.Series[Any], source_zone: Any, target_zone: Any
) -> pd.Series[Any]:
    is_daylight_time = np.ones(len(timestamps), bool)  # For the hour that occurs twice in autumn.
    instants = timestamps.dt.tz_localize(
        source_zone, ambiguous=is_daylight_time, nonexistent="shift_forward"
    )
    return pd.Series(instants.dt.tz_convert(target_zone).dt.tz_localize(None))
