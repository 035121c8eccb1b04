"""A new row is parsed by the stored schema, independently of the other rows in its batch."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knn_core import Analysis, load_project
from knn_core.runtime.errors import AnalysisWarning

START_DATE = pd.Timestamp("2022-01-01")


def create_date_formatter(date_format):
    return lambda step: (START_DATE + pd.Timedelta(hours=61 * step)).strftime(date_format)


def create_instant_formatter(time_zone):
    start = START_DATE.tz_localize("UTC")
    return lambda step: (start + pd.Timedelta(hours=61 * step)).tz_convert(time_zone).isoformat()


# Format name -> (function that formats a step from 1 to 120 as a cell, cells in other formats).
COLUMN_FORMATS = {
    "percent": (lambda step: f"{step / 10}%", ["0.8", "4", 0.8, "$3"]),
    "thousands": (lambda step: f"{step * 90:,}.50", ["4,500", "85,5", "1.234", 1.234, "135 m2"]),
    "decimal comma": (lambda step: f"{step / 8:.2f}".replace(".", ","), ["1.234", "3.5", 1.234]),
    "day first": (
        create_date_formatter("%d/%m/%Y"),
        ["02/11/2022", "12/25/2022", "2022-03-04", "3 mai 2022"],
    ),
    "month first": (create_date_formatter("%m/%d/%Y"), ["02/11/2022", "25/12/2022", 44800]),
    "instant": (
        create_instant_formatter("America/New_York"),
        ["2022-07-01T18:00:00Z", "2022-07-01 14:00"],
    ),
    "hours": (lambda step: f"{step // 10}:{step % 10 * 6:02}", ["8:30", "0:20:00", "2h 5m", 3.5]),
    "millions": (lambda step: f"{step}M", ["500k", "32", "1.5M", "3 kg"]),
    "disk": (lambda step: f"{step * 8}GB", ["1TB", "512", "<16GB", "8-16GB", "9 kg"]),
    "genotype": (lambda step: ["AA", "Aa", "aa"][step // 41], ["aA", "NA", "-", "+", 1.5]),
    "answer": (lambda step: ["no", "yes"][step // 61], ["Y", "FALSE", True, 1, "maybe"]),
}


def create_training_frame(format_names):
    steps = np.random.default_rng(0).permutation(120) + 1
    columns = {
        f"x{index}": list(map(COLUMN_FORMATS[name][0], np.roll(steps, 7 * index).tolist()))
        for index, name in enumerate(format_names)
    }
    return pd.DataFrame(columns).assign(y=steps * 1.37 % 50)


def to_csv(frame, **options):
    return frame.to_csv(index=False, **options).encode()


def create_analysis(format_name, **parameters):
    training_csv = to_csv(create_training_frame([format_name]))
    return Analysis(training_csv, target="y", features=["x0"], weights="distance", **parameters)


@pytest.mark.slow
@settings(max_examples=40)
@given(st.lists(st.sampled_from(list(COLUMN_FORMATS)), min_size=1, max_size=3), st.data())
def test_prediction_is_independent_of_batch_source_and_serialization(names, data):
    frame = create_training_frame(names)
    features = list(frame)[:-1]
    analysis = Analysis(to_csv(frame), target="y", features=features, weights="distance")

    def draw_row(allow_other_formats):
        cells = []
        for name in names:
            format_cell, other_format_cells = COLUMN_FORMATS[name]
            strategy = st.integers(1, 120).map(format_cell)
            if allow_other_formats:
                strategy |= st.sampled_from([*other_format_cells, "ask", None])
            cells.append(data.draw(strategy))
        return dict(zip(features, cells, strict=True))

    # Without regular rows, two rows in another locale would change the file's inferred locale.
    regular_rows = [dict(zip(features, cells, strict=True)) for cells in frame[features][:9].values]
    has_regular_rows = data.draw(st.booleans())
    rows = [draw_row(has_regular_rows), draw_row(True), draw_row(has_regular_rows)]
    expected = [analysis.predict(row)[0] for row in rows]
    batch = rows + regular_rows * has_regular_rows
    for model in (analysis, load_project(analysis.to_bytes())):
        assert model.predict(batch)[:3].tolist() == expected
        assert model.predict(pd.DataFrame(batch[::-1]))[::-1][:3].tolist() == expected
    # Rows with floats are excluded: in a file, they are parsed with the file's decimal separator.
    is_text = [not any(isinstance(cell, float) for cell in row.values()) for row in rows]
    table, _ = analysis.predict_file(to_csv(pd.DataFrame(batch, dtype=object).assign(tag="a")))
    assert len(table) == len(batch)
    np.testing.assert_array_equal(table["prediction"][:3][is_text], np.array(expected)[is_text])


@pytest.mark.parametrize(
    ("format_name", "cell", "other_cell", "equivalent_cell"),
    [
        ("percent", "0.8", "4", "0.8%"),
        ("day first", "02/11/2022", "12/25/2022", "2022-11-02"),
        ("thousands", "4,500", "85,5", 4500),
        ("thousands", "4.5k", "135 m", 4500),
        ("hours", "8:30", "0:20:00", 8.5),
        ("millions", "32M", "500k", 32),
        ("disk", "1TB", "2TB", 1024),
        ("instant", "2022-07-02 03:00:00+09:00", "2022-07-01T18:00:00Z", "2022-07-01 14:00"),
    ],
)
def test_cell_value_is_independent_of_other_formats_in_batch(
    format_name, cell, other_cell, equivalent_cell
):
    analysis = create_analysis(format_name)
    expected = analysis.predict({"x0": equivalent_cell})[0]
    assert analysis.predict({"x0": cell})[0] == expected
    assert analysis.predict({"x0": [cell, other_cell]})[0] == expected
    assert (
        analysis.predict({"x0": other_cell})[0] == analysis.predict({"x0": [cell, other_cell]})[1]
    )


def test_typed_instant_is_converted_to_the_time_zone_of_the_training_column():
    analysis = create_analysis("instant")
    instant = pd.Timestamp("2022-07-01T18:00:00Z")
    rows = [{"x0": instant}, {"x0": instant.tz_convert("Asia/Tokyo")}, {"x0": "2022-07-01 14:00"}]
    assert len({*analysis.predict(rows), *(analysis.predict(row)[0] for row in rows)}) == 1


@pytest.mark.parametrize(
    ("format_name", "cells", "message"),
    [
        ("thousands", ["900", "135 m2"], "'x0': 1 cell held no number .* '135 m2', in row 2"),
        ("thousands", ["85,5", "4,500"], "'x0': read '85,5', in row 1, with the other decimal"),
        ("day first", ["02/11/2022", "12/25/2022"], "'x0': read '12/25/2022', in row 2, with day"),
        ("percent", ["3%", "4%", "$3", "ask"], r"'x0': 2 cells held no number in % .* rows 3, 4"),
    ],
)
def test_format_mismatch_is_reported_by_row_and_column(format_name, cells, message):
    with pytest.warns(AnalysisWarning, match=message):
        create_analysis(format_name).predict({"x0": cells})


@pytest.mark.parametrize(
    ("format_name", "cells", "equivalent_cells", "code"),
    [
        ("thousands", ["1.234", "850,5", "2.100,25"], [1234, 850.5, 2100.25], "file decimal"),
        ("thousands", ["1.234", "850,5"], [1234, 850.5], "file decimal"),
        (
            "day first",
            ["02/11/2022", "03/25/2022", "04/14/2022"],
            ["2022-02-11", "2022-03-25", "2022-04-14"],
            "file date order",
        ),
    ],
)
def test_file_in_another_locale_is_parsed_with_that_locale(
    format_name, cells, equivalent_cells, code
):
    analysis = create_analysis(format_name)
    table, diagnostics = analysis.predict_file(to_csv(pd.DataFrame({"x0": cells, "n": 1}), sep=";"))
    np.testing.assert_array_equal(table["prediction"], analysis.predict({"x0": equivalent_cells}))
    assert code in [diagnostic.code for diagnostic in diagnostics]


@pytest.mark.parametrize(
    ("format_name", "later_cells", "expected"),
    [
        ("disk", ["2TB", "1TB", "512GB"], [2048, 1024, 512]),
        ("millions", ["1.5M", "500k", "32M"], [1.5, 0.5, 32]),
        ("percent", ["0.05", "0.071", "0.002"], [5, 7.1, 0.2]),
        (
            "instant",
            ["2022-07-01T18:00:00Z", "2022-01-05T18:00:00Z"],
            ["2022-07-01 14:00", "2022-01-05 13:00"],
        ),
    ],
)
@pytest.mark.parametrize("is_file", [True, False])
def test_later_table_keeps_the_scale_of_each_column(format_name, later_cells, expected, is_file):
    frame = pd.DataFrame({"x0": later_cells * 30}).assign(y=lambda frame: frame.index * 1.37 % 50)
    analysis = create_analysis(format_name, forward=False)
    later_analysis = analysis.on(to_csv(frame) if is_file else frame)
    if format_name == "instant":
        expected = list(map(pd.Timestamp, expected))
    for derived_analysis in (
        later_analysis,
        later_analysis.on(to_csv(frame)),
        load_project(later_analysis.to_bytes()),
        Analysis(to_csv(frame), later_analysis.recipe),
    ):
        assert derived_analysis.table.frame["x0"].tolist()[: len(expected)] == expected
        assert derived_analysis.table.schema["x0"].unit == analysis.table.schema["x0"].unit


def test_filter_uses_original_unit_on_a_later_file_in_another_unit():
    frame = pd.DataFrame({"x0": ["2TB", "1TB", "512GB"] * 30, "y": np.arange(90) * 1.37 % 50})
    later_analysis = create_analysis("disk", where="x0 <= 512").on(to_csv(frame))
    assert later_analysis.table.filter_mask.sum() == 30


def test_later_file_in_an_inconvertible_unit_is_reported():
    frame = pd.DataFrame({"x0": ["2 kg", "1 kg"] * 30, "y": np.arange(60) * 1.37 % 50})
    notes = create_analysis("disk").on(to_csv(frame)).table.notes
    assert "'x0' is in kg, which cannot be converted to the earlier file's GB." in notes
