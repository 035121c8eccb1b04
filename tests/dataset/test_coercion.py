"""Coercion of new rows depends only on a `Schema`. These schemas are not read from a table."""

import pandas as pd
import pytest

from knn_core import InputError, read_table
from knn_core.dataset.coercion import coerce_file, coerce_frame
from knn_core.dataset.schema import ColumnSchema, Schema
from knn_core.recipe.reading import ReadOptions

# Each case is a column's schema, the cells of new rows, and the expected values (None if missing).
COERCION_CASES = {
    "decimal comma": (ColumnSchema("number", decimal=","), ["1,250", "2,500"], [1.25, 2.5]),
    "decimal point": (ColumnSchema("number", decimal="."), ["1,250", "2,500"], [1250, 2500]),
    "unit": (ColumnSchema("number", unit="kg"), ["500 g", "2 kg"], [0.5, 2]),
    "percentage to fraction": (ColumnSchema("number", is_fraction=True), ["20%"], [0.2]),
    "fraction to percentage": (
        ColumnSchema("number", unit="%", value_range=(5, 95)),
        ["0.25"],
        [25],
    ),
    "binary": (ColumnSchema("number", is_binary=True), ["Yes", "false"], [1, 0]),
    "missing marker": (ColumnSchema("number", missing_markers=("77",)), ["77", "3"], [None, 3]),
    "day first": (
        ColumnSchema("date", day_first=True),
        ["01/02/2024"],
        [pd.Timestamp("2024-02-01")],
    ),
    "month first": (
        ColumnSchema("date", day_first=False),
        ["01/02/2024"],
        [pd.Timestamp("2024-01-02")],
    ),
    "level variants": (
        ColumnSchema("category", levels=("02134", "East")),
        ["2134", " EAST"],
        ["02134", "East"],
    ),
    "NA as level": (ColumnSchema("category", levels=("EU", "NA")), ["NA"], ["NA"]),
    "blank as false": (
        ColumnSchema("category", blank_is_false=True, levels=("no", "yes")),
        ["x", ""],
        ["yes", "no"],
    ),
}


def coerce_as_file(frame, schema, features):
    return coerce_file(frame.to_csv(index=False).encode(), ReadOptions(), schema, features)


def list_values(column):
    return [None if pd.isna(value) else value for value in column]


@pytest.mark.parametrize("coerce_rows", [coerce_frame, coerce_as_file])
@pytest.mark.parametrize("case", COERCION_CASES)
def test_cells_are_parsed_according_to_schema(case, coerce_rows):
    column_schema, cells, expected = COERCION_CASES[case]
    schema = Schema({"Value": column_schema})
    rows = coerce_rows(pd.DataFrame({"VALUE": cells, "extra": "a"}), schema, ["Value"])
    assert list(rows.frame) == ["Value"]
    assert list_values(rows.frame["Value"]) == expected
    assert rows.original["VALUE"].tolist() == cells


def test_unseen_levels_and_out_of_range_values_are_reported():
    schema = Schema(
        {
            "size": ColumnSchema("number", value_range=(10, 20)),
            "zone": ColumnSchema("category", levels=("east", "west")),
        }
    )
    frame = pd.DataFrame({"size": [29, 31], "zone": ["east", "south"]})
    diagnostics = coerce_frame(frame, schema, list(schema)).diagnostics
    assert [
        (diagnostic.code, diagnostic.column, diagnostic.count) for diagnostic in diagnostics
    ] == [("out-of-range values", "size", 1), ("unseen levels", "zone", 1)]


def test_formula_column_is_computed_from_inputs_or_else_read_from_rows():
    schema = Schema(
        {
            "area": ColumnSchema("number"),
            "half": ColumnSchema("number", formula="area / 2", inputs=("area",)),
        }
    )
    for row, expected in (({"area": 9}, 4.5), ({"half": 7}, 7), ({"area": 9, "half": 7}, 4.5)):
        assert coerce_frame(pd.DataFrame([row]), schema, ["half"]).frame["half"][0] == expected
    with pytest.raises(InputError, match="lack the feature 'area'"):
        coerce_frame(pd.DataFrame({"other": [1]}), schema, ["half"])


def test_inferred_schema_reproduces_table_one_row_at_a_time():
    header = "weight;rate;day;zone;member"
    lines = [
        "1,5 kg;20%;25/12/2023;02134;x",
        "1,250 kg;1%;01/02/2024;A7;",
        "3 kg;75%;03/04/2024;10001;x",
        "2,75 kg;40%;13/05/2024;A7;",
    ]
    table = read_table("\n".join([header, *lines * 10]).encode())
    for index, line in enumerate(lines):
        data = f"{header}\n{line}".encode()
        rows = coerce_file(data, ReadOptions(), table.schema, list(table.schema))
        assert rows.frame.iloc[0].to_dict() == table.frame.iloc[index].to_dict()
