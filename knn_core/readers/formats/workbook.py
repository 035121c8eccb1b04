"""Reader for workbooks. Cells are converted to strings, so a sheet is parsed like its CSV."""

import io
import zipfile
import zlib
from xml.etree.ElementTree import ParseError

import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError

from knn_core.limits import MAX_FILE_BYTES
from knn_core.readers.cell_grid import CellGrid
from knn_core.readers.cells.missing_values import SPREADSHEET_ERRORS
from knn_core.readers.formats.excel import ExcelWorkbook
from knn_core.readers.formats.ods import OdsWorkbook
from knn_core.readers.formats.worksheet import Worksheet, fill_merged_cells, format_column
from knn_core.recipe.reading import ReadOptions
from knn_core.runtime.diagnostics import Diagnostic, create_diagnostic
from knn_core.runtime.errors import InputError
from knn_core.runtime.limit_checks import require_at_most
from knn_core.runtime.names import match_name

_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)
_CONTENT_ERRORS = (CalamineError, ParseError, ValueError, LookupError, OverflowError)

type Workbook = ExcelWorkbook | OdsWorkbook


def read_workbook(data: bytes, options: ReadOptions) -> CellGrid:
    try:
        workbook = _open_workbook(data)
        sheet_areas = _get_sheet_areas(workbook, options.sheet)
        matched_name = options.sheet and match_name(options.sheet, sheet_areas)
        sheet_name = matched_name or _find_largest_sheet(workbook, sheet_areas)
        sheet = workbook.load_sheet(sheet_name)
    except InputError:
        raise
    except (*_ARCHIVE_ERRORS, *_CONTENT_ERRORS):
        raise InputError(
            "This is not a workbook that can be opened: it is damaged, has a password, or is "
            "another kind of archive. Save the table as .xlsx or CSV."
        ) from None
    del workbook
    fill_merged_cells(sheet)
    code = "largest sheet" if len(sheet_areas) > 1 and not matched_name else "sheet"
    grid = CellGrid(
        columns=list(map(format_column, zip(*sheet.rows, strict=True))),
        detected_options=options.change(sheet=sheet_name),
        diagnostics=[create_diagnostic(code, sheet=sheet_name), *_report_hidden_rows(sheet)],
        sheets=tuple(sheet_areas),
        column_diagnostics={
            index: create_diagnostic("uncomputed formulas", count=formula_count)
            for index, formula_count in sheet.uncomputed_counts.items()
        },
    )
    error_texts = [
        text
        for cells in grid.columns
        for text in cells.filter(pc.is_in(cells, pa.array(SPREADSHEET_ERRORS))).to_pylist()
    ]
    if error_texts:
        grid.diagnostics.append(
            create_diagnostic("error cells", count=len(error_texts), names=sorted(set(error_texts)))
        )
    return grid


def _open_workbook(data: bytes) -> Workbook:
    if not data.startswith(b"PK"):
        return ExcelWorkbook(data, None)
    archive = zipfile.ZipFile(io.BytesIO(data))
    byte_count = sum(entry.file_size for entry in archive.infolist())
    require_at_most(byte_count, MAX_FILE_BYTES, "bytes once unpacked", "Save the sheet as CSV.")
    is_ods = "content.xml" in archive.namelist()
    return OdsWorkbook(archive) if is_ods else ExcelWorkbook(data, archive)


def _get_sheet_areas(workbook: Workbook, requested_name: str | None) -> dict[str, int]:
    """Return the cell count of the used range of each non-empty worksheet.

    A hidden sheet is included only if it matches `requested_name`.
    """
    sheet_areas = {}
    for name, is_visible in workbook.visibility_by_sheet.items():
        is_included = is_visible or (requested_name and match_name(requested_name, [name]))
        if is_included and (area := workbook.get_area(name)):
            sheet_areas[name] = area
    if not sheet_areas:
        raise InputError("Every sheet of this workbook is empty. Choose a file with a table.")
    return sheet_areas


def _find_largest_sheet(workbook: Workbook, sheet_areas: dict[str, int]) -> str:
    """Return the sheet with the most non-empty cells. A sparse sheet may have a larger area."""
    names = sorted(sheet_areas, key=lambda name: -sheet_areas[name])
    largest_name = names[0]
    if len(names) == 1:
        return largest_name
    max_value_count = 0
    for name in names:
        if sheet_areas[name] > max_value_count:
            value_count = workbook.count_values(name)
            if value_count > max_value_count:
                largest_name = name
                max_value_count = value_count
    return largest_name


def _report_hidden_rows(sheet: Worksheet) -> list[Diagnostic]:
    row_indices = [
        index
        for index in sheet.hidden_rows
        if 0 <= index < len(sheet.rows) and any(cell != "" for cell in sheet.rows[index])
    ]
    if not row_indices:
        return []
    return [create_diagnostic("hidden rows", count=len(row_indices), row=row_indices[0] + 1)]
