"""Detection of the notes below a table."""

import re
from collections.abc import Collection

import numpy as np

from knn_core.readers.cell_grid import Cells
from knn_core.readers.layout.column_profile import (
    count_type_mismatches,
    measure_row_widths,
    profile_columns,
    sample_rows,
    score_row,
)
from knn_core.runtime.arrays import Mask

_SEARCH_ROWS = 200
_END_MARKERS = ("\x1a", "```")  # A DOS end-of-file character, and a Markdown code fence.
_NOTE_PATTERN = re.compile(r"[^\W\d]{2}.*[ :]")


def find_footer_rows(columns: list[Cells], data_mask: Mask, short_rows: Collection[int]) -> Mask:
    """Return a mask of the trailing rows that are sparse and do not match the column profiles.

    A row's text alone is insufficient evidence, because a sparse data row can hold any text.
    """
    is_footer = np.zeros(len(data_mask), bool)
    row_indices = np.flatnonzero(data_mask)
    if len(row_indices) < 3:
        return is_footer
    start = int(max(row_indices[0], row_indices[-1] - _SEARCH_ROWS))
    rows = sample_rows(columns, start, int(row_indices[-1]) + 1)
    widths = measure_row_widths(rows)
    max_width = np.median([width for width in widths if width] or [0]) / 2
    body_stop = 1 + max(
        (offset for offset, width in enumerate(widths) if width > max_width), default=0
    )
    if body_stop == len(rows):
        return is_footer
    profiles = profile_columns(rows[:body_stop], len(rows[0]))
    max_word_count = max(len(row[0].split()) for row in rows[:body_stop])
    short_offsets = {index - start for index in short_rows}
    if any(widths[offset] for offset in short_offsets.intersection(range(body_stop))):
        short_offsets = set()  # Data rows omit their trailing empty cells too.

    def has_data(offset: int) -> bool:
        return score_row(rows[offset], profiles, min_occurrences=1).data > 0

    def has_mismatch(offset: int) -> bool:
        is_short = offset in short_offsets and widths[offset] > 0
        return is_short or count_type_mismatches(rows[offset], profiles) > 0

    footer_start = len(rows)
    # A block after a blank row may be a separate table, so it can contain data values.
    for offset in range(body_stop + 1, len(rows)):
        if widths[offset] and not widths[offset - 1] and not has_data(offset):
            is_caption = len(rows[offset][0].split()) > max_word_count > 0
            if is_caption or any(map(has_mismatch, range(offset, len(rows)))):
                footer_start = offset
                break
    for offset in reversed(range(body_stop, footer_start)):
        text = max(rows[offset])
        is_note = widths[offset] == 1 and _NOTE_PATTERN.search(text) and has_mismatch(offset)
        is_end_of_file_marker = text in _END_MARKERS
        if widths[offset] and not is_end_of_file_marker and (has_data(offset) or not is_note):
            break
        footer_start = offset
    is_footer[start + footer_start :] = True
    return is_footer
