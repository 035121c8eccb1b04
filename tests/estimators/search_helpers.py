"""Data and assertions for the tests of `KNNGridSearchCV`."""

import numpy as np
import pytest

ROW_COUNT = 150


def generate_data(class_count=0, has_ties=False):
    """Return X and y. With a `class_count`, y holds unsorted labels of imbalanced classes."""
    rng = np.random.default_rng(1)
    shape = (ROW_COUNT, 3)
    X = rng.integers(0, 3, shape).astype(float) if has_ties else rng.normal(size=shape)
    y = X.sum(axis=1) + rng.normal(size=ROW_COUNT)
    if not class_count:
        return X, y
    ranks = np.argsort(np.argsort(y))
    return X, np.array(list("cabd"))[ranks**2 * class_count // ROW_COUNT**2]


def assert_equal_results(search, reference):
    """Assert that two fitted searches have equal results, except for their timings."""
    assert list(search.cv_results_) == list(reference.cv_results_)
    for name, expected in reference.cv_results_.items():
        actual = search.cv_results_[name]
        if name == "params":
            assert repr(actual) == repr(expected)
        elif name.startswith("param_"):
            assert repr(actual.tolist()) == repr(expected.tolist())
            assert actual.dtype == expected.dtype
        elif name.startswith("rank_"):  # Only scores within rounding error may swap ranks.
            means = np.nan_to_num(reference.cv_results_[name.replace("rank", "mean", 1)], nan=-1e9)
            assert (actual > (means[None] > means[:, None] + 1e-12).sum(axis=1)).all()
            assert (actual <= (means[None] >= means[:, None] - 1e-12).sum(axis=1)).all()
        elif not name.endswith("_time"):
            np.testing.assert_allclose(actual, expected, atol=1e-10, err_msg=name)
    assert search.best_index_ == reference.best_index_
    assert repr(search.best_params_) == repr(reference.best_params_)
    assert search.best_score_ == pytest.approx(reference.best_score_)
    assert search.n_splits_ == reference.n_splits_
    assert search.multimetric_ == reference.multimetric_
