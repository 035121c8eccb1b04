"""String literals in a filter: misspelt categories, and categories that differ only in case."""

import numpy as np
import pandas as pd
import pytest

from knn_core import Analysis, AnalysisWarning, InputError
from knn_core.dataset.formulas.formula import Formula

HOMES = pd.DataFrame(
    {
        "kind": ["flat", "house", "cottage"] * 40,
        "area": np.random.default_rng(0).normal(size=120),
        "price": np.random.default_rng(1).normal(size=120),
    }
)


@pytest.mark.parametrize(
    "where",
    [
        'kind != "huose"',
        '"huose" != kind',
        'kind in ["flat", "huose"]',
        'kind not in ["huose"]',
        'kind == "huose" or area > 0',
        'not contains(kind, "huose")',
    ],
)
def test_misspelt_category_warns_if_filter_keeps_enough_rows(where):
    with pytest.warns(AnalysisWarning, match="No row has 'huose'. Did you mean 'house'"):
        Analysis(HOMES, target="price").change(where=where)


def test_misspelt_category_is_corrected_in_error():
    with pytest.raises(InputError, match="Did you mean 'house'"):
        Analysis(HOMES, target="price", where='kind == "huose"')


@pytest.mark.parametrize("where", ['kind != "House"', 'kind > "fl"', 'contains(kind, "hous")'])
def test_matching_literal_is_not_reported(where):
    diagnostics = Analysis(HOMES, target="price", where=where).table.transform_diagnostics
    assert [diagnostic.code for diagnostic in diagnostics] == ["filtered"]


def test_case_matters_only_where_it_distinguishes_categories():
    frame = pd.DataFrame({"gene": pd.Categorical(["AA", "Aa", "aa", "BB"])})
    formula = 'gene in ["Aa", "bb"]'
    assert Formula(formula, frame).evaluate_filter().tolist() == [0, 1, 0, 1]
    assert Formula(formula, frame[:1]).evaluate_filter().tolist() == [0]
