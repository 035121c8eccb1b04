"""The splitters on plain arrays, and as a scikit-learn `cv`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsRegressor

from knn_core import InputError
from knn_core.validation.splitters.base import TEST, UNASSIGNED
from knn_core.validation.splitters.shuffled import ShuffledSplitter, compute_strata
from knn_core.validation.splitters.time_series import TimeSeriesSplitter

ROW_COUNT = 300
SPLITTER_TYPES = [ShuffledSplitter, TimeSeriesSplitter]


@pytest.fixture
def dataset():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROW_COUNT, 3))
    return X, X[:, 0] + rng.normal(size=ROW_COUNT), rng.integers(0, 100, ROW_COUNT)


def to_index_lists(folds):
    return [(train.tolist(), validation.tolist()) for train, validation in folds]


@pytest.mark.parametrize("splitter_type", SPLITTER_TYPES)
def test_cross_val_score_matches_a_loop_over_the_folds(dataset, splitter_type):
    X, y, groups = dataset
    model = KNeighborsRegressor()
    expected_scores = [
        model.fit(X[train], y[train]).score(X[validation], y[validation])
        for train, validation in splitter_type(fold_count=4, groups=groups).split(X)
    ]
    splitter = splitter_type(fold_count=4)
    assert cross_val_score(model, X, y, groups=groups, cv=splitter).tolist() == expected_scores
    assert splitter.get_n_splits() == len(expected_scores) == 4


@pytest.mark.parametrize("splitter_type", SPLITTER_TYPES)
def test_grid_search_accepts_a_splitter_and_pandas_inputs(dataset, splitter_type):
    X, y, groups = dataset
    search = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 15]}, cv=splitter_type())
    search.fit(pd.DataFrame(X), pd.Series(y), groups=pd.Series(groups).astype(str))
    assert search.n_splits_ == 5
    assert search.best_params_ == {"n_neighbors": 15}


@pytest.mark.parametrize("seed", range(20))
def test_shuffled_folds_partition_the_rows_and_never_divide_a_group(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(0, rng.integers(20, 200), ROW_COUNT)
    splitter = ShuffledSplitter(
        fold_count=int(rng.integers(2, 8)),
        groups=groups,
        strata=rng.integers(-1, 3, ROW_COUNT),
        seed=seed,
    )
    test_rows = splitter.assign_rows(ROW_COUNT).test_indices
    scored_rows = list(test_rows)
    for train, validation in splitter.split(groups):
        assert sorted([*train, *validation, *test_rows]) == list(range(ROW_COUNT))
        assert set(groups[train]).isdisjoint(groups[validation])
        assert set(groups[test_rows]).isdisjoint(groups[[*train, *validation]])
        scored_rows.extend(validation)
    assert sorted(scored_rows) == list(range(ROW_COUNT))


@pytest.mark.parametrize("horizon", [None, 4])
@pytest.mark.parametrize("is_grouped", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_time_series_folds_train_only_on_earlier_rows_of_other_groups(seed, is_grouped, horizon):
    rng = np.random.default_rng(seed)
    timestamps = rng.integers(0, 90, ROW_COUNT).astype(float)
    timestamps[rng.random(ROW_COUNT) < 0.1] = np.nan
    groups = rng.integers(0, 80, ROW_COUNT) if is_grouped else np.arange(ROW_COUNT)
    splitter = TimeSeriesSplitter(
        fold_count=int(rng.integers(2, 6)),
        groups=groups if is_grouped else None,
        timestamps=timestamps,
        horizon=horizon,
    )
    assignment = splitter.assign_rows(ROW_COUNT)
    folds = list(splitter.split(timestamps))
    for train, validation in folds:
        assert set(assignment.test_indices).isdisjoint([*train, *validation])
    windows = np.unique(assignment.windows[assignment.test_indices]) if horizon else [0]
    test_folds = [assignment.get_test_fold(window) for window in windows]

    for train_rows, scored_rows in [*folds, *test_folds]:
        for scored_row in scored_rows:
            assert not np.isnan(timestamps[scored_row])
            for train_row in train_rows:
                assert not timestamps[train_row] >= timestamps[scored_row]  # NaN may train.
                assert groups[train_row] != groups[scored_row]


def test_shuffled_split_is_stratified():
    strata = np.repeat([0, 1], [250, 50])
    fold_ids = ShuffledSplitter(fold_count=4, strata=strata).assign_rows(ROW_COUNT).fold_ids
    assert pd.crosstab(fold_ids, strata).to_numpy().tolist() == [[50, 10]] * 5


def test_zero_test_fraction_validates_on_every_row():
    folds = ShuffledSplitter(test_fraction=0).split(range(ROW_COUNT))
    validation_rows = np.concatenate([validation for _, validation in folds])
    assert sorted(validation_rows) == list(range(ROW_COUNT))


def test_seed_determines_the_shuffled_split():
    expected = to_index_lists(ShuffledSplitter(seed=1).split(range(50)))
    assert to_index_lists(ShuffledSplitter(seed=1).split(range(50))) == expected
    assert to_index_lists(ShuffledSplitter(seed=2).split(range(50))) != expected


def test_rows_appended_one_at_a_time_preserve_fold_ids_and_the_test_fraction():
    fold_ids = ShuffledSplitter().assign_rows(50).fold_ids
    for row_count in range(51, 101):
        splitter = ShuffledSplitter(previous_fold_ids=np.append(fold_ids, UNASSIGNED))
        new_fold_ids = splitter.assign_rows(row_count).fold_ids
        np.testing.assert_array_equal(new_fold_ids[:-1], fold_ids)
        fold_ids = new_fold_ids
    assert (fold_ids == TEST).sum() == 20


def test_new_row_linking_test_and_training_rows_moves_the_group_to_the_fold():
    splitter = ShuffledSplitter(groups=[7, 7, 7], previous_fold_ids=np.array([TEST, 3, UNASSIGNED]))
    assert splitter.assign_rows(3).fold_ids.tolist() == [3, 3, 3]


def test_each_row_without_a_group_label_is_its_own_group():
    splitter = ShuffledSplitter(test_fraction=0, groups=[None] * 10)
    assert np.bincount(splitter.assign_rows(10).fold_ids).tolist() == [2] * 5


def test_strata_are_classes_or_quantile_bins():
    assert compute_strata(pd.Series(["b", "a", None, "b"])).tolist() == [1, 0, -1, 1]
    skewed_target = pd.Series(np.exp(np.arange(90.0)))
    assert compute_strata(skewed_target).tolist() == np.repeat(range(5), 18).tolist()


def test_time_series_split_defaults_to_row_order():
    splitter = TimeSeriesSplitter(fold_count=2, test_fraction=0.25)
    assert splitter.assign_rows(8).test_indices.tolist() == [6, 7]
    assert to_index_lists(splitter.split(range(8))) == [([0, 1], [2, 3]), ([0, 1, 2, 3], [4, 5])]


def test_horizon_refits_on_all_earlier_rows_before_each_test_window():
    assignment = TimeSeriesSplitter(horizon=8).assign_rows(100)
    for window, (start, stop) in enumerate([(80, 88), (88, 96), (96, 100)]):
        train, test = assignment.get_test_fold(window)
        assert train.tolist() == list(range(start))
        assert test.tolist() == list(range(start, stop))


def test_at_most_100_test_windows_are_scored():
    assignment = TimeSeriesSplitter(horizon=1).assign_rows(1_000)
    assert assignment.test_indices.tolist() == list(range(800, 1_000, 2))


@pytest.mark.parametrize(
    ("splitter_type", "parameters", "expected_message"),
    [
        (ShuffledSplitter, {"fold_count": 1}, "fold_count must be at least 2, not 1"),
        (ShuffledSplitter, {"test_fraction": 0.8}, "test_fraction must be from 0 to 0.5"),
        (ShuffledSplitter, {"strata": [0, 1]}, "strata must have one value for each of 20 rows"),
        (ShuffledSplitter, {"groups": [0, 1] * 10}, "too few rows or groups for fold_count=5"),
        (TimeSeriesSplitter, {"groups": [0, 1]}, "groups must have one value for each of 20 rows"),
        (TimeSeriesSplitter, {"horizon": -1}, "horizon must be a finite number above 0"),
        (TimeSeriesSplitter, {"timestamps": [0, 1] * 10}, "need 7 different times"),
    ],
)
def test_invalid_parameters_raise_input_error(splitter_type, parameters, expected_message):
    with pytest.raises(InputError, match=expected_message):
        list(splitter_type(**parameters).split(range(20)))
