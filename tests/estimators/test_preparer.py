"""`Preparer` under the fixed scalings."""

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from knn_core import Preparer
from knn_core.limits import MAX_LEVELS
from tests.samples import load_sample


def compute_distances(preparer, values):
    """Return the Euclidean distances from the first of `values` to the others, in column "x"."""
    coordinates = preparer.transform(pd.DataFrame({"x": values}))
    return np.linalg.norm(coordinates[1:] - coordinates[0], axis=1)


@pytest.mark.parametrize(
    ("scaling", "scaler"),
    [("z-score", StandardScaler()), ("min-max", MinMaxScaler()), ("none", "passthrough")],
)
def test_numeric_columns_equal_sklearn_imputer_and_scaler(scaling, scaler):
    frame = load_sample("penguins").table.frame.select_dtypes("number").dropna(thresh=2)
    frame = frame.mask(np.eye(*frame.shape, dtype=bool))  # No row becomes mostly missing.
    actual = Preparer(scaling).fit(frame[:200]).transform(frame)
    reference = make_pipeline(SimpleImputer(strategy="median"), scaler).fit(frame[:200])
    np.testing.assert_allclose(actual, reference.transform(frame), atol=1e-9)


@pytest.mark.parametrize("values", [["a"] * 9999 + ["b"], ["a", "c"] * 5000 + ["b"]])
def test_distance_to_rare_and_unseen_levels_is_bounded(values):
    preparer = Preparer().fit(pd.DataFrame({"x": values}))
    assert compute_distances(preparer, ["a", "b", "unseen", None]).max() < 5


def test_missing_category_is_separate_level():
    preparer = Preparer().fit(pd.DataFrame({"x": ["good", "good", "poor", None]}))
    distances = compute_distances(preparer, [None, "good", "poor", None])
    assert distances == pytest.approx([2**0.5, 2**0.5, 0])


def test_one_hot_width_is_limited_to_max_levels():
    frame = pd.DataFrame({"x": [f"shop {index % 5000}" for index in range(20_000)]})
    assert Preparer().fit_transform(frame).shape == (20_000, MAX_LEVELS)


def test_date_is_cyclical_unless_declared_as_timeline():
    frame = pd.DataFrame({"x": pd.date_range("2020-01-01", periods=1500)})
    # A Monday, the Monday 52 weeks later, and the Thursday 3 days later.
    dates = pd.to_datetime(["2021-12-27", "2022-12-26", "2021-12-30"])
    year_distance, weekday_distance = compute_distances(Preparer().fit(frame), dates)
    assert year_distance < 0.1 < 1 < weekday_distance
    year_distance, weekday_distance = compute_distances(Preparer(timelines=["x"]).fit(frame), dates)
    assert year_distance > 100 * weekday_distance
