"""Detection of the tables in a JSON document. An unsupported shape raises `InputError`."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from knn_core.limits import MIN_ROWS
from knn_core.readers.cell_grid import check_table_size
from knn_core.runtime.errors import InputError

# Keys whose array describes the columns of a sibling array of rows.
_HEADER_KEYS = ("columns", "fields", "headers", "header", "column_names", "cols")
_NAME_KEYS = ("name", "title", "label", "id")  # Name keys of a column descriptor object.
_ROW_KEY_PATTERN = re.compile(r"-?\d+|\d{4}-\d\d-\d\d.*")


class JsonTable(NamedTuple):
    names: list[str]
    columns: list[list[Any]]
    may_have_header: bool = False  # Whether the first row must be tested for column names.

    @property
    def cell_count(self) -> int:
        return sum(map(len, self.columns))


def create_shape_error(shape: str) -> InputError:
    return InputError(
        f"This JSON holds {shape}, which cannot be read as a table. Save it as an array of "
        "records, with one object per row, or as CSV."
    )


def find_tables(document: Any) -> dict[str, JsonTable]:
    """Return the tables of `document` by their path, such as `result.records`."""
    if isinstance(document, list):
        return {"": _convert_array(document, {})}
    if not isinstance(document, dict) or not document:
        raise create_shape_error("no rows")
    if table_by_path := dict(_search_object(document, "")):
        return table_by_path
    values = [value for _, value in _flatten_record(document)]
    lengths = sorted({len(value) for value in values if isinstance(value, list)})
    if lengths and (lengths[-1] >= MIN_ROWS or all(isinstance(value, list) for value in values)):
        raise create_shape_error(f"an object with arrays of {lengths[0]} to {lengths[-1]} values")
    return {"": _convert_records([document])}


def _search_object(node: dict[str, Any], path: str) -> Iterator[tuple[str, JsonTable]]:
    """Yield `node` if it is a table, and the tables under its keys."""
    if _is_keyed_table(node):
        yield path, _convert_keyed_table(node)
        return
    has_row_array = False
    for key, value in node.items():
        child_path = f"{path}.{key}" if path else key
        if _is_row_array(value) and key not in _HEADER_KEYS:
            has_row_array = True
            yield child_path, _convert_array(value, node)
        # A small object with sibling keys is metadata, or a field of a single record.
        elif isinstance(value, dict) and (len(node) == 1 or not _is_small_object(value)):
            yield from _search_object(value, child_path)
    arrays = {key: value for key, value in node.items() if isinstance(value, list)}
    lengths = set(map(len, arrays.values()))
    if has_row_array or len(lengths) != 1:
        return
    (length,) = lengths
    # Arrays shorter than `MIN_ROWS` with non-array siblings are the fields of a single record.
    if len(arrays) == len(node) or (len(arrays) > 1 and length >= MIN_ROWS):
        if len(arrays) > length and _are_row_keys(arrays):
            raise create_shape_error("an object of arrays that is keyed by row")
        check_table_size(length, len(arrays))
        yield path, JsonTable(list(arrays), list(arrays.values()))


def _is_row_array(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict | list)


def _is_small_object(node: dict[str, Any]) -> bool:
    """Return whether `node` has fewer than `MIN_ROWS` values, no row array and no row keys."""
    values = [value for _, value in islice(_flatten_record(node), MIN_ROWS)]
    value_count = sum(len(value) if isinstance(value, list) else 1 for value in values)
    return (
        value_count < MIN_ROWS and not any(map(_is_row_array, values)) and not _are_row_keys(node)
    )


def _convert_array(rows: list[Any], parent: dict[str, Any]) -> JsonTable:
    row_types = set(map(type, rows))
    if row_types not in ({dict}, {list}):
        has_rows = row_types & {dict, list}
        item_description = (
            "items of mixed types" if has_rows else "single values" if rows else "no rows"
        )
        raise create_shape_error(f"an array of {item_description}")
    for key, value in parent.items():
        is_column = isinstance(value, list) and not _is_row_array(value)
        is_metadata = key == "index" or key in _HEADER_KEYS
        if is_column and not is_metadata and len(value) == len(rows) >= MIN_ROWS:
            raise create_shape_error(f"an array of rows, with '{key}' in a separate array")
    table = _convert_records(rows) if row_types == {dict} else _convert_rows(rows, parent)
    index = parent.get("index")
    if isinstance(index, list) and table.columns and len(index) == len(table.columns[0]):
        return _prepend_row_keys(table, index)
    return table


def _convert_records(rows: Iterable[dict[str, Any]]) -> JsonTable:
    records = [dict(_flatten_record(record)) for record in rows]
    names = list(dict.fromkeys(name for record in records for name in record))
    check_table_size(len(records), len(names))
    return JsonTable(names, [[record.get(name) for record in records] for name in names])


def _flatten_record(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield (name, value) pairs, with dotted names such as `address.city` for nested records."""
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flatten_record(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _convert_rows(rows: list[list[Any]], parent: dict[str, Any]) -> JsonTable:
    """Convert arrays of cells. The column names are in `parent`, in the first row, or absent."""
    header: list[Any] = next(
        (parent[key] for key in _HEADER_KEYS if isinstance(parent.get(key), list)), []
    )
    widths = sorted(set(map(len, [*rows, header] if header else rows)))
    if len(widths) > 1:
        raise create_shape_error(f"rows and names in arrays of {widths[0]} to {widths[-1]} values")
    check_table_size(len(rows), widths[0], row_allowance=1)
    columns = [list(cells) for cells in zip(*rows, strict=True)]
    cell_types = {type(cell) for cells in columns for cell in cells}
    if dict in cell_types:
        raise create_shape_error("arrays of arrays of objects")
    if header:
        return JsonTable(list(map(_get_column_name, header)), columns)
    if cell_types <= {str, type(None)}:
        return JsonTable([""] * len(columns), columns, may_have_header=True)
    if all(isinstance(cell, str) for cell in rows[0]):
        return JsonTable(rows[0], [cells[1:] for cells in columns])
    return JsonTable([""] * len(columns), columns)


def _get_column_name(description: Any) -> str:
    if isinstance(description, dict):
        return next((str(description[key]) for key in _NAME_KEYS if description.get(key)), "")
    return str(description)


def _is_keyed_table(node: dict[str, Any]) -> bool:
    """Return whether `node` maps each column, or each row, to an object of cells."""
    children = iter(node.values())
    first_child = next(children, None)
    if not isinstance(first_child, dict):
        return False
    if len(node) == 1:
        return _are_row_keys(node) or _are_row_keys(first_child)
    if any(
        not isinstance(child, dict) or first_child.keys().isdisjoint(child) for child in children
    ):
        return False
    has_cells = any(not isinstance(value, dict | list) for value in first_child.values())
    has_row_array = any(_is_row_array(value) for child in node.values() for value in child.values())
    return _are_row_keys(node) or (has_cells and not has_row_array)


def _convert_keyed_table(node: dict[str, dict[str, Any]]) -> JsonTable:
    """Convert `node`. The row axis has numeric or date keys, or else constant value types."""
    inner_keys = list(dict.fromkeys(key for child in node.values() for key in child))
    check_table_size(max(len(node), len(inner_keys)), min(len(node), len(inner_keys)))
    columns = [[child.get(key) for key in inner_keys] for child in node.values()]
    is_keyed_by_row = _is_row_axis(node, inner_keys)
    is_keyed_by_column = _is_row_axis(inner_keys, node)
    if is_keyed_by_row == is_keyed_by_column:
        is_keyed_by_column = all(map(_has_one_type, columns))
        is_keyed_by_row = all(map(_has_one_type, zip(*columns, strict=True)))
    if is_keyed_by_row == is_keyed_by_column:
        raise create_shape_error(
            f"{len(node):,} objects of {len(inner_keys):,} values, keyed either by row or by column"
        )
    if is_keyed_by_row:
        return _prepend_row_keys(_convert_records(node.values()), list(node))
    check_table_size(len(inner_keys), len(node))
    return _prepend_row_keys(JsonTable(list(node), columns), inner_keys)


def _is_row_axis(axis_keys: Collection[str], other_axis_keys: Collection[str]) -> bool:
    """Return whether `axis_keys` are row keys that outnumber `other_axis_keys` or include "0".

    Numeric keys on the shorter axis, such as years, may be column names.
    """
    return _are_row_keys(axis_keys) and (len(axis_keys) > len(other_axis_keys) or "0" in axis_keys)


def _are_row_keys(object_keys: Collection[str]) -> bool:
    return bool(object_keys) and all(map(_ROW_KEY_PATTERN.fullmatch, object_keys))


def _has_one_type(values: Iterable[Any]) -> bool:
    value_types = set(map(type, values)) - {type(None)}
    return len(value_types) < 2 or value_types == {int, float}


def _prepend_row_keys(table: JsonTable, row_keys: list[Any]) -> JsonTable:
    """Prepend `row_keys` as an unnamed column, as in a CSV export, unless they are 0 to n-1."""
    if list(map(str, row_keys)) == list(map(str, range(len(row_keys)))):
        return table
    return JsonTable(["", *table.names], [row_keys, *table.columns])
