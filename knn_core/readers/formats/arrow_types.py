"""Conversion of any Arrow type to one of the types that the cell parsers accept.

These are strings, integers, float64, `timestamp[us]` with its time zone, `duration[us]`, and
dictionaries of strings, which hold declared levels.
"""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knn_core.readers.cell_grid import Cells

TIMESTAMP_RANGE = np.array(["0001-01-01", "9999-12-31T23:59:59"], "datetime64[s]")


def create_levels(codes: Any, levels: Sequence[str], is_ordered: bool = False) -> Cells:
    """Return declared levels. `codes` are indices into `levels`, or -1 for a missing value."""
    indices = pa.array(np.asarray(codes, np.int32), mask=np.asarray(codes) < 0)
    dictionary = pa.array(levels, pa.string())
    array = pa.DictionaryArray.from_arrays(indices, dictionary, ordered=is_ordered)
    return pa.chunked_array([array])


def normalize_arrow_type(cells: Cells) -> Cells:
    """Convert `cells` to a type that the cell parsers accept.

    Raises `pa.ArrowNotImplementedError` or `pa.ArrowInvalid` for nested and binary values.
    """
    arrow_type = cells.type
    if isinstance(arrow_type, pa.BaseExtensionType):
        return _convert_extension_type(cells)
    if pa.types.is_dictionary(arrow_type):
        return _convert_dictionary(cells)
    if pa.types.is_timestamp(arrow_type) or pa.types.is_date(arrow_type):
        return _convert_timestamps(cells)
    if pa.types.is_time(arrow_type):
        microseconds = cells.cast(pa.time64("us"), safe=False).cast(pa.int64())
        return microseconds.cast(pa.duration("us"))
    if pa.types.is_duration(arrow_type):
        return cells.cast(pa.duration("us"), safe=False)
    if pa.types.is_integer(arrow_type) or pa.types.is_float64(arrow_type):
        return cells
    if pa.types.is_boolean(arrow_type):
        return pc.if_else(cells, "True", "False").fill_null("")
    if pa.types.is_float16(arrow_type):
        return pa.chunked_array([cells.to_numpy().astype(str).astype(np.float64)])
    texts = cells.cast(pa.string())
    if pa.types.is_decimal(arrow_type) and arrow_type.scale == 0:
        try:
            return texts.cast(pa.int64())
        except pa.ArrowInvalid:  # float64 would merge identifiers that exceed int64.
            return texts.fill_null("")
    if pa.types.is_floating(arrow_type) or pa.types.is_decimal(arrow_type):
        # Casting through strings converts the float32 0.1 to 0.1, not to 0.10000000149.
        return texts.cast(pa.float64())
    return texts.fill_null("")


def _convert_timestamps(cells: Cells) -> Cells:
    """Clip to `TIMESTAMP_RANGE`, because a database's `infinity` would overflow microseconds."""
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("s"), safe=False)
    if cells.type.unit != "ns":
        min_ticks, max_ticks = TIMESTAMP_RANGE.astype(f"datetime64[{cells.type.unit}]").astype(
            np.int64
        )
        ticks = pc.max_element_wise(cells.cast(pa.int64()), min_ticks, skip_nulls=False)
        cells = pc.min_element_wise(ticks, max_ticks, skip_nulls=False).cast(cells.type)
    return cells.cast(pa.timestamp("us", cells.type.tz), safe=False)


def _convert_dictionary(cells: Cells) -> Cells:
    """Convert an ordered dictionary to declared levels, and decode an unordered one."""
    value_type = cells.type.value_type
    if not cells.type.ordered and value_type in (pa.string(), pa.large_string()):
        return cells.cast(pa.string()).fill_null("")
    array = cells.combine_chunks()
    levels = normalize_arrow_type(pa.chunked_array([array.dictionary]))
    if pa.types.is_temporal(levels.type):
        return levels.take(array.indices)
    texts = levels.cast(pa.string())
    if cells.type.ordered:
        return create_levels(array.indices.cast(pa.int32()).fill_null(-1), texts.to_pylist(), True)
    return texts.take(array.indices).fill_null("")


def _convert_extension_type(cells: Cells) -> Cells:
    storage = pa.chunked_array([chunk.storage for chunk in cells.chunks], cells.type.storage_type)
    match cells.type.extension_name:
        case "pandas.period":
            periods = cells.type.to_pandas_dtype().__from_arrow__(cells)
            return normalize_arrow_type(pa.chunked_array([pa.array(periods.to_timestamp())]))
        case "pandas.interval":
            intervals = cells.type.to_pandas_dtype().__from_arrow__(cells)
            codes, levels = pd.factorize(intervals, sort=True)
            is_ordered = not pd.IntervalIndex(levels).is_overlapping
            return create_levels(codes, list(map(str, levels)), is_ordered)
        case "arrow.uuid":
            texts = [str(UUID(bytes=value)) if value else "" for value in storage.to_pylist()]
            return pa.chunked_array([texts], pa.string())
        case "arrow.bool8":
            return normalize_arrow_type(storage.cast(pa.bool_()))
    return normalize_arrow_type(storage)
