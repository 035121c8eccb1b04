"""Merged cells, percent formats, hidden rows, formulas and size limits in xlsx, xlsb and ODS."""

import io
import re
import struct
import zipfile
from datetime import datetime

import openpyxl
import pytest

from knn_core import Analysis, InputError, read_table

ODS_NAMESPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "table", "text", "style")
)
MEASUREMENTS = [
    [f"p{index}", index * 7 % 11, index * 5 % 13, index * 3 % 7, index % 5, index / 2]
    for index in range(12)
]
GROUPED_NAMES = ["site", "May rain", "May heat", "June rain", "June wind", "crop"]


def create_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def create_sheet(rows, merged_ranges=()):
    sheet = openpyxl.Workbook().active
    for row in rows:
        sheet.append(row)
    for reference in merged_ranges:
        sheet.merge_cells(reference)
    return sheet


def save_sheet(sheet, edit_xml=lambda xml: xml):
    buffer = io.BytesIO()
    sheet.parent.save(buffer)
    archive = zipfile.ZipFile(buffer)
    members = {name: archive.read(name) for name in archive.namelist()}
    members["xl/worksheets/sheet1.xml"] = edit_xml(members["xl/worksheets/sheet1.xml"])
    return create_zip(members)


def create_ods_cell(value="", value_type=None, attributes=""):
    if value_type or not isinstance(value, str):
        value_type = value_type or "float"
        name = f"{value_type}-value" if value_type in ("date", "time", "boolean") else "value"
        attributes += f' office:value-type="{value_type}" office:{name}="{value}"'
    elif value:
        attributes += ' office:value-type="string"'
    text = f"<text:p>{value}</text:p>" if value != "" else ""
    return f"<table:table-cell {attributes}>{text}</table:table-cell>"


def create_ods_row(cells, attributes=""):
    xml = "".join(cell if str(cell).startswith("<") else create_ods_cell(cell) for cell in cells)
    return f"<table:table-row {attributes}>{xml}</table:table-row>"


def create_ods(rows, hidden_sheet_rows=()):
    content = (
        f"<office:document-content {ODS_NAMESPACES}><office:automatic-styles>"
        '<style:style style:name="h"><style:table-properties table:display="false"/></style:style>'
        "</office:automatic-styles><office:body><office:spreadsheet>"
        f'<table:table table:name="Old" table:style-name="h">{"".join(hidden_sheet_rows)}'
        f'</table:table><table:table table:name="Data">{"".join(rows)}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    mimetype = "application/vnd.oasis.opendocument.spreadsheet"
    return create_zip({"mimetype": mimetype, "content.xml": content})


def get_diagnostic_counts(table, code):
    return [
        (diagnostic.column, diagnostic.count)
        for diagnostic in table.read_diagnostics
        if diagnostic.code == code
    ]


@pytest.mark.parametrize("has_title", [False, True])
def test_merged_header_cells_name_each_column(has_title):
    header = [["site", "May", None, "June", None, "crop"], [None, "rain", "heat", "rain", "wind"]]
    header_row_number = 1 + has_title
    ranges = [
        f"A{header_row_number}:A{header_row_number + 1}",
        f"B{header_row_number}:C{header_row_number}",
        f"D{header_row_number}:E{header_row_number}",
        f"F{header_row_number}:F{header_row_number + 1}",
    ]
    rows = [["Field trial"]] * has_title + header + MEASUREMENTS
    frame = read_table(save_sheet(create_sheet(rows, ranges + ["A1:F1"] * has_title))).frame
    assert (list(frame), len(frame)) == (GROUPED_NAMES, 12)


def test_merged_title_and_data_cells_are_not_copied_across_columns():
    rows = [["Field trial"], list("abcdef"), *MEASUREMENTS]
    frame = read_table(save_sheet(create_sheet(rows, ["A1:F1", "B4:C4"]))).frame
    assert (list(frame), frame["c"].isna().sum()) == (list("abcdef"), 1)


def test_percent_format_is_on_the_scale_of_percent_text():
    sheet = create_sheet([["rate", "literal"], *([value, 5] for value in (0.07, "72%", 0.12345))])
    for row in ([1.5, 6], [0.5, 7]):
        sheet.append(row)
    for reference, number_format in {"A2": "0%", "A4": "0.0%;[Red]-0.0%", "A5": "0.00%"}.items():
        sheet[reference].number_format = number_format
    sheet["B2"].number_format = '0"%"'
    frame = read_table(save_sheet(sheet)).frame
    assert frame.to_dict("list") == {"rate": [7, 72, 12.345, 150, 50], "literal": [5, 5, 5, 6, 7]}


def test_hidden_rows_are_read_and_reported():
    sheet = create_sheet([list("abcdef"), *MEASUREMENTS])
    for row_number in (4, 6, 30):
        sheet.row_dimensions[row_number].hidden = True
    table = read_table(save_sheet(sheet))
    assert (len(table.frame), get_diagnostic_counts(table, "hidden rows")) == (12, [(None, 2)])
    assert any("row 4 is the first" in note for note in table.notes)


@pytest.mark.parametrize("result", [b"", b"<v/>", b"<v>0</v>"])
def test_uncomputed_formulas_are_reported_and_rejected_as_target(result):
    sheet = create_sheet([["a", "b", "total"], *([*row[1:3], "=A2+B2"] for row in MEASUREMENTS)])
    data = save_sheet(sheet, lambda xml: re.sub(rb"<v ?/>|<v></v>", result, xml))
    assert get_diagnostic_counts(read_table(data), "uncomputed formulas") == [("total", 12)]
    with pytest.raises(InputError, match="recalculate and save"):
        Analysis(data, target="total").evaluate()


def test_computed_formulas_are_values():
    sheet = create_sheet([["a", "b"], [1, "=A2-1"], [2, "=A3-1"]])
    results = iter([b"<v>0</v>", b"<v>1</v>"])
    data = save_sheet(sheet, lambda xml: re.sub(rb"<v ?/>|<v></v>", lambda _: next(results), xml))
    table = read_table(data)
    assert (table.frame["b"].tolist(), get_diagnostic_counts(table, "uncomputed formulas")) == (
        [0, 1],
        [],
    )


def test_ods_values_and_metadata_are_read():
    comment = "<office:annotation><text:p>check</text:p></office:annotation>"
    cells = [
        create_ods_cell('dry<text:s text:c="1"/>sand').replace("<text:p>", comment + "<text:p>"),
        create_ods_cell(1.234, attributes='table:number-columns-repeated="2"'),
        create_ods_cell(0.07, "percentage"),
        create_ods_cell("2020-02-03", "date"),
        create_ods_cell("PT30H30M00S", "time"),
        create_ods_cell(attributes='table:formula="of:=1+1"'),
    ]
    padding = create_ods_cell(attributes='table:number-columns-repeated="16000"')
    rows = [
        create_ods_row([*"abcdefg", padding]),
        create_ods_row(cells, 'table:number-rows-repeated="3"'),
        create_ods_row(cells, 'table:visibility="filter"'),
        create_ods_row([padding], 'table:number-rows-repeated="1048000"'),
    ]
    table = read_table(create_ods(rows, [create_ods_row(range(9))] * 20))
    expected_row = ["dry sand", 1.234, 1.234, 7, datetime(2020, 2, 3), 30.5]
    assert table.frame.iloc[:, :6].to_numpy().tolist() == [expected_row] * 4
    assert table.sheets == ("Data",)
    assert get_diagnostic_counts(table, "hidden rows") == [(None, 1)]
    assert get_diagnostic_counts(table, "uncomputed formulas") == [("g", 4)]


def test_ods_merged_header_cells_name_each_column():
    covered_cell = "<table:covered-table-cell/>"
    may_cell, june_cell = (
        create_ods_cell(name, attributes='table:number-columns-spanned="2"')
        for name in ("May", "June")
    )
    header = [
        ["", may_cell, covered_cell, june_cell, covered_cell],
        ["site", "rain", "heat", "rain", "wind", "crop"],
    ]
    data = create_ods(map(create_ods_row, header + MEASUREMENTS))
    assert list(read_table(data).frame) == GROUPED_NAMES


@pytest.mark.parametrize("filler", ["", "x"])
def test_ods_size_limit_applies_to_repeated_cells(filler):
    cell = create_ods_cell(filler, attributes='table:number-columns-repeated="1000"')
    rows = [
        create_ods_row([cell], 'table:number-rows-repeated="1000000"'),
        create_ods_row([cell, 1]),
    ]
    with pytest.raises(InputError, match="cells in a sheet"):
        read_table(create_ods(rows))


def test_xlsx_size_limit_applies_to_cells_without_references():
    row = b'<row r="1000000">' + b"<c/>" * 100 + b"<c><v>1</v></c></row></sheetData>"
    data = save_sheet(create_sheet([[1]]), lambda xml: xml.replace(b"</sheetData>", row))
    with pytest.raises(InputError, match="cells in a sheet: 101,000,000"):
        read_table(data)


def test_xlsb_size_limit_is_checked_before_loading():
    records = struct.pack("<BBI13x", 0, 17, 999_999) + struct.pack("<BBIId", 5, 16, 99, 0, 1.0)
    with pytest.raises(InputError, match="cells in a sheet: 100,000,000"):
        read_table(create_zip({"xl/worksheets/sheet1.bin": records}))


def test_xls_size_limit_applies_to_all_sheets_together():
    dimensions = struct.pack("<HHIIHHH", 0x200, 14, 0, 65_536, 0, 256, 0)
    with pytest.raises(InputError, match="cells in a sheet: 33,554,432"):
        read_table(b"\xd0\xcf\x11\xe0" + dimensions * 2)
