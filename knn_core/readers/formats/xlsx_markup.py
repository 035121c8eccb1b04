"""Parsing of the xlsx markup that calamine omits: percent formats, hidden rows and formulas."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from xml.etree.ElementTree import Element, fromstring, iterparse

from knn_core.readers.formats.worksheet import Percentage, Position, Worksheet

# Captures the column letters and the row number of a non-empty cell element.
_CELL_REFERENCE_PATTERN = re.compile(
    rb"""<(?:\w+:)?c\s(?:[^>]*?\s)?r=["']([A-Z]{1,3})(\d+)["'][^>/]*>"""
)
_UNREFERENCED_CELL_PATTERN = re.compile(rb"<(?:\w+:)?c(?:>|\s(?!r=|[^>]*\sr=))")
_HIDDEN_PATTERN = re.compile(rb"""hidden=["'](?:1|true)""")
_FORMULA_PATTERN = re.compile(rb"<(?:\w+:)?f[\s>/]")
# A formula element that is not followed by a non-empty value element.
_MISSING_RESULT_PATTERN = re.compile(
    rb"<(?:/(?:\w+:)?f>|(?:\w+:)?f(?:\s[^>]*)?/>)(?!\s*<(?:\w+:)?v>[^<])"
)
_BUILTIN_PERCENT_FORMATS = {"9", "10"}
# In a number format: quoted text, an escaped or padding character, or a bracketed condition.
_FORMAT_LITERAL_PATTERN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
_TRUE_VALUES = ("1", "true")


def measure_xml_sheet(xml: bytes) -> tuple[int, int]:
    """Return the row count and the column count up to the last value in `xml`."""
    if b"sheetData" in xml and _UNREFERENCED_CELL_PATTERN.search(xml):
        row_count = column_count = 0
        for (row_index, column_index), _, cell in _iterate_cells(xml):
            if len(cell):
                row_count = max(row_count, row_index + 1)
                column_count = max(column_count, column_index + 1)
        return row_count, column_count
    references = _CELL_REFERENCE_PATTERN.findall(xml)
    columns = {letters for letters, _ in references}
    return (
        max((int(digits[:12]) for _, digits in references), default=0),
        max((_to_column_number(letters.decode()) for letters in columns), default=0),
    )


def apply_sheet_markup(archive: zipfile.ZipFile, name: str, sheet: Worksheet) -> None:
    """Update `sheet` from its XML, which is parsed only if it may contain relevant markup."""
    workbook = fromstring(archive.read("xl/workbook.xml"))
    xml = _read_sheet_xml(archive, workbook, name)
    percent_styles = _find_percent_styles(archive)
    needs_recalculation = any(
        element.get("fullCalcOnLoad") in _TRUE_VALUES for element in workbook.findall("{*}calcPr")
    )
    formula_pattern = _FORMULA_PATTERN if needs_recalculation else _MISSING_RESULT_PATTERN
    if not xml or not (
        percent_styles or _HIDDEN_PATTERN.search(xml) or formula_pattern.search(xml)
    ):
        return

    rows = sheet.rows
    hidden_rows = set()
    uncomputed_cells = []
    zero_cells = []
    has_nonzero_result = False
    for position, row, cell in _iterate_cells(xml):
        row_index, column_index = position
        if row.get("hidden") in _TRUE_VALUES:
            hidden_rows.add(row_index)
        if cell.get("s", "0") in percent_styles and _contains_position(sheet, position):
            value = rows[row_index][column_index]
            if type(value) in (int, float):
                rows[row_index][column_index] = Percentage(value)
        namespace = cell.tag.removesuffix("c")
        if cell.find(namespace + "f") is not None:
            formula_result = cell.findtext(namespace + "v")
            if formula_result == "0":
                zero_cells.append(position)
            elif (
                formula_result
                or (formula_result == "" and cell.get("t") == "str")
                or cell.get("t") == "inlineStr"
            ):
                has_nonzero_result = True
            else:
                uncomputed_cells.append(position)
    if needs_recalculation and not has_nonzero_result:  # XlsxWriter stores 0 for every formula.
        uncomputed_cells += zero_cells
    sheet.hidden_rows = sorted(hidden_rows)
    for row_index, column_index in uncomputed_cells:
        sheet.uncomputed_counts[column_index] += 1
        if _contains_position(sheet, (row_index, column_index)):
            rows[row_index][column_index] = ""


def _contains_position(sheet: Worksheet, position: Position) -> bool:
    return position[0] < len(sheet.rows) and position[1] < len(sheet.rows[0])


def _read_sheet_xml(archive: zipfile.ZipFile, workbook: Element, name: str) -> bytes:
    """Return the XML of the sheet `name`, or `b""` if its relationship cannot be resolved."""
    relationship_ids = {
        value
        for element in workbook.iterfind("{*}sheets/{*}sheet")
        if element.get("name") == name
        for key, value in element.items()
        if key.endswith("}id")
    }
    for relationship in fromstring(archive.read("xl/_rels/workbook.xml.rels")):
        path = posixpath.normpath(posixpath.join("/xl", relationship.get("Target", "")))[1:]
        if relationship.get("Id") in relationship_ids and path in archive.namelist():
            return archive.read(path)
    return b""


def _find_percent_styles(archive: zipfile.ZipFile) -> set[str]:
    """Return the indices of the cell styles whose number format multiplies by 100."""
    if "xl/styles.xml" not in archive.namelist():
        return set()
    styles = fromstring(archive.read("xl/styles.xml"))
    format_ids = _BUILTIN_PERCENT_FORMATS | {
        element.get("numFmtId", "")
        for element in styles.iterfind("{*}numFmts/{*}numFmt")
        if "%" in _FORMAT_LITERAL_PATTERN.sub("", element.get("formatCode", ""))
    }
    return {
        str(index)
        for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if style.get("numFmtId") in format_ids
    }


def _iterate_cells(xml: bytes) -> Iterator[tuple[Position, Element, Element]]:
    """Yield each cell's position, row element and cell element. `r` attributes are optional."""
    row_number = 0
    column_number_by_letters: dict[str, int] = {}
    for _, row in iterparse(io.BytesIO(xml)):
        if not row.tag.endswith("row") or row.tag.rpartition("}")[2] != "row":
            continue
        row_number = int(row.get("r", row_number + 1))
        column_number = 0
        for cell in row:
            reference = cell.get("r", "")
            if letters := reference.rstrip("0123456789"):
                if letters not in column_number_by_letters:
                    column_number_by_letters[letters] = _to_column_number(letters.upper())
                column_number = column_number_by_letters[letters]
                row_number = int(reference[len(letters) :])
            else:
                column_number += 1
            yield (row_number - 1, column_number - 1), row, cell
        row.clear()


def _to_column_number(letters: str) -> int:
    """Convert column letters to a 1-based number: A is 1, and AA is 27."""
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters[::-1][:4]))
