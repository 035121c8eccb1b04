"""Type inference and parsing of cell text."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from knn_core import InputError, read_table
from knn_core.dataset.roles import infer_target, infer_task
from knn_core.dataset.summary import summarize_columns
from knn_core.runtime.errors import AmbiguousInputError


def create_table(separator=",", options=None, **columns):
    """Write `columns` and a constant column `other` as CSV, and read it with `options`."""
    text = pd.DataFrame(columns).assign(other="x").to_csv(index=False, sep=separator)
    return read_table(text.encode(), **options or {})


def read_column(cells, **options):
    return create_table(options=options, x=cells).frame["x"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$1,234.00", "-$5.50", "$-6", "US$ 7"], [1234, -5.5, -6, 7]),
        (["92%", "7.5 %"], [92, 7.5]),
        (["1.234,5 €", "0,455", "1.000"], [1234.5, 0.455, 1000]),
        (["0.455", "1.234"], [0.455, 1.234]),
        (["1 234", "1\u00a0234\u202f567,5", "1'234"], [1234, 1234567.5, 1234]),
        (["1,234,567", "1,234", "12,34,567"], [1234567, 1234, 1234567]),
        (["$1,234", "$12,000"], [1234, 12000]),
        (["(1,200.50)", "($3)", "$(4)", "5-", "−6"], [-1200.5, -3, -4, -5, -6]),
        (["１２３", "４．５"], [123, 4.5]),
        (["1e3", "+2.5E-1", ".5", "007"], [1000, 0.25, 0.5, 7]),
        (["12.5 kg", "3 kg"], [12.5, 3]),
        ([" $  381.48 ", " $-   ", "- €"], [381.48, 0, 0]),
        (["8:30", "14:15:00"], [8.5, 14.25]),
        (["EUR 4", "5 EUR"], [4, 5]),
        (["1", "NA", "?", "-", "#N/A", " ", "#DIV/0!", "None", "2"], [1, *[np.nan] * 7, 2]),
    ],
)
def test_formatted_numbers_are_parsed(cells, expected):
    np.testing.assert_array_equal(read_column(cells).to_numpy(float), expected)


def test_non_numeric_cells_become_missing_and_are_reported():
    table = create_table(x=[*map(str, range(95)), "ask", "ask", "n/k", "tbd", "inf"])
    assert table.frame["x"].sum() == sum(range(95))
    expected_message = (
        "'x': 5 cells held no number and became missing values ('ask', 'inf', 'n/k' and 1 more)."
    )
    assert expected_message in table.notes
    assert create_table(x=["1", "2", "3", "4b"] * 25).schema["x"].column_type == "category"


def test_ambiguous_decimal_separator_is_resolved_by_context_or_raises():
    with pytest.raises(AmbiguousInputError, match=r"'x', 1,234 could have .* the option decimal"):
        read_column(["1,234", "5,678"])
    with pytest.raises(AmbiguousInputError):
        create_table(separator=";", x=["1.234", "950"])
    assert read_column(["1,234"] * 2, decimal=",")[0] == 1.234
    assert create_table(x=["1,234"] * 2, y=["0.5"] * 2).frame["x"][0] == 1234
    assert create_table(separator=";", x=["1.234"] * 2, y=["0,5"] * 2).frame["x"][0] == 1234
    assert read_column(["1,234"] * 2, kinds={"x": "category"})[0] == "1,234"


@pytest.mark.parametrize(
    "date_format",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%y",
        "%m/%d/%y",
        "%d-%b-%y",
        "%B %d, %Y",
        "%A, %d %B %Y",
        "%Y年%m月%d日",
        "%Y-%m-%dT%H:%M:%S.%f+02:00",
        "%Y-%m-%d %H:%M:%SZ",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
    ],
)
def test_date_formats_are_parsed(date_format):
    timestamps = pd.Series(pd.date_range("2023-12-01", periods=90, freq="61h", unit="us"))
    expected = timestamps if "%M" in date_format else timestamps.dt.floor("D")
    assert read_column(timestamps.dt.strftime(date_format)).tolist() == expected.tolist()


def test_ambiguous_date_order_is_resolved_by_context_or_raises():
    cells = ["01/02/2024", "03/04/2024"]
    with pytest.raises(AmbiguousInputError, match=r"'x', every date fits both .* 01/02/2024"):
        read_column(cells)
    assert read_column(cells, day_first=False)[0].month == 1
    assert create_table(x=cells, y=["25/02/2024"] * 2).frame["x"][0].month == 2
    assert create_table(order_date=["20240131"] * 2).frame["order_date"][0].day == 31


def test_two_digit_years_are_expanded():
    assert read_column(["01/15/50", "03/20/85", "06/30/28"]).dt.year.tolist() == [1950, 1985, 2028]


def test_sentinel_dates_become_missing():
    assert read_column(["2024-01-05"] * 8 + ["9999-12-31", "0000-00-00"]).count() == 8


@pytest.mark.parametrize("cells", [["$100", "€70"], ["50%", "0.5"]])
def test_mixed_units_are_reported(cells):
    assert any("mixes units" in message for message in create_table(x=cells).notes)


def test_category_variants_are_merged():
    severities = read_column(["None", "Mild", "mild ", "Mild", "NA"])
    assert severities.tolist()[:4] == ["None", "Mild", "Mild", "Mild"]
    assert read_column(["Cafe\u0301", "Café", "CAFÉ", "Café"]).tolist() == ["Café"] * 4
    booleans = read_column(["yes", "Y", "yes", "no", "FALSE", "no"])
    assert booleans.tolist() == ["yes"] * 3 + ["no"] * 3
    assert read_column(["M", "F", "M"]).tolist() == ["M", "F", "M"]


def test_options_override_missing_markers_and_column_types():
    assert read_column(["-200", "-200.0", "3"], gaps=["-200"]).isna().tolist() == [
        True,
        True,
        False,
    ]
    assert read_column(["0", "3"], column_gaps={" X ": ["0"]}).isna().tolist() == [True, False]
    assert read_column(["NA", "EU"], values=["NA"]).tolist() == ["NA", "EU"]
    assert read_column(["01", "2"], kinds={"x": "category"}).tolist() == ["01", "2"]
    assert read_column(["a", "b", "3"], kinds={"x": "number"}).sum() == 3
    with pytest.raises(InputError, match=r"no column 'othr'\. Did you mean 'other'"):
        read_column(["1"], kinds={"othr": "number"})


def test_exclusion_reasons_target_and_task_are_inferred():
    rng = np.random.default_rng(0)
    table = create_table(
        n=rng.permutation(200) + 1001,
        CustomerID=rng.permutation(10**6)[:200],
        card=[f"4{index * 7919:017d}" for index in range(200)],
        comment=[f"free text comment number {index} of 200" for index in range(200)],
        blank=[""] * 200,
        paid=rng.permutation(10**6)[:200],
        age=rng.integers(18, 90, 200),
        checked=["x", ""] * 100,
    )
    reasons = [(name, column.exclusion_reason) for name, column in table.schema.items()]
    assert reasons == [
        ("n", "row number"),
        ("CustomerID", "identifier"),
        ("card", "identifier"),
        ("comment", "free text"),
        ("blank", "empty"),
        ("paid", None),
        ("age", None),
        ("checked", None),
        ("other", "constant"),
    ]
    assert infer_target(table.frame, table.schema) == "checked"
    assert infer_task(table.frame["age"]) == "regression"
    assert infer_task(table.frame["checked"]) == "classification"


def test_single_extreme_outlier_is_reported():
    def find_outlier(cells):
        return summarize_columns(create_table(x=cells))[0].outlier

    inliers = list(np.random.default_rng(0).lognormal(size=500).round(2))
    assert find_outlier(inliers) is None
    assert find_outlier([*inliers, 2147483647]) == 2147483647
    assert find_outlier([0] * 500 + [1]) is None


# In cp1252, "crème brûlée" alone is also valid cp932, and the reader would report both encodings.
LABELS = ["red", "dark, blue", 'say "hi"', "a;b", "x|y", "crème brûlée à emporter", "None"]


def generate_values(rng, value_type, row_count):
    match value_type:
        case "integer":
            return rng.integers(-5000, 5000, row_count)
        case "money":
            return rng.integers(-(10**8), 10**8, row_count) / 100
        case "label":
            return rng.choice(LABELS, row_count)
        case "date":
            offsets = pd.to_timedelta(rng.integers(0, 2000, row_count), "D")
            return pd.Timestamp("2020-01-01") + offsets


@given(
    seed=st.integers(0, 10**6),
    value_types=st.lists(
        st.sampled_from(["integer", "money", "label", "date"]), min_size=1, max_size=5
    ),
    separator=st.sampled_from(",;\t|"),
    number_separators=st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", " ")]),
    date_format=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"]),
    line_terminator=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    missing_marker=st.sampled_from(["", "NA", "?"]),
    has_title=st.booleans(),
)
def test_random_tables_round_trip_in_random_dialects(
    seed,
    value_types,
    separator,
    number_separators,
    date_format,
    line_terminator,
    quoting,
    encoding,
    missing_marker,
    has_title,
):
    decimal_separator, thousands_separator = number_separators
    translation = str.maketrans({".": decimal_separator, ",": thousands_separator})

    def format_cell(value, value_type):
        if pd.isna(value):
            return missing_marker
        if value_type == "label":
            return str(value)
        if value_type == "date":
            return value.strftime(date_format)
        precision = 2 if value_type == "money" else 0
        return f"{value:,.{precision}f}".translate(translation)

    rng = np.random.default_rng(seed)
    value_types = ["money", *value_types]  # The first column determines the decimal separator.
    frame = pd.DataFrame(
        {
            f"{value_type} {index}": generate_values(rng, value_type, row_count=40)
            for index, value_type in enumerate(value_types)
        }
    )
    is_missing = (rng.random(frame.shape) < 0.1) & (np.arange(len(value_types)) > 0)
    frame = frame.mask(is_missing)
    buffer = io.StringIO()
    writer = csv.writer(
        buffer, delimiter=separator, lineterminator=line_terminator, quoting=quoting
    )
    if has_title:
        writer.writerows([["Monthly export"], []])
    writer.writerow(frame.columns)
    for row in frame.itertuples(index=False):
        writer.writerow(map(format_cell, row, value_types, strict=True))

    actual_frame = read_table(buffer.getvalue().encode(encoding)).frame
    expected_columns = frame.astype(object).where(~is_missing, None).to_dict("list")
    assert (
        actual_frame.astype(object).where(actual_frame.notna(), None).to_dict("list")
        == expected_columns
    )


@pytest.mark.parametrize("separator", [";", "\t", "|"])
def test_separator_is_detected_if_every_cell_has_a_decimal_comma(separator):
    rows = [f"{index + 1} {index * 7:03},25;{index + 3} 100,50" for index in range(20)]
    table = read_table("\n".join(["a;b", *rows]).replace(";", separator).encode())
    assert table.frame.iloc[0].to_dict() == {"a": 1000.25, "b": 3100.5}
