import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knn_core import InputError
from knn_core.dataset.formulas.conditions import build_condition, combine_conditions
from knn_core.dataset.formulas.formula import Formula
from knn_core.runtime.errors import FormulaError

MISSING = np.nan
FRAME = pd.DataFrame(
    {
        "price": [100.0, 250.0, MISSING, 0.0],
        "beds": [1, 2, 4, 0],
        "home type": pd.Categorical(["Condo", "House", None, "Condo"]),
        "class": pd.Categorical(["02134", "10001", "10001", None]),
        "pool": pd.Categorical(["yes", "no", "yes", None]),
        "größe": pd.Series(["A loft", 'a 6" step', None, "LOFT (big)"], dtype="str"),
        "built": pd.to_datetime(["2020-01-31 00:00", "2021-03-01 12:00", None, "2024-02-29 00:00"]),
    }
)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("price / beds", [100, 125, MISSING, MISSING]),
        ("1 / (1 / beds)", [1, 2, 4, MISSING]),
        (" -PRICE + 2 ** beds % 3", [-98, -249, MISSING, 1]),
        ("price ** 0", [1, 1, MISSING, 1]),
        ("log(price)", [np.log(100), np.log(250), MISSING, MISSING]),
        ("round(beds / 4) + round(1.26, 1)", [1.3, 2.3, 2.3, 1.3]),
        ("max(beds, 2, price / 100)", [2, 2.5, MISSING, 2]),
        ('beds >= 1 AND `home type` == "condo"', [1, 0, MISSING, 0]),
        ("price > 200 or beds > 3", [0, 1, 1, 0]),
        ("not price > 200", [1, 0, MISSING, 1]),
        ("0 < price <= 100", [1, 0, MISSING, 0]),
        ("`home type` != “Condo”", [0, 1, MISSING, 0]),
        ("`home type` not in ['House', 'Tent']", [1, 0, MISSING, 1]),
        ("beds in (1, 4)", [1, 0, 1, 0]),
        ("class == 2134", [1, 0, 0, MISSING]),
        ("pool and beds > 1", [0, 0, 1, 0]),
        ("pool == True", [1, 0, 1, MISSING]),
        ('contains(größe, "loft")', [1, 0, MISSING, 1]),
        ('contains(größe, "(") + contains(größe, "6""")', [0, 1, MISSING, 1]),
        ("length(größe)", [6, 9, MISSING, 10]),
        ("missing(price) + missing(pool) + missing(built)", [0, 0, 2, 1]),
        ("year(built) * 100 + month(built)", [202001, 202103, MISSING, 202402]),
        ("weekday(built) + hour(built)", [5, 13, MISSING, 4]),
        ('built - "2020-01-01"', [30, 425.5, MISSING, 1520]),
        ("day(built + 1)", [1, 2, MISSING, 1]),
        ('built >= "2021-01-01"', [0, 1, MISSING, 1]),
        ("0 if missing(price) else price", [100, 250, 0, 0]),
        ("9 ** 9 ** 9 ** 9", [MISSING] * 4),
    ],
)
def test_formula_evaluates_to_expected_values(formula, expected):
    np.testing.assert_allclose(Formula(formula, FRAME, strict=True).evaluate_column(), expected)


def test_text_result_is_categorical():
    column = Formula('"high" if price > 200 else category(beds)', FRAME).evaluate_column()
    assert column.tolist() == ["1", "high", MISSING, "0"]


@pytest.mark.parametrize(
    ("formula", "position", "message"),
    [
        ("größe == 'é' and prise > 3", 17, "Did you mean 'price'"),
        ("`home typ` == 'a'", 0, "Did you mean 'home type'"),
        ("home type == 'a'", 5, "backticks"),
        ("1 + lgo(price)", 4, "Did you mean 'log'"),
        ("beds = 2", 5, "=="),
        ("price < 1,000", 9, "without commas"),
        ("price < $1000", 8, "currency"),
        ("price +", 7, "at its end"),
        ("2 * `home type`", 4, "text, not numbers"),
        ("`home type` > 3", 0, "text, not numbers"),
        ("1 + log(built)", 4, "not a date"),
        ("year(price)", 0, "needs a date"),
        ("log(price, 2)", 0, "number of arguments"),
    ],
)
def test_formula_error_reports_its_position(formula, position, message):
    with pytest.raises(FormulaError, match=message) as exception_info:
        Formula(formula, FRAME, strict=True).evaluate_column()
    assert pickle.loads(pickle.dumps(exception_info.value)).position == position
    assert exception_info.value.annotated_formula == f"{formula}\n{' ' * position}^"


@pytest.mark.parametrize(
    "formula",
    [
        "price.__class__",
        "__import__('os')",
        "open('x')",
        "(lambda: 1)()",
        "[item for item in price]",
        "price[0]",
        "f'{price}'",
        "'a' * 10 ** 10",
        "1 << 99",
        "log",
        "...",
        "log(*price)",
        "9" * 400,
        "-" * 1500 + "1",
        "(" * 900 + "1" + ")" * 900,
        "+".join(["beds"] * 300),
        "1+" * 2000 + "1",
    ],
    ids=lambda formula: formula[:20],
)
def test_unsupported_syntax_and_oversized_formulas_are_rejected(formula):
    with pytest.raises(InputError):
        Formula(formula, FRAME, strict=True).evaluate_column()


FORMULA_STRATEGY = st.recursive(
    st.sampled_from(
        ["price", "pool", "größe", "built", "0", "1e308", "'a'", "'2020-01-01'", "True"]
    ),
    lambda operand: st.one_of(
        st.builds(
            "({} {} {})".format,
            operand,
            st.sampled_from(["+", "-", "/", "**", "<", "==", "and", "in"]),
            operand,
        ),
        st.builds(
            "{}({})".format,
            st.sampled_from(["log", "year", "length", "category", "missing", "round", "-", "not "]),
            operand,
        ),
        st.builds("({} if {} else {})".format, operand, operand, operand),
    ),
    max_leaves=5,
)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(FORMULA_STRATEGY)
def test_random_formula_is_row_independent_or_raises_input_error(formula):
    try:
        column = pd.Series(Formula(formula, FRAME, strict=True).evaluate_column())
    except InputError:
        return
    # A row to predict must get the same value as an identical row of the table.
    single_row = pd.Series(Formula(formula, FRAME.iloc[1:2]).evaluate_column())
    assert single_row.dropna().tolist() == column.iloc[1:2].dropna().tolist()


def test_build_condition_escapes_names_and_values():
    name, value = "a `b` or", '" or 1 or "'
    frame = pd.DataFrame({name: [value, "x", "y"], "n": [1, 2, 3]})
    condition = build_condition(name, "is", [value])
    assert Formula(condition, frame).evaluate_filter().tolist() == [1, 0, 0]
    combined_condition = combine_conditions(
        "n == 1 or n == 3", build_condition(name, "is not", [value, "x"])
    )
    assert Formula(combined_condition, frame).evaluate_filter().tolist() == [0, 0, 1]
