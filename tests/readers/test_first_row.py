"""The first row below the header is read as data, unless it describes the columns."""

import pytest

from knn_core import Analysis, read_table

HEADER = "product,shelf,brand,sale_price,list_price"
ROWS = [
    f"Item number {index},Shelf {'AB'[index % 2]},Brand {'CDE'[index % 3]},"
    f"{index * 7 % 31},{index * 5 % 37}"
    for index in range(40)
]
ROWS_WITH_PHRASES = [
    "Garlic oil capsules,Hair and skin,Green leaf,220,220",
    "Same words,Same words,Same words,3,4",
    "Garlic oil capsules,Hair and skin,Green leaf,N/A,N/A",
    "Garlic oil capsules,Hair and skin,Green leaf,on request,12",
]


def write_csv(*lines):
    return "\n".join([HEADER, *lines]).encode()


@pytest.mark.parametrize("first_row", ROWS_WITH_PHRASES)
def test_first_row_with_phrases_is_read_as_data(first_row):
    table = read_table(write_csv(first_row, *ROWS))
    assert table.frame["product"].tolist() == [row.split(",")[0] for row in (first_row, *ROWS)]


@pytest.mark.parametrize("first_row", ROWS_WITH_PHRASES)
@pytest.mark.parametrize("row_count", [1, 2, 41])
def test_first_row_with_phrases_is_predicted(first_row, row_count):
    analysis = Analysis(write_csv(*ROWS), target="sale_price", features=["shelf", "list_price"])
    rows = [first_row, *ROWS][:row_count]
    predictions, _ = analysis.predict_file(write_csv(*rows))
    assert predictions["product"].tolist() == [row.split(",")[0] for row in rows]


def test_keep_rows_restores_a_dropped_description_row():
    data = write_csv("What it is,Where it is,Who makes it,Price paid,Price on the label", *ROWS)
    table = read_table(data)
    assert len(table.frame) == 40
    assert [row.row_number for row in table.dropped_rows] == [2]
    assert read_table(data, keep_rows=[2]).frame["product"][0] == "What it is"
