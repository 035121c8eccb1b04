"""A conversion neither merges values that differ nor separates values that are equal."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from knn_core import Analysis, InputError, load_project, read_table


def read_column(cells, name="x", repeat_count=12, **options):
    column = pd.Series(list(cells) * repeat_count)
    frame = pd.DataFrame({name: column, "y": (np.arange(len(column)) * 0.37 % 5).round(2)})
    return read_table(frame.to_csv(index=False).encode(), **options).frame[name][: len(cells)]


LABEL_SETS = [
    ["AA", "Aa", "aa"],
    ["AaBb", "AABB", "aabb", "Aabb"],
    ["AAA", "Aaa", "BB"],
    ["a", "A", "b", "B"],
    ["Y", "N", "T"],
    ["N", "F"],
    ["17-Nov", "17-Dec", "18-Jan"],
    ["1.1", "1.10", "1.2"],
    ["3.9", "3.10", "3.11"],
    ["+", "-", "0"],
    ["++", "+", "-", "--"],
    ["1+", "1", "1-", "2+", "2", "2-"],
    ["1", "1-", "2", "2-"],
    ["<1", "1", "2", "10+"],
    ["5-6", "5-11", "6-7", "6-10"],
    ["6-6", "6-7", "6-10", "7-7"],
    ["2-1", "1-2", "0-0", "0-3"],
    ["1,4", "1,2,4", "2", "2,3"],
    ["5 pints", "5 gallons", "2 pints"],
    ["3 kPa", "3 MPa", "7 kPa"],
    ["$100", "€100", "£70"],
]


@pytest.mark.parametrize("labels", LABEL_SETS, ids=" ".join)
def test_labels_stay_distinct_levels(labels):
    column = read_column(labels)
    assert (column.dtype, column.tolist()) == ("category", labels)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["10 Wh", "5 mWh", "20 Wh", "1 MWh"], [10, 0.005, 20, 1e6]),
        (["100 Mbps", "1 Gbps", "50 Mbps"], [100, 1000, 50]),
        (["50 Lac", "2 Cr", "75 Lac"], [5e6, 2e7, 7.5e6]),
        (["2 BHK", "3 BHK", "1 RK", "4 Bedroom", "2 Bedroom"], [2, 3, 1, 4, 2]),
        (["1st", "2nd", "3rd", *(f"{floor}th" for floor in range(4, 14))], range(1, 14)),
        (["18-24", "25-34", "35-44", "65+"], [21, 29.5, 39.5, 65]),
        (["1.5", "1.50", "2", "2.00"], [1.5, 1.5, 2, 2]),
        (["72%", "0.33", "55%", "0.9"], [72, 33, 55, 90]),
        (["3:12\u202fPM", "4:00\u202fAM"], [15.2, 4]),
        (["$4", "5 USD"], [4, 5]),
        (["51.2\u200b", "\ufeff3", "\u200e-4"], [51.2, 3, -4]),
    ],
    ids=lambda parameter: str(parameter[0]),
)
def test_quantities_are_parsed_to_expected_values(cells, expected):
    np.testing.assert_allclose(read_column(cells), list(expected))


@pytest.mark.parametrize(
    "variants",
    [
        ["Yes", "yes", "YES"],
        ["NY", "ny", "Ny"],
        ["McKay", "MCKAY"],
        ["x5 2GHz", "X5 2GHz"],
        ["keep", "keep\u200b"],
    ],
    ids=" ".join,
)
def test_unambiguous_variants_merge_into_one_level(variants):
    assert read_column([*variants, "other"]).nunique() == 2


def test_single_letter_merges_only_as_a_rare_variant_or_a_sex():
    assert read_column(["S"] * 9 + ["s", "C"]).nunique() == 2
    assert read_column(["M", "m", "F", "f"]).nunique() == 2


def test_rare_unit_among_unitless_numbers_is_missing():
    column = read_column([*map(str, range(900, 1900, 20)), "135 m2"], repeat_count=1)
    assert (column[0], column.isna().tolist()) == (900, [False] * 50 + [True])


def test_choice_list_depends_on_the_decimal_separator_of_the_other_columns():
    assert read_column(["1,4", "2,3", "4"]).dtype == "category"
    table = read_table(b"rating;price\n" + b"1,5;0,25\n2,5;7,75\n" * 10)
    assert table.frame["rating"][0] == 1.5
    assert read_table(b"rating;count\n" + b"1,5;3\n2,5;7\n" * 10).frame["rating"][0] == 1.5


def test_recurring_word_among_class_numbers_is_a_class():
    frame = pd.DataFrame({"x": np.arange(200) * 0.37 % 5, "y": [*"123" * 66, "X", "X"]})
    for source in (frame, frame.to_csv(index=False).encode()):
        analysis = Analysis(source, target="y")
        assert analysis.classes == ("1", "2", "3", "X")


def test_rounding_noise_is_removed_and_full_precision_is_preserved():
    rng = np.random.default_rng(0)
    proportions = rng.dirichlet(np.ones(5), 300)
    frame = pd.DataFrame(
        {
            "total": proportions.sum(axis=1),
            "x": proportions[:, 0] * 1e5,
            "tiny": proportions[:, 1] * 1e-17,
        }
    )
    frame["tenths"] = (rng.integers(5, size=300) * 0.1 + 0.1) - rng.integers(3, size=300) * 0.1
    assert frame["total"].nunique() > 1
    assert frame["tenths"].nunique() > 7
    table = read_table(frame.to_csv(index=False).encode())
    assert table.schema["total"].exclusion_reason == "constant"
    assert table.frame["tenths"].nunique() == 7
    pd.testing.assert_frame_equal(
        table.frame[["x", "tiny"]], frame[["x", "tiny"]], check_exact=True
    )


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Jan 01", "Jan 04", "Feb 29", "Mar 13"], ["2000-01-01", "2000-01-04", "2000-02-29"]),
        (["Jan-04", "Feb-04", "Mar-05"], ["2004-01-01", "2004-02-01"]),
        (["Nov 98", "Jan 04"], ["1998-11-01", "2004-01-01"]),
        (pd.date_range("2020", "2023", freq="MS").strftime("%b %y"), ["2020-01-01", "2020-02-01"]),
        (["07/22/2025 06:04\u202fPM"], ["2025-07-22 18:04"]),
        (["2022-12-24 00:00:00", "9999-12-31 00:00:00"], ["2022-12-24", None]),
        (
            ["2024-07-29 19:07:00 EDT", "2024-02-08 07:14:00 EST"],
            ["2024-07-29 19:07", "2024-02-08 07:14"],
        ),
        (
            ["2024-07-01 14:00-04:00", "2024-07-01T18:00Z", "2024-07-02 03:00+09:00"],
            ["2024-07-01 14:00"] * 3,
        ),
        (["1722294420", "1707394440"], ["2024-07-29 23:07", "2024-02-08 12:14"]),
        (["1722294420000", "1707394440000"], ["2024-07-29 23:07", "2024-02-08 12:14"]),
    ],
    ids=lambda parameter: str(parameter[0]),
)
def test_dates_are_parsed_to_expected_values(cells, expected):
    assert read_column(cells, "timestamp").tolist()[: len(expected)] == list(
        map(pd.Timestamp, expected)
    )


@pytest.mark.parametrize("scaling", ["z-score", "learned"])
def test_ordered_category_is_an_ordinal_feature(scaling):
    rng = np.random.default_rng(0)
    levels = ["poor", "fair", "good", "excellent"]
    ranks = rng.integers(4, size=200)
    frame = pd.DataFrame({"grade": pd.Categorical.from_codes(ranks, levels, ordered=True)})
    frame["y"] = 10 * ranks + rng.normal(size=200)
    parquet = io.BytesIO()
    frame.to_parquet(parquet)
    for source in (frame, parquet.getvalue()):
        analysis = Analysis(source, target="y", scaling=scaling, k=120, weights="uniform")
        assert analysis.table.schema["grade"].column_type == "ordinal"
        neighbors = analysis.explain({"grade": "POOR"}).neighbors
        assert neighbors["grade"].unique().tolist() == levels[:3]
        rows = [{"grade": level} for level in [*levels, "unseen", None]]
        project = load_project(analysis.to_bytes())
        np.testing.assert_array_equal(project.predict(rows), analysis.predict(rows))
        assert (
            project.change(kinds={"grade": "category"}).table.schema["grade"].column_type
            == "category"
        )


def test_column_without_declared_order_cannot_be_ordinal():
    with pytest.raises(InputError, match="declares no order for the levels of 'x'"):
        read_column(["low", "high"], kinds={"x": "ordinal"})


SMALL_INTEGERS = st.integers(1, 12)
# The texts of each strategy differ in meaning whenever they differ in spelling.
DISTINCT_TEXT_STRATEGIES = [
    st.builds("{}{}".format, st.integers(1, 9), st.sampled_from(["", "+", "-"])),
    st.builds("{}{}".format, st.sampled_from(["", "<", ">"]), SMALL_INTEGERS),
    st.builds("{}.{}".format, st.integers(1, 3), SMALL_INTEGERS),
    st.builds("{}-{}".format, st.integers(4, 7), st.integers(0, 11)),
    st.builds(
        "{} {}".format, SMALL_INTEGERS, st.sampled_from(["mWh", "Wh", "MWh", "cups", "pints"])
    ),
    st.builds("{}{}".format, st.sampled_from("$€£"), SMALL_INTEGERS),
    st.builds(
        "{}{}".format, st.sampled_from(["AA", "Aa", "aa"]), st.sampled_from(["BB", "Bb", "bb"])
    ),
    st.sets(st.integers(1, 5), min_size=1).map(lambda choices: ",".join(map(str, sorted(choices)))),
]


@given(
    st.one_of(
        st.lists(strategy, min_size=2, max_size=10, unique=True)
        for strategy in DISTINCT_TEXT_STRATEGIES
    )
)
def test_distinct_values_stay_distinct_and_no_row_is_lost(cells):
    column = read_column(cells, repeat_count=6)
    assert column.nunique() == len(column) == len(cells)
