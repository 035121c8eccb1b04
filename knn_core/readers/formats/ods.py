"""Reader for OpenDocument spreadsheets.

calamine expands repeated rows and columns before a limit can be checked, and reports neither
merged cells nor percentages, so `content.xml` is parsed here.
"""

import re
import zipfile
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, iterparse

from knn_core.limits import MAX_FILE_BYTES
from knn_core.readers.cell_grid import check_table_size
from knn_core.readers.formats.worksheet import Percentage, Position, Worksheet, check_sheet_size
from knn_core.runtime.limit_checks import require_at_most

_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "style", "table", "text")
)
_CALC_VALUE_TYPE = (
    "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
)
_DURATION_PATTERN = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_MAX_SPACE_RUN = 100


class _CellRun(NamedTuple):
    rows: range
    columns: range
    value: Any  # None for a formula without a stored result.


@dataclass
class _SparseSheet:
    runs: list[_CellRun] = field(default_factory=list)
    merged_ranges: list[tuple[Position, Position]] = field(default_factory=list)
    hidden_rows: list[range] = field(default_factory=list)
    next_row_index: int = 0
    row_count: int = 0  # Both counts extend to the last non-empty cell.
    column_count: int = 0

    def add_row(self, row: Element) -> None:
        top = self.next_row_index
        row_range = range(top, top + _get_count_attribute(row, "number-rows-repeated"))
        self.next_row_index = row_range.stop
        left = 0
        for cell in row:
            column_range = range(left, left + _get_count_attribute(cell, "number-columns-repeated"))
            left = column_range.stop
            # Skip empty cells, and `covered-table-cell` elements, which are inside a merged range.
            if cell.tag != _TABLE + "table-cell" or (value := _read_value(cell)) == "":
                continue
            self.runs.append(_CellRun(row_range, column_range, value))
            self.row_count = row_range.stop
            self.column_count = max(self.column_count, column_range.stop)
            bottom = top + _get_count_attribute(cell, "number-rows-spanned") - 1
            right = column_range.start + _get_count_attribute(cell, "number-columns-spanned") - 1
            if (bottom, right) != (top, column_range.start):
                self.merged_ranges.append(((top, column_range.start), (bottom, right)))
        check_sheet_size(self.row_count, self.column_count)
        if (
            self.row_count == row_range.stop
            and row.get(_TABLE + "visibility", "visible") != "visible"
        ):
            self.hidden_rows.append(row_range)


class OdsWorkbook:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.visibility_by_sheet: dict[str, bool] = {}
        self._sheets: dict[str, _SparseSheet] = {}
        hidden_styles = set()
        sheet = _SparseSheet()
        with archive.open("content.xml") as content:
            for _, element in iterparse(content):
                if element.tag == _TABLE + "table-row":
                    sheet.add_row(element)
                    element.clear()
                elif element.tag == _TABLE + "table":
                    name = element.get(_TABLE + "name", "")
                    style = element.get(_TABLE + "style-name")
                    self.visibility_by_sheet[name] = style not in hidden_styles
                    self._sheets[name] = sheet
                    sheet = _SparseSheet()
                    element.clear()
                elif element.tag == _STYLE + "style" and any(
                    child.get(_TABLE + "display") == "false" for child in element
                ):
                    hidden_styles.add(element.get(_STYLE + "name", ""))

    def get_area(self, name: str) -> int:
        return self._sheets[name].row_count * self._sheets[name].column_count

    def count_values(self, name: str) -> int:
        return sum(len(run.rows) * len(run.columns) for run in self._sheets[name].runs)

    def load_sheet(self, name: str) -> Worksheet:
        sparse_sheet = self._sheets[name]
        check_table_size(sparse_sheet.row_count, sparse_sheet.column_count)
        byte_count = sum(
            len(rows) * len(columns) * len(value)
            for rows, columns, value in sparse_sheet.runs
            if isinstance(value, str)
        )
        require_at_most(byte_count, MAX_FILE_BYTES, "bytes once unpacked", "Use fewer rows.")
        sheet = Worksheet(
            rows=[[""] * sparse_sheet.column_count for _ in range(sparse_sheet.row_count)],
            merged_ranges=sparse_sheet.merged_ranges,
            hidden_rows=[index for rows in sparse_sheet.hidden_rows for index in rows],
        )
        for rows, columns, value in sparse_sheet.runs:
            if value is None:
                for index in columns:
                    sheet.uncomputed_counts[index] += len(rows)
            else:
                for index in rows:
                    sheet.rows[index][columns.start : columns.stop] = [value] * len(columns)
        return sheet


def _get_count_attribute(element: Element, attribute: str) -> int:
    text = element.get(_TABLE + attribute)
    return max(1, int(text)) if text else 1


def _read_value(cell: Element) -> Any:
    """Return the typed value of `cell`, or its displayed text if the value is invalid."""
    value_type = cell.get(_CALC_VALUE_TYPE) or cell.get(_OFFICE + "value-type")
    try:
        match value_type:
            case "float" | "currency":
                return float(cell.attrib[_OFFICE + "value"])
            case "percentage":
                return Percentage(cell.attrib[_OFFICE + "value"])
            case "boolean":
                return cell.attrib[_OFFICE + "boolean-value"].lower() in ("true", "1")
            case "date":
                text = cell.attrib[_OFFICE + "date-value"]
                return datetime.fromisoformat(text) if "T" in text else date.fromisoformat(text)
            case "time":
                return _parse_duration(cell.attrib[_OFFICE + "time-value"])
    except KeyError, ValueError, OverflowError:
        pass
    paragraphs = cell.findall(_TEXT + "p")  # Direct children only, to exclude comments.
    text = cell.get(_OFFICE + "string-value") or "\n".join(map(_read_text, paragraphs))
    has_result = text or value_type == "string" or (paragraphs and value_type is None)
    return None if cell.get(_TABLE + "formula") and not has_result else text


def _parse_duration(text: str) -> timedelta:
    if not (match := _DURATION_PATTERN.fullmatch(text)):
        raise ValueError(f"Invalid ISO 8601 duration: {text!r}")
    days, hours, minutes, seconds = (float(group or 0) for group in match.groups()[1:])
    duration = timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
    return -duration if match[1] else duration


def _read_text(element: Element) -> str:
    if element.tag == _TEXT + "s":
        return " " * min(int(element.get(_TEXT + "c", 1)), _MAX_SPACE_RUN)
    if element.tag in (_TEXT + "tab", _TEXT + "line-break"):
        return "\t" if element.tag.endswith("tab") else "\n"
    parts = (_read_text(child) + (child.tail or "") for child in element)
    return (element.text or "") + "".join(parts)
