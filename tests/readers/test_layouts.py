"""Irregular layouts are read without losing or adding rows or columns."""

import csv
import io
import json

import openpyxl
import pandas as pd
import pytest

from knn_core import read_table

ROW_COUNT = 30
SAMPLES = pd.DataFrame(
    {
        "length": [index * 37 % 101 + 0.25 for index in range(ROW_COUNT)],
        "mass": [index * 53 % 17 + 0.5 for index in range(ROW_COUNT)],
        "batch": [index % 4 + 2 for index in range(ROW_COUNT)],
    }
)
SAMPLE_ROWS = list(SAMPLES.itertuples(index=False))


def read_lines(lines):
    return read_table("".join(f"{line}\n" for line in lines).encode())


def assert_samples_equal(frame):
    assert frame.to_numpy().tolist() == SAMPLES.to_numpy().tolist()


def create_workbook():
    """Return a workbook whose only sheet, Samples, holds `SAMPLES`."""
    workbook = openpyxl.Workbook()
    workbook.active.title = "Samples"
    for row in (SAMPLES.columns, *SAMPLE_ROWS):
        workbook.active.append(list(row))
    return workbook


def read_workbook(workbook):
    buffer = io.BytesIO()
    workbook.save(buffer)
    return read_table(buffer.getvalue())


def test_right_aligned_columns_without_header_are_split():
    table = read_lines(f"{length:9.2f}{mass:7.1f}{batch:4}" for length, mass, batch in SAMPLE_ROWS)
    assert_samples_equal(table.frame)


def test_occasional_double_tabs_are_one_separator():
    lines = []
    for index, row in enumerate(SAMPLE_ROWS):
        separator = "\t\t" if index % 11 == 5 else "\t"
        lines.append(f"{row.length}{separator}{row.mass}\t{row.batch}")
    assert_samples_equal(read_lines(lines).frame)


def test_aligned_numbers_followed_by_tab_and_quoted_text_are_split():
    frame = read_lines(
        f'{length:<9}{mass:<7}{batch}\t"steel rod {index}"'
        for index, (length, mass, batch) in enumerate(SAMPLE_ROWS)
    ).frame
    assert_samples_equal(frame.iloc[:, :-1])
    assert frame.iloc[:, -1].tolist() == [f"steel rod {index}" for index in range(ROW_COUNT)]


@pytest.mark.parametrize("sheet_state", ["hidden", "veryHidden"])
def test_larger_hidden_sheet_is_ignored(sheet_state):
    workbook = create_workbook()
    hidden_sheet = workbook.create_sheet("Constants")
    hidden_sheet.sheet_state = sheet_state
    for index in range(10 * ROW_COUNT):
        hidden_sheet.append([index, index**2])
    table = read_workbook(workbook)
    assert table.sheets == ("Samples",)
    assert_samples_equal(table.frame)


def test_sparse_cover_sheet_with_larger_area_is_not_selected():
    workbook = create_workbook()
    cover_sheet = workbook.create_sheet("Cover", index=0)
    cover_sheet["A1"] = "Laboratory report"
    cover_sheet["P45"] = "Confidential"
    assert_samples_equal(read_workbook(workbook).frame)


def test_arff_nominal_attribute_with_numeric_levels_is_categorical():
    header = [
        "@relation rods",
        "",
        "@attribute length numeric",
        "@attribute mass numeric",
        "@attribute batch {2,3,4,5}",
        "",
        "@data",
    ]
    frame = read_lines(header + [",".join(map(str, row)) for row in SAMPLE_ROWS]).frame
    assert frame["batch"].cat.categories.tolist() == ["2", "3", "4", "5"]
    assert_samples_equal(frame.astype(float))


def test_backslash_escaped_quote_before_separator_stays_in_its_cell():
    lines = ['"length","mass","batch","display"']
    for index, (length, mass, batch) in enumerate(SAMPLE_ROWS):
        display = r"27\", matte" if index % 3 == 2 else "projector"
        lines.append(f'{length},{mass},{batch},"{display}"')
    frame = read_lines(lines).frame
    assert frame["display"].tolist() == ["projector", "projector", '27", matte'] * 10
    assert_samples_equal(frame.drop(columns="display"))


def test_survey_question_and_import_id_rows_are_dropped():
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(["Respondent", "Q10", "Q11", "Q12"])
    writer.writerow(["Respondent key", "Commute in minutes", "Do you cycle?", "Uses - train"])
    writer.writerow(json.dumps({"ImportId": f"field{index}"}) for index in range(4))
    for index in range(ROW_COUNT):
        cycling_frequency = "Often" if index % 2 else "Never"
        writer.writerow(
            [f"key-{index:x}", index * 7 % 50 + 5, cycling_frequency, "" if index % 3 else 1]
        )
    table = read_table(buffer.getvalue().encode())
    assert table.frame.shape == (ROW_COUNT, 4)
    assert [row.row_number for row in table.dropped_rows] == [2, 3]


@pytest.mark.parametrize(
    ("label", "label_indices"),
    [("Total Knee", range(3, 200, 6)), ("Lumbar Total", [0]), ("Average", [199])],
    ids=["frequent total prefix", "total suffix in first row", "average in last row"],
)
def test_data_rows_with_summary_labels_are_not_dropped(label, label_indices):
    lines = ["cost,procedure,nights,staff"]
    for index in range(200):
        has_label = index in label_indices
        procedure = label if has_label else ["Hip", "Wrist", "Ankle"][index % 3]
        # Frequent labels have a blank cell, as the subtotal rows of a report do.
        nights = "" if has_label and len(label_indices) > 1 else index * 5 % 13 + 1
        lines.append(f"{index * 389 % 4001 + 500},{procedure},{nights},{index % 7 + 2}")
    table = read_lines(lines)
    assert len(table.frame) == 200
    assert not table.dropped_rows
