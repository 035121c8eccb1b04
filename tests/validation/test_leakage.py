"""No information passes from the scored rows to the training rows, and file order has no effect."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from knn_core import Analysis, InputError, Validation
from knn_core.render.messages.diagnostics import format_message
from knn_core.runtime.cache import result_cache
from knn_core.runtime.diagnostics import create_diagnostic
from knn_core.samples import SAMPLES, get_sample_path
from knn_core.validation.splitters.base import TEST
from tests.samples import load_sample, override_fold_ids


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def hourly_sales(rng):
    timestamps = pd.date_range("2024-01-01", periods=60 * 8, freq="3h")
    frame = pd.DataFrame(
        {"timestamp": timestamps, "shop": rng.integers(0, 30, 480), "sales": rng.normal(size=480)}
    )
    return frame.sample(frac=1, random_state=0, ignore_index=True)


def get_fold_scores(analysis):
    return analysis.sweep().fold_scores


def get_fold_ids(analysis):
    split = analysis.experiment.split
    return pd.Series(split.fold_ids, split.rows).sort_index()


def shuffle_fold_ids(analysis):
    """Return `analysis` with a random split that ignores its groups."""
    fold_ids = np.random.default_rng(0).permutation(get_fold_ids(analysis).to_numpy())
    return override_fold_ids(analysis, fold_ids)


@pytest.mark.parametrize("id_type", [None, "unique numbers", "unique text", "duplicated"])
@pytest.mark.parametrize("is_discrete", [False, True])
def test_duplicate_rows_with_random_labels_score_at_chance(
    create_csv_analysis, rng, id_type, is_discrete
):
    values = rng.integers(1, 6, (600, 6)) if is_discrete else rng.normal(size=(600, 6))
    frame = pd.DataFrame(values, columns=list("abcdef"))
    frame = pd.concat([frame.assign(label=rng.integers(0, 2, 600))] * 2)
    if id_type:
        frame["n"] = {
            "unique numbers": range(1200),
            "unique text": [f"C{index}" for index in range(1200)],
            "duplicated": frame.index,
        }[id_type]
    analysis = create_csv_analysis(frame, "label", k=1)
    assert analysis.score() == pytest.approx(0.5, abs=0.06)
    assert shuffle_fold_ids(analysis).score() > 0.75


def test_white_wine_duplicates_do_not_inflate_the_score(shared_data_directory):
    analysis = Analysis(shared_data_directory / "winequality-white.csv", k=20, weights="distance")
    assert analysis.experiment.split.diagnostics[0] == create_diagnostic("duplicates", count=937)
    assert analysis.score() == pytest.approx(0.54, abs=0.025)
    assert shuffle_fold_ids(analysis).score() == pytest.approx(0.66, abs=0.025)


def test_rows_repeated_by_chance_are_not_grouped(create_csv_analysis):
    analysis = create_csv_analysis(
        load_sample("titanic").table.frame[["Pclass", "Sex", "Survived"]]
    )
    assert analysis.experiment.split.diagnostics == ()
    assert analysis.score() == pytest.approx(0.79, abs=0.025)


@pytest.mark.parametrize("index_column", ["n", "Unnamed: 0", ""])
def test_row_number_does_not_leak_sorted_labels(create_csv_analysis, rng, index_column):
    frame = pd.DataFrame(
        {
            index_column: range(1000),
            "x": rng.normal(size=1000),
            "label": np.sort(rng.integers(0, 2, 1000)),
        }
    )
    assert get_fold_scores(create_csv_analysis(frame, "label")).mean(axis=1).max() < 0.58


@pytest.mark.parametrize("sample_name", SAMPLES)
def test_scores_are_independent_of_row_and_column_order(create_csv_analysis, sample_name):
    frame = pd.read_csv(get_sample_path(sample_name), dtype=str)
    target = SAMPLES[sample_name].target
    expected = get_fold_scores(create_csv_analysis(frame, target))
    result_cache.clear()
    reordered_frame = frame.sort_values(target).iloc[:, ::-1]
    np.testing.assert_array_equal(
        get_fold_scores(create_csv_analysis(reordered_frame, target)), expected
    )


def test_cross_validation_scores_are_independent_of_test_rows():
    analysis = load_sample("sacramento")
    frame = analysis.table.frame.copy()
    frame.loc[analysis.test_rows, ["sqft", "price", "latitude"]] = 10**7
    frame.loc[analysis.test_rows, "city"] = np.nan
    modified = Analysis(replace(analysis.table, frame=frame), target="price")
    assert modified.evaluate().score != analysis.evaluate().score
    np.testing.assert_array_equal(get_fold_scores(modified), get_fold_scores(analysis))


def test_changing_types_and_dropping_incomplete_rows_preserve_fold_ids():
    analysis = load_sample("penguins")
    expected = get_fold_ids(analysis)
    assert get_fold_ids(analysis.change(kinds={"year": "category"}, gaps=["181"])).equals(expected)
    complete_row_fold_ids = get_fold_ids(analysis.change(drop_gaps=True))
    assert len(complete_row_fold_ids) == 333
    assert complete_row_fold_ids.equals(expected[complete_row_fold_ids.index])


def test_split_is_stratified_and_follows_validation_parameters():
    analysis = load_sample("titanic", validation=Validation(test_share=0.3, folds=4, seed=7))
    labels_by_fold = analysis.table.frame["Survived"].groupby(get_fold_ids(analysis))
    assert labels_by_fold.size().to_numpy() == pytest.approx([267, 156, 156, 156, 156], abs=12)
    assert labels_by_fold.mean().to_numpy() == pytest.approx(0.384, abs=0.04)
    assert not get_fold_ids(analysis).equals(get_fold_ids(analysis.change(seed=0)))


def test_each_day_and_each_group_has_one_fold_id(create_csv_analysis, hourly_sales):
    default_fold_ids = get_fold_ids(create_csv_analysis(hourly_sales, "sales"))
    assert default_fold_ids.groupby(hourly_sales["timestamp"].dt.date).nunique().max() == 1
    grouped_fold_ids = get_fold_ids(create_csv_analysis(hourly_sales, "sales", group="shop"))
    assert grouped_fold_ids.groupby(hourly_sales["shop"]).nunique().max() == 1


@pytest.mark.parametrize("time_column", ["timestamp", None])
def test_time_series_split_trains_only_on_earlier_rows(
    create_csv_analysis, hourly_sales, time_column
):
    analysis = create_csv_analysis(hourly_sales, "sales", forward=True, time=time_column)
    timestamps = (hourly_sales[time_column] if time_column else hourly_sales.index).to_numpy()
    train_timestamps = timestamps[analysis.train_rows]
    assert train_timestamps.max() < timestamps[analysis.test_rows].min()
    assert (get_fold_ids(analysis) == TEST).mean() == pytest.approx(0.2, abs=0.02)
    for train, validation in analysis.experiment.folds:
        assert train_timestamps[train].max() < train_timestamps[validation].min()


def test_rare_classes_and_sparse_columns_give_finite_scores(create_csv_analysis, rng):
    labels = ["a"] * 30 + ["b"] * 27 + ["rare"] * 2 + ["singleton"]
    frame = pd.DataFrame({"x": rng.normal(size=60), "label": labels})
    frame["mostly missing"] = [1.5, 2.5] + [None] * 58
    frame["nearly constant"] = ["rare"] + ["common"] * 59
    assert np.isfinite(get_fold_scores(create_csv_analysis(frame, "label"))).all()


def test_misleading_metric_produces_a_warning(create_csv_analysis, rng):
    frame = pd.DataFrame({"x": rng.normal(size=500), "fraud": rng.random(500) < 0.05})
    diagnostic, _ = create_csv_analysis(frame, "fraud", metric="accuracy").evaluator.check_metric()
    assert "accuracy misleads" in format_message(diagnostic)

    clean_frame = frame.assign(y=rng.normal(size=500))
    assert create_csv_analysis(clean_frame, "y", k=20).evaluator.check_metric() is None

    outlier_frame = frame.assign(y=rng.normal(size=500) + np.where(frame.index < 6, 100, 0))
    _, suggested_metric = create_csv_analysis(outlier_frame, "y", k=20).evaluator.check_metric()
    assert suggested_metric.name == "mae"


@pytest.mark.parametrize(
    ("columns", "parameters", "expected_message"),
    [
        ({"x": range(9), "y": range(9)}, {}, "at least 10 rows"),
        ({"x": range(20), "y": [3] * 20}, {}, "is constant"),
        ({"x": range(20), "y": list("ab") * 10}, {"task": "regression"}, "contains text"),
        (
            {"x": range(40), "y": np.arange(40) / 7},
            {"task": "classification"},
            "40 classes in 40 rows",
        ),
        ({"x": list("ab") * 10, "y": range(20)}, {"group": "x"}, "too few separate groups"),
        ({"x": [1, 2] * 10, "y": range(20)}, {"forward": True, "time": "x"}, "different times"),
        ({"id": range(20), "y": range(20)}, {}, "no features"),
    ],
)
def test_unusable_table_raises_input_error(
    create_csv_analysis, columns, parameters, expected_message
):
    with pytest.raises(InputError, match=expected_message):
        create_csv_analysis(pd.DataFrame(columns), "y", **parameters).score()


def test_relabelled_target_is_reported_as_a_leak(create_csv_analysis):
    frame = load_sample("titanic").table.frame
    frame = frame.assign(boat=frame["Survived"].map({0: "none", 1: "yes"}))
    leaks = create_csv_analysis(frame, "Survived").overview.get_unresolved_leaks()
    assert [leak.column for leak in leaks] == ["boat"]
