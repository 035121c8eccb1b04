"""Two-row headers, in which a group name spans the names of several columns."""

from collections import Counter
from itertools import pairwise


def find_group_spans(group_row: list[str]) -> list[slice]:
    """Return the column ranges over which a name continues, repeated or as blank cells."""
    starts = [
        index
        for index, cell in enumerate(group_row)
        if cell and (not index or cell != group_row[index - 1])
    ]
    bounds = pairwise([*starts, len(group_row)])
    return [slice(start, stop) for start, stop in bounds if stop - start > 1]


def apply_group_names(names: list[str], group_row: list[str]) -> list[str]:
    """Prefix a name with its group if that is a merged cell, or if the name is a duplicate.

    A blank name is replaced by the cell above it.
    """
    names = [name.strip() for name in names]
    group_row = [cell.strip() for cell in group_row]
    first_cell = next((cell for name, cell in zip(names, group_row, strict=True) if name), "")
    is_title = first_cell and set(group_row) <= {first_cell, ""}
    if is_title or sum(map(bool, group_row)) < 2:
        return names
    name_counts = Counter(names)
    qualified_names = [name or cell for name, cell in zip(names, group_row, strict=True)]
    spans = find_group_spans(group_row)
    merged_indices = {
        index
        for span in spans
        for index in range(span.start, span.stop)
        if group_row[span.start + 1] and group_row[index]
    }
    group = ""
    for index, name in enumerate(names):
        group = group_row[index] or group
        if name not in ("", group) and (name_counts[name] > 1 or index in merged_indices):
            qualified_names[index] = f"{group} {name}".strip()
    return qualified_names
