"""Dialects that the CSV parser does not support: aligned columns and backslash escapes.

The detection functions ignore the last line of `sample`, because it may be incomplete.
"""

import csv
import re
from collections import Counter

_TOKEN_PATTERN = re.compile(r'"[^"]*"|\S+')
_QUOTED_PATTERN = re.compile(r'"[^"]*"')
_NUMBER_PATTERN = re.compile(r"[-+]?[\d.]*\d(?:[eE][-+]?\d+)?\.?|\?|NA|NaN")
_MAX_SAMPLE_LINES = 200


def is_whitespace_delimited(sample: str) -> bool:
    """Return whether each run of spaces or tabs is one separator, as in the classic UCI files."""
    sample_lines = sample.splitlines()[:-1][:_MAX_SAMPLE_LINES]
    lines = [line for line in sample_lines if line.strip() and line[0] != "#"]
    rows = [_TOKEN_PATTERN.findall(line) for line in lines]
    if len(rows) < 3:
        return False
    width = Counter(map(len, rows)).most_common(1)[0][0]
    regular_rows = [row for row in rows if len(row) == width]
    if width < 2 or len(regular_rows) < 0.9 * len(rows) - 1:
        return False
    unquoted_text = "".join(token for row in regular_rows for token in row if token[0] != '"')
    if sum(map(unquoted_text.count, ",;|")) >= len(regular_rows) / 2:
        return False

    tab_counts = [line.strip().count("\t") for line in lines]
    if not any(tab_counts):  # The alternative is a single text column that contains spaces.
        numeric_column_count = sum(map(_is_mostly_numeric, zip(*regular_rows, strict=True)))
        return numeric_column_count >= 2 or (width > 2 and len(rows[0]) >= width - 1)
    nonblank_masks = {tuple(map(bool, line.strip().split("\t"))) for line in lines}
    if len(nonblank_masks) > 1 and max(tab_counts) >= width:
        return True
    if any(map(_has_aligned_numbers, lines[-1].split("\t"))):
        return True
    return "\t\t" in lines[-1] and len(rows[0]) == width <= min(tab_counts)


def find_regular_rows(sample: str, separator: str) -> set[int]:
    """Return the indices of the lines that `separator` splits into the modal width (>= 2)."""
    widths = [len(_QUOTED_PATTERN.sub("", line).split(separator)) for line in sample.splitlines()]
    width_counts = Counter(width for width in widths if width > 1)
    modal_width = max(width_counts, key=width_counts.__getitem__, default=None)
    return {index for index, width in enumerate(widths) if width == modal_width}


def _is_mostly_numeric(cells: tuple[str, ...]) -> bool:
    return sum(bool(_NUMBER_PATTERN.fullmatch(cell)) for cell in cells) > 0.8 * len(cells)


def _has_aligned_numbers(text: str) -> bool:
    """Return whether `text` consists of three or more numbers padded with spaces."""
    tokens = text.split()
    return len(tokens) > 2 and all(map(_NUMBER_PATTERN.fullmatch, tokens)) and "  " in text


def collapse_whitespace(data: bytes) -> bytes:
    """Replace each unquoted run of spaces or tabs with one tab, and trim the lines."""
    segments = re.split(rb'("[^"\r\n]*")', data)  # Quoted segments have odd indices.
    segments[::2] = [re.sub(rb"[ \t]+", b"\t", segment) for segment in segments[::2]]
    return re.sub(rb"(?m)^\t|\t(?=\r?$)", b"", b"".join(segments))


def has_backslash_escapes(sample: str, separator: str) -> bool:
    """Return whether \\" is an escaped quote, and not the end of a path with a final backslash."""
    if '\\"' not in sample:
        return False
    converted_sample = convert_backslash_escapes(sample.encode()).decode()
    return _count_malformed_lines(converted_sample, separator) < _count_malformed_lines(
        sample, separator
    )


def _count_malformed_lines(sample: str, separator: str) -> int:
    """Count the lines that fail strict CSV parsing or differ from the most frequent width."""
    error_count = 0
    width_counts = Counter[int]()
    for line in sample.splitlines()[:-1]:
        try:
            row = next(csv.reader([line], delimiter=separator, strict=True), [])
        except csv.Error:
            error_count += 1
        else:
            width_counts[len(row)] += 1
    return error_count + width_counts.total() - max(width_counts.values(), default=0)


def convert_backslash_escapes(data: bytes) -> bytes:
    """Convert escaped quotes to doubled quotes, and escaped backslashes to single ones."""
    return re.sub(rb'\\([\\"])', lambda match: b'""' if match[1] == b'"' else b"\\", data)
