"""Content hashes. A fingerprint covers all fields and elements of its value, recursively.

No field can be excluded, and an unsupported type raises `TypeError`. Projects store
fingerprints, so the encoding of arrays, primitives and structs must not change.
"""

from dataclasses import fields, is_dataclass
from functools import cached_property
from typing import Any, final

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import xxhash


class Fingerprinted:
    """Base class of frozen dataclasses with a cached fingerprint and read-only arrays."""

    def __post_init__(self) -> None:
        for value in _get_field_values(self):
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    @final
    @cached_property
    def fingerprint(self) -> str:
        return compute_fingerprint(type(self).__qualname__, _get_field_values(self))


def compute_fingerprint(*values: object) -> str:
    encoded_values = msgspec.msgpack.encode(_to_primitives(values), order="deterministic")
    return xxhash.xxh3_128_hexdigest(encoded_values)


def freeze_arrays[T](value: T) -> T:
    """Make every NumPy array in `value` read-only, in place."""
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            freeze_arrays(item)
    elif is_dataclass(value) and not isinstance(value, Fingerprinted):
        freeze_arrays(_get_field_values(value))
    return value


def _get_field_values(record: Any) -> list[Any]:
    return [getattr(record, field.name) for field in fields(record)]


def _to_primitives(value: Any) -> Any:
    match value:
        case Fingerprinted():
            return value.fingerprint
        case np.generic():
            return value.item()
        case None | str() | int() | float() | msgspec.Struct():
            return value
        case bytes():
            return xxhash.xxh3_128_digest(value)
        case tuple() | list():
            return list(map(_to_primitives, value))
        case dict():
            return _to_primitives(list(value.items()))
        case pd.DataFrame():
            return _hash_frame(value)
        case np.ndarray() | pd.Series():
            return _hash_array(value)
        case _ if is_dataclass(value):
            return [type(value).__qualname__, _to_primitives(_get_field_values(value))]
    raise TypeError(f"Cannot compute a fingerprint: unsupported type {type(value).__name__}.")


def _hash_frame(frame: pd.DataFrame) -> Any:
    labels = [list(map(repr, names)) for names in (frame.columns, frame.index.names)]
    index = frame.index.to_flat_index().to_series()
    return _to_primitives([labels, index, *(column for _, column in frame.items())])


def _hash_array(array: Any) -> Any:
    if isinstance(array.dtype, pd.CategoricalDtype):
        return _to_primitives([array.cat.categories.to_series(), array.cat.codes.to_numpy()])
    if not isinstance(array.dtype, np.dtype) or array.dtype.hasobject:
        return _hash_strings(pa.array(pd.Series(array).astype("str"), pa.large_string()))
    data = np.ascontiguousarray(array)
    return [data.dtype.str, data.shape, xxhash.xxh3_128_digest(data.ravel().view(np.uint8).data)]


def _hash_strings(strings: Any) -> Any:
    chunks = getattr(strings, "chunks", [strings]) or [pa.array([], strings.type)]
    contiguous_strings = pa.concat_arrays(chunks)
    lengths = np.asarray(pc.binary_length(contiguous_strings).fill_null(-1))
    characters = np.frombuffer(contiguous_strings.drop_null().buffers()[2] or b"", np.uint8)
    return [_hash_array(lengths), xxhash.xxh3_128_digest(characters[: lengths.clip(0).sum()].data)]
