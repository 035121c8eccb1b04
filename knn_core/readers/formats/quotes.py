"""Distinguishing an unclosed quote from a valid multiline cell."""

import re
from itertools import islice
from typing import NoReturn

import numpy as np
import pyarrow.compute as pc

from knn_core.readers.cell_grid import Cells
from knn_core.runtime.errors import AmbiguousInputError

_LINE_BREAK_PATTERN = "[\r\n]."  # A line break followed by more text.


def check_quotes(
    data: bytes, separator: str, columns: list[Cells], ragged_rows: dict[int, str]
) -> None:
    """Raise `AmbiguousInputError` if a multiline cell has enough separators to be whole rows.

    An unclosed quote extends to the next quote, which merges the rows between them into one cell.
    """
    separators_per_row = max(len(columns) - 1, 1)
    for row_index, text in ragged_rows.items():
        if re.search(_LINE_BREAK_PATTERN, text) and text.count(separator) >= 2 * separators_per_row:
            raise_unclosed_quote(data, row_index)
    for cells in columns:
        is_multiline = pc.match_substring_regex(cells, _LINE_BREAK_PATTERN)
        if not pc.any(is_multiline).as_py():
            continue
        texts = cells.filter(is_multiline)
        break_counts = pc.count_substring_regex(texts, _LINE_BREAK_PATTERN).to_numpy()
        separator_counts = pc.count_substring(texts, separator).to_numpy()
        contains_rows = separator_counts >= break_counts * separators_per_row
        contains_many_rows = separators_per_row > 2 and (contains_rows & (break_counts > 2)).any()
        if contains_rows.mean() > 0.5 or contains_many_rows:
            multiline_indices = np.flatnonzero(is_multiline.to_numpy())
            raise_unclosed_quote(data, multiline_indices[contains_rows.argmax()])


def raise_unclosed_quote(data: bytes, row_index: int) -> NoReturn:
    """Raise `AmbiguousInputError` for the first line from `row_index` with an odd quote count."""
    numbered_lines = islice(enumerate(data.splitlines(), 1), row_index, None)
    line_number = next(
        (number for number, line in numbered_lines if line.count(b'"') % 2), row_index + 1
    )
    raise AmbiguousInputError(
        f"Line {line_number} opens a quote that it does not close, so the lines after it would "
        "become one cell. Fix that line, or specify whether quotes are ordinary characters or the "
        "cell spans lines.",
        {
            "Quotes are ordinary characters": {"quotes": False},
            "The cell spans lines": {"quotes": True},
        },
    )
