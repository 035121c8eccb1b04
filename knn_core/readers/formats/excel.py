"""Excel workbooks (xlsx, xlsb and xls), read with calamine."""

import io
import re
import struct
import zipfile

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from knn_core.readers.cell_grid import check_table_size
from knn_core.readers.formats.worksheet import Worksheet, check_sheet_size
from knn_core.readers.formats.xlsx_markup import apply_sheet_markup, measure_xml_sheet

# Record types of [MS-XLSB]: BrtRowHdr, and BrtCellRk to BrtFmlaError.
_ROW_RECORD_TYPE = 0
_VALUE_RECORD_TYPES = range(2, 12)
# A Dimensions record of [MS-XLS]. Captures a sheet's row count and column count.
_XLS_DIMENSIONS_PATTERN = re.compile(
    rb"\x00\x02\x0e\x00..\0\0(..[\0\1]\0).\0(.[\0\1])\0\0", re.DOTALL
)


class ExcelWorkbook:
    def __init__(self, data: bytes, archive: zipfile.ZipFile | None) -> None:
        """`archive` is None for xls."""
        if archive:
            _check_sheet_sizes(archive)
        else:  # calamine loads all sheets of an xls file at once.
            areas = (
                int.from_bytes(row_count, "little") * int.from_bytes(column_count, "little")
                for row_count, column_count in _XLS_DIMENSIONS_PATTERN.findall(data)
            )
            check_sheet_size(sum(areas), 1)
        self._archive = archive
        self._workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        self.visibility_by_sheet = {
            metadata.name: metadata.visible == SheetVisibleEnum.Visible
            for metadata in self._workbook.sheets_metadata
            if metadata.typ == SheetTypeEnum.WorkSheet
        }

    def get_area(self, name: str) -> int:
        sheet = self._workbook.get_sheet_by_name(name, load_merged_cells=False)
        return sheet.height * sheet.width

    def count_values(self, name: str) -> int:
        rows = self._workbook.get_sheet_by_name(name, load_merged_cells=False).iter_rows()
        return sum(len(row) - row.count("") for row in rows)

    def load_sheet(self, name: str) -> Worksheet:
        source_sheet = self._workbook.get_sheet_by_name(name, load_merged_cells=True)
        check_table_size(source_sheet.height, source_sheet.width)
        rows = source_sheet.to_python(skip_empty_area=False, preserve_errors=True)
        sheet = Worksheet(rows, source_sheet.merged_cell_ranges)
        if self._archive and "xl/workbook.xml" in self._archive.namelist():
            apply_sheet_markup(self._archive, name, sheet)
        return sheet


def _check_sheet_sizes(archive: zipfile.ZipFile) -> None:
    for name in archive.namelist():
        if name.endswith(".xml"):
            check_sheet_size(*measure_xml_sheet(archive.read(name)))
        elif name.rpartition("/")[0] == "xl/worksheets" and name.endswith(".bin"):
            check_sheet_size(*_measure_binary_sheet(archive.read(name)))


def _measure_binary_sheet(data: bytes) -> tuple[int, int]:
    """Return the row count and the column count up to the last value of an xlsb sheet."""
    row_count = column_count = row_index = offset = 0
    while offset < len(data):
        record_type, offset = _read_varint(data, offset)
        record_size, offset = _read_varint(data, offset)
        if offset + 4 <= len(data):
            (index,) = struct.unpack_from("<I", data, offset)
            if record_type == _ROW_RECORD_TYPE:
                row_index = index
            elif record_type in _VALUE_RECORD_TYPES:
                row_count = max(row_count, row_index + 1)
                column_count = max(column_count, index + 1)
        offset += record_size
    return row_count, column_count


def _read_varint(data: bytes, offset: int) -> tuple[int, int]:
    """Return the integer at `offset`, of up to four 7-bit groups, and the offset after it."""
    value = 0
    for shift in (0, 7, 14, 21):
        byte = data[offset]
        offset += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return value, offset
