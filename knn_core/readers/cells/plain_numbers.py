"""Fast path for columns of unformatted numbers, which make up most of a large file."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from knn_core.readers.cell_grid import Cells
from knn_core.readers.cells.missing_values import MISSING_MARKERS
from knn_core.readers.cells.numbers import AMBIGUOUS_NUMBER_PATTERN

_PLAIN_NUMBER_PATTERN = re.compile(
    r"-?(?:0|[1-9]\d{0,14})(?:(?P<decimal>[.,])\d+)?(?:[eE][-+]?\d+)?", re.ASCII
)


def parse_plain_numbers(cells: Cells) -> tuple[NDArray[np.float64], str | None, str] | None:
    """Return the values, the inferred decimal separator, and a cell that determines it.

    Return None if any cell requires the general number parser.
    """
    sample = {*cells[:100].to_pylist(), *cells[-20:].to_pylist()}
    missing_markers = sample & MISSING_MARKERS
    if sample == missing_markers:
        return None
    example_by_decimal: dict[str | None, str] = {}
    for text in sorted(sample - missing_markers):
        match = _PLAIN_NUMBER_PATTERN.fullmatch(text)
        if not match:
            return None
        if match["decimal"] and not re.match(AMBIGUOUS_NUMBER_PATTERN, text.lstrip("-")):
            example_by_decimal[match["decimal"]] = text
    if len(example_by_decimal) > 1:
        return None
    decimal = next(iter(example_by_decimal), None)

    values = np.empty(len(cells))
    start = 0
    for chunk in cells.chunks:
        numbers = _cast_chunk(chunk, decimal, missing_markers)
        if numbers is None:  # Retry: the chunk may contain a marker that is not in the sample.
            missing_markers = set(pc.unique(chunk).to_pylist()) & MISSING_MARKERS
            numbers = _cast_chunk(chunk, decimal, missing_markers)
        if numbers is None or np.isinf(numbers).any():
            return None
        values[start : start + len(chunk)] = numbers
        start += len(chunk)
    return values, decimal, example_by_decimal.get(decimal, "")


def _cast_chunk(
    chunk: pa.Array, decimal: str | None, missing_markers: set[str]
) -> NDArray[np.float64] | None:
    """Cast `chunk` to float64. Return None if a cell is not a number with separator `decimal`."""
    for marker in missing_markers:
        chunk = pc.if_else(pc.equal(chunk, marker), None, chunk)
    if decimal != "." and len(chunk):
        validity, offsets, data = chunk.buffers()
        characters = np.frombuffer(data or b"", np.uint8)
        start, stop = np.frombuffer(offsets, np.int32)[[chunk.offset, chunk.offset + len(chunk)]]
        if (characters[start:stop] == ord(".")).any():
            return None
        if decimal:  # Replacing commas in the byte buffer is ten times faster than per cell.
            converted_data = pa.py_buffer(
                characters + (characters == ord(",")) * np.uint8(ord(".") - ord(","))
            )
            chunk = pa.Array.from_buffers(
                chunk.type, len(chunk), [validity, offsets, converted_data], offset=chunk.offset
            )
    try:
        return np.asarray(chunk.cast(pa.float64()), np.float64)
    except pa.ArrowInvalid:
        return None
