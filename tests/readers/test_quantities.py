"""Parsing of quantities, localized dates and labels, and inference of column roles."""

import numpy as np
import pandas as pd
import pytest

from knn_core import Analysis, read_table


def create_table(name, cells, **options):
    frame = pd.DataFrame({name: cells, "y": np.arange(len(cells)) * 0.37 % 5})
    return read_table(frame.to_csv(index=False).encode(), **options)


@pytest.mark.parametrize(
    ("cells", "expected_values"),
    [
        (["8GB", "16GB", "1TB"], [8, 16, 1024]),
        (["2 BHK", "1 Bedroom", "3 BHK"], [2, 1, 3]),
        (["873k", "85.54M", "12"], [873e3, 85.54e6, 12]),
        (["10,000+", "500+", "1,000,000+"], [1e4, 500, 1e6]),
        (["<0.05", "0.3", "1.25"], [0.05, 0.3, 1.25]),
        (["1200 - 1400", "900", "1056"], [1300, 900, 1056]),
        (["2h 10m", "45m", "19h"], [2 + 1 / 6, 0.75, 19]),
        (["3:12 PM", "12:30 AM", "9:00 am"], [15.2, 0.5, 9]),
        (["58:48", "1:09:54", "45:00"], [0.98, 1.165, 0.75]),
        (['="81.77"', '="3"', '="-2.5"'], [81.77, 3, -2.5]),
    ],
    ids=lambda parameter: str(parameter[0]),
)
def test_quantities_are_parsed_in_training_and_prediction_rows(cells, expected_values):
    table = create_table("x", cells * 8)
    np.testing.assert_allclose(table.frame["x"][:3], expected_values)
    analysis = Analysis(table, target="y", k=1)
    for cell, expected in zip(cells, expected_values, strict=True):
        assert analysis.predict({"x": cell}) == analysis.predict({"x": expected})


def test_column_is_numeric_with_placeholders_but_categorical_with_codes():
    table = create_table("price", [*map(str, range(1000, 1300, 10)), *["Ask for price"] * 8])
    assert table.frame["price"].count() == 30
    assert "Ask for price" in " ".join(table.notes)
    for codes in (["3G", "4G", "5G"], [*map(str, range(100, 130)), "E12", "V45", "V58", "E88"]):
        assert create_table("code", codes * 8).schema["code"].column_type == "category"


@pytest.mark.parametrize(
    "cells",
    [
        ["20141013T000000", "20150225T000000"],
        ["13 octobre 2014", "25 février 2015"],
        ["13 Ekim 2014", "25 Şubat 2015"],
        [41925, 42060],
    ],
)
def test_compact_localized_and_serial_dates_are_parsed(cells):
    dates = create_table("sale date", cells * 10).frame["sale date"]
    assert dates[:2].tolist() == [pd.Timestamp("2014-10-13"), pd.Timestamp("2015-02-25")]


@pytest.mark.parametrize(
    ("name", "cells", "expected_levels"),
    [
        ("smoker", ["x", ""], ["no", "yes"]),
        ("region", ["NA", "EU", "APAC"], ["APAC", "EU", "NA"]),
        ("zipcode", [98101, 98052], ["98052", "98101"]),
        ("label", ["01", "02"], ["01", "02"]),
    ],
)
def test_checkboxes_region_codes_and_numeric_labels_are_categorical(name, cells, expected_levels):
    column = create_table(name, cells * 10).frame[name]
    assert (column.cat.categories.tolist(), column.hasnans) == (expected_levels, False)


def test_years_row_numbers_and_integer_labels_are_distinguished():
    assert create_table("year", list(range(1990, 2020))).schema["year"].exclusion_reason is None
    filtered_csv = create_table("x", [0.5, 1.5] * 40).frame.query("y > 2").to_csv().encode()
    assert read_table(filtered_csv).schema["column_1"].exclusion_reason == "row number"
    assert (
        Analysis(create_table("label", list(range(12)) * 9), target="label").task
        == "classification"
    )


@pytest.mark.parametrize("cell_type", ["number", "category"])
def test_missing_marker_matches_by_numeric_value(cell_type):
    table = create_table(
        "x", ["-200.0", "-200", "1.0", "2.0"] * 10, gaps=["-200"], kinds={"x": cell_type}
    )
    assert table.frame["x"].isna().sum() == 20
    prediction_csv = b"x\n" + b"-200.0\n" * 9 + b"1\n"
    assert Analysis(table, target="y").predict_file(prediction_csv)[0]["prediction"].count() == 10


@pytest.mark.filterwarnings("error")
def test_empty_column_emits_no_warning():
    assert create_table("x", [np.nan] * 20).schema["x"].exclusion_reason == "empty"
