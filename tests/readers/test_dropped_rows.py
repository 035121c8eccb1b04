"""Detection of non-data rows, and how dropped rows are listed, reported and restored."""

import io
import warnings

import openpyxl
import pytest

from knn_core import Analysis, AnalysisWarning, read_table

HEADER = "item,shelf,size,price"
ROWS = [
    f"Item {index},{'AB'[index % 2]},{index * 7 % 31 + 1},{index * 5 % 37 + 0.5}"
    for index in range(40)
]
SIZE_SUM, PRICE_SUM = (sum(float(row.split(",")[index]) for row in ROWS) for index in (2, 3))


def write_lines(*lines):
    return "".join(f"{line}\n" for line in lines).encode()


def write_workbook(merged_ranges=(), **sheets):
    workbook = openpyxl.Workbook()
    for name, lines in sheets.items():
        sheet = workbook.create_sheet(name)
        for line in lines:
            sheet.append([cell or None for cell in line.split(",")])
        for cell_range in merged_ranges:
            sheet.merge_cells(cell_range)
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def record_warnings(function, *args, **kwargs):
    with warnings.catch_warnings(record=True, action="always") as warning_records:
        result = function(*args, **kwargs)
    return result, [record for record in warning_records if record.category is AnalysisWarning]


@pytest.mark.parametrize("index", [0, 20, 40])
@pytest.mark.parametrize(
    "row",
    [
        "Senior Road Safety Officer,Parks and Open Spaces,40,40",
        "Rare item,Rare shelf,,",
        "Rare item,Rare shelf,None,missing",
        "Rare item,Rare shelf,<1,50+",
        "Rare item,Rare shelf,unknown,refused",
        "Source: a long remark,,,",
        "Total,,,",
        "Average,A,16,18",
        "class,,,",
        "kg,m,,",
        "Short row,A,3",
    ],
)
def test_row_that_could_be_data_is_kept(row, index):
    table = read_table(write_lines(HEADER, *ROWS[:index], row, *ROWS[index:]))
    assert (",".join(table.frame), len(table.frame)) == (HEADER, 41)


def test_total_that_matches_a_small_sum_by_chance_is_kept():
    rows = [f"message {index},{index % 2}" for index in range(40)]
    rows[4:4] = ["Total surprise,2"]
    rows[-2:-2] = ["Total waste of time,1"]
    assert len(read_table(write_lines("text,links", *rows)).frame) == 42


def test_last_row_that_equals_a_sum_of_zero_is_kept():
    rows = [f"{'ab'[index % 2]},{index - 10},{10 - index}" for index in range(21)]
    assert len(read_table(write_lines("group,x,y", *rows, "a,0,0")).frame) == 22


def test_sparse_rows_are_kept_after_a_blank_row_and_in_a_file_without_header():
    assert len(read_table(write_lines(HEADER, *ROWS, "", "Item x,,3,", ",,,4")).frame) == 42
    assert len(read_table(write_lines(",,3,", *ROWS)).frame) == 41


def test_rare_categories_in_the_first_row_do_not_replace_the_header():
    table = read_table(write_lines("a,b,c", "x,y,z", *["p,q,r", "s,t,u"] * 10))
    assert (list(table.frame), len(table.frame)) == (["a", "b", "c"], 21)


@pytest.mark.parametrize(
    "separator_lines",
    [
        ["\ufeff" + HEADER],
        ['\ufeff"item","shelf","size","price"'],
        ["item, shelf,si\u200bze,price\u200e"],
        ["", HEADER],
    ],
)
def test_repeated_header_is_dropped_regardless_of_invisible_characters(separator_lines):
    header = "\ufeffitem,shelf\u200b,size,price"
    table = read_table(write_lines(header, *ROWS[:5], *separator_lines, *ROWS[5:]))
    assert (",".join(table.frame), len(table.frame)) == (HEADER, 40)
    assert [row.code for row in table.dropped_rows] == ["repeated header"]


@pytest.mark.parametrize("header", [",price", ",,price", "price,", ",price,,"])
def test_only_name_in_a_header_is_kept(header):
    rows = [",".join([f"{index * 1.5}"] * len(header.split(","))) for index in range(20)]
    frame = read_table(write_lines(header, *rows)).frame
    assert (list(frame).index("price"), len(frame)) == (header.split(",").index("price"), 20)


@pytest.mark.parametrize("names", ["rain,heat,rain,heat", "2020,2021,2020,2021"])
def test_two_header_rows_are_combined(names):
    rows = [
        f"P{index},{index}.5,{index % 7},{index % 5},{index % 3}.2,{index}" for index in range(20)
    ]
    lines = ["plot,Spring,,Autumn,,crop", f",{names},", *rows]
    groups = ["Spring", "Spring", "Autumn", "Autumn"]
    expected_names = ["plot", *map(" ".join, zip(groups, names.split(","), strict=True)), "crop"]
    workbook = write_workbook(["A1:A2", "B1:C1", "D1:E1", "F1:F2"], Plots=lines)
    for data in (workbook, write_lines(*lines)):
        table = read_table(data)
        assert (list(table.frame), len(table.frame), table.dropped_rows) == (expected_names, 20, ())
        analysis = Analysis(table, target="crop", features=expected_names[1:5])
        assert len(analysis.predict_file(data)[0]) == 20


def test_merged_captions_are_neither_names_nor_data():
    lines = ["Stock list", HEADER, *ROWS, "", "Counted by the night shift"]
    table = read_table(write_workbook(["A1:D1", "A44:D44"], Stock=lines))
    assert (",".join(table.frame), len(table.frame)) == (HEADER, 40)


DROPPED_ROW_CASES = {
    "titles": (write_lines("Stock list", HEADER, *ROWS), 1),
    "description rows": (write_lines(HEADER, ",,cm,EUR", *ROWS), 2),
    "footer": (write_lines(HEADER, *ROWS, "Source: the stock list"), 42),
    "totals": (write_lines(HEADER, *ROWS, f"Total,,{SIZE_SUM},{PRICE_SUM}"), 42),
    "column sums": (write_lines(HEADER, *ROWS, f",,{SIZE_SUM},{PRICE_SUM}"), 42),
    "overlong rows": (write_lines(HEADER, *ROWS, "Item,A,1,2,3"), 42),
    "truncated row": (write_lines(HEADER, *ROWS) + b"Item,A,1", 42),
    "repeated header": (write_lines(HEADER, *ROWS, HEADER), 42),
}


@pytest.mark.parametrize("code", DROPPED_ROW_CASES)
def test_dropped_row_is_listed_reported_and_restorable(code):
    data, row_number = DROPPED_ROW_CASES[code]
    table, [warning] = record_warnings(read_table, data)
    assert [(row.row_number, row.code) for row in table.dropped_rows] == [(row_number, code)]
    assert "keep_rows" in str(warning.message)
    assert warning.filename == __file__
    restored_table = read_table(data, keep_rows=[row_number])
    assert (len(table.frame), len(restored_table.frame), restored_table.dropped_rows) == (
        40,
        41,
        (),
    )


def test_markdown_code_fence_is_not_a_row():
    lines = [f"name {index % 3},{index},{index % 7}" for index in range(20)]
    table = read_table(write_lines("```csv", "name,a,b", *lines, "```"))
    assert table.frame["a"].tolist() == list(range(20))


def test_hundreds_of_dropped_rows_are_all_listed():
    data = write_lines(*[HEADER, *ROWS[:10]] * 301)
    row_numbers = [row.row_number for row in read_table(data).dropped_rows]
    assert row_numbers == list(range(12, 3311, 11))
    assert len(read_table(data, keep_rows=row_numbers).frame) == 3310


def test_analysis_warns_once_per_file_read():
    data, row_number = DROPPED_ROW_CASES["totals"]
    analysis, [warning] = record_warnings(Analysis, data, target="price")
    assert warning.filename == __file__
    assert not record_warnings(analysis.change, k=3)[1]
    assert not record_warnings(analysis.change, gaps=["-1"])[1]
    assert not record_warnings(Analysis, analysis.table, target="price")[1]
    assert len(record_warnings(analysis.on, DROPPED_ROW_CASES["footer"][0])[1]) == 1
    _, [warning] = record_warnings(analysis.change(keep_rows=[row_number]).change, keep_rows=None)
    assert warning.filename == __file__


def test_row_number_options_are_reset_for_another_sheet():
    data = write_workbook(
        First=["Stock list", "", HEADER, *ROWS], Second=["Stock list", HEADER, *ROWS[:30]]
    )
    first_analysis = Analysis(data, target="price", header_row=3, keep_rows=[1])
    assert first_analysis.change(sheet="first").recipe.reading.header_row == 3
    for second_analysis in (
        first_analysis.change(sheet="Second"),
        first_analysis.on(data, sheet="Second"),
        Analysis(data, first_analysis.recipe, sheet="Second"),
    ):
        assert (",".join(second_analysis.table.frame), len(second_analysis.table.frame)) == (
            HEADER,
            30,
        )
        assert (
            second_analysis.recipe.reading.header_row,
            second_analysis.recipe.reading.keep_rows,
        ) == (None, ())
    assert first_analysis.change(sheet="Second", header_row=2).recipe.reading.header_row == 2


def test_keep_rows_applies_only_to_the_same_file():
    data, row_number = DROPPED_ROW_CASES["footer"]
    analysis = Analysis(data, target="price", keep_rows=[row_number])
    later_data = DROPPED_ROW_CASES["totals"][0]
    assert len(analysis.on(data).table.frame) == 41
    assert len(analysis.on(later_data).table.frame) == 40
    assert len(analysis.on(later_data, keep_rows=[row_number]).table.frame) == 41


@pytest.fixture(scope="module")
def analysis():
    return Analysis(write_lines(HEADER, *ROWS), target="price", features=["size"])


@pytest.mark.parametrize(
    "row", [",,cm,EUR", "What it is,Where it is,How large?,Price paid", HEADER, ",,-,-", ",,,"]
)
def test_every_row_below_the_header_is_predicted(analysis, row):
    rows = [row, *ROWS[:5], row]
    predictions, _ = analysis.predict_file(write_lines("Stock list", HEADER, *rows, ""))
    assert predictions["item"].tolist() == [line.split(",")[0] for line in rows]


def test_blank_lines_of_a_one_column_file_are_predicted(analysis):
    predictions, _ = analysis.predict_file(write_lines("size", "", "3", "", "", "5", '""'))
    assert predictions["size"].tolist() == ["", "3", "", "", "5", ""]


@pytest.mark.parametrize("other_row_count", [0, 1, 10])
@pytest.mark.parametrize(
    ("header", "row", "empty_row"), [(HEADER, "Nuts, salted,A,4,2.5", ",,,"), ("size", "4,5", '""')]
)
def test_overlong_row_is_predicted_with_missing_features(
    analysis, header, row, empty_row, other_row_count
):
    other_rows = (ROWS if header == HEADER else list(map(str, range(10))))[:other_row_count]
    predictions, diagnostics = analysis.predict_file(write_lines(header, row, *other_rows))
    expected_predictions, _ = analysis.predict_file(write_lines(header, empty_row, *other_rows))
    output_columns = expected_predictions.columns[len(header.split(",")) :]
    assert len(output_columns)
    assert predictions[output_columns].equals(expected_predictions[output_columns])
    assert predictions.iloc[0, 0] == row.split(",")[0]
    assert [
        diagnostic.details["rows"]
        for diagnostic in diagnostics
        if diagnostic.code == "misaligned rows"
    ] == [[2]]
