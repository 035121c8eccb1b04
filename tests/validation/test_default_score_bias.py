"""With default parameters, the test score must not be better than the score on new rows."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, root_mean_squared_error

from knn_core import Analysis, Validation, load_project, make_experiment
from knn_core.cli import main
from knn_core.render.messages.diagnostics import format_message
from knn_core.samples import get_sample_path
from tests.benchmarks import honesty
from tests.samples import build_pipeline, get_model_data


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def get_diagnostics_by_code(analysis):
    return {diagnostic.code: diagnostic for diagnostic in analysis.overview.get_diagnostics()}


def get_leak_columns(analysis):
    return sorted(leak.column for leak in analysis.overview.get_unresolved_leaks())


def has_group_in_multiple_folds(analysis, groups):
    fold_ids = pd.Series(analysis.experiment.split.get_fold_ids_by_row())
    return fold_ids.groupby(np.asarray(groups)).nunique().max() > 1


def assert_trains_on_earlier_rows(analysis, timestamps, groups=None):
    timestamps = np.asarray(timestamps)
    rows = analysis.train_rows
    folds = [(rows[train], rows[validation]) for train, validation in analysis.experiment.folds]
    for train_rows, scored_rows in [*folds, *analysis.experiment.test_folds]:
        assert timestamps[train_rows].max() < timestamps[scored_rows].min()
        if groups is not None:
            assert set(groups[train_rows]).isdisjoint(groups[scored_rows])


def generate_labels(rng, row_count):
    return rng.choice(["accepted", "rejected"], row_count)


def generate_dates(rng, row_count):
    return pd.Timestamp("2021-03-01") + pd.to_timedelta(rng.integers(0, 600, row_count), "D")


def generate_measurements(rng):
    frame = pd.DataFrame(rng.normal(20, 4, (650, 4)).round(4), columns=list("abcd"))
    return frame.assign(y=generate_labels(rng, 650))


def generate_repeated_subjects(rng):
    members = pd.DataFrame(
        {
            "member_id": [f"M{index:04}" for index in range(350)],
            "height": rng.integers(150, 200, 350),
            "balance": rng.integers(0, 50_000, 350),
            "y": generate_labels(rng, 350),
        }
    )
    return pd.concat([members] * 4).assign(payment=rng.uniform(5, 80, 1400).round(2))


def generate_duplicated_survey(rng):
    frame = pd.DataFrame(rng.integers(1, 5, (650, 5)), columns=list("abcde"))
    frame["response_id"] = [f"A{index:04}" for index in range(650)]
    return pd.concat([frame.assign(y=generate_labels(rng, 650))] * 2)


def generate_duplicates_from_two_sources(rng):
    frame = generate_measurements(rng)
    return pd.concat([frame.assign(origin="import"), frame.assign(origin="form")])


def generate_rounded_duplicates(rng):
    frame = generate_measurements(rng)
    return pd.concat([frame, frame.round(2)])


def generate_monthly_trend(rng, start_date, day_count):
    """Return daily rows with a linear trend, dated only by `year` and `month` columns."""
    dates = pd.date_range(start_date, periods=day_count)
    elapsed_days = (dates - pd.Timestamp("2015-01-01")).days
    x = rng.normal(size=day_count).round(3)
    y = 50 + 0.15 * elapsed_days + 3 * x + rng.normal(size=day_count)
    return pd.DataFrame({"year": dates.year, "month": dates.month, "x": x, "y": y})


@pytest.mark.slow
@pytest.mark.parametrize("generator", honesty.GENERATORS, ids=lambda generator: generator.__name__)
def test_test_score_matches_score_on_new_rows(generator):
    """A short run of `python -m tests.benchmarks.honesty`, with bounds that allow for its noise."""
    summary = honesty.summarize_trials(generator, 16)
    test_score, new_row_score, standard_error, coverage, intervention_rate = summary
    assert abs(test_score - new_row_score) < 3.5 * standard_error
    assert coverage >= (0.65 if generator is honesty.make_heavy_tailed else 0.8)
    needs_intervention = generator not in (*honesty.IID_GENERATORS, honesty.make_pasted_twice)
    assert intervention_rate == needs_intervention


@pytest.mark.parametrize(
    "generator",
    [
        generate_repeated_subjects,
        generate_duplicated_survey,
        generate_duplicates_from_two_sources,
        generate_rounded_duplicates,
    ],
)
def test_related_rows_with_random_labels_score_at_chance(create_csv_analysis, rng, generator):
    analysis = create_csv_analysis(generator(rng), "y")
    sweep_result = analysis.sweep()
    tuned = analysis.use(sweep_result.setting(sweep_result.best))
    assert max(analysis.change(k=1).score(), tuned.score(), tuned.evaluate().score) < 0.6


def test_duplicate_count_excludes_chance_repeats(create_csv_analysis, rng):
    analysis = create_csv_analysis(generate_duplicated_survey(rng), "y")
    assert get_diagnostics_by_code(analysis)["duplicates"].count == 650


def test_trend_selects_time_series_split_and_omits_later_intervals(create_csv_analysis, rng):
    analysis = create_csv_analysis(generate_monthly_trend(rng, "2015-01-01", 1096), "y")
    assert analysis.validation.forward
    assert analysis.validation.time == "year"

    later_rows = generate_monthly_trend(rng, "2018-01-01", 270)
    predictions, diagnostics = analysis.predict_file(later_rows.to_csv(index=False).encode())
    assert predictions[["lower_90", "upper_90"]].isna().all(axis=None)
    assert (diagnostics[-1].code, diagnostics[-1].count) == ("later rows", 270)
    assert "No interval" in format_message(diagnostics[-1])


def test_column_present_for_one_class_is_a_leak(create_csv_analysis, rng):
    assert get_leak_columns(create_csv_analysis(honesty.make_filled_after(rng, 1000), "y")) == [
        "reason"
    ]


def test_strongly_predictive_category_is_not_a_leak(create_csv_analysis, rng):
    base_prices = {"phone": 300, "tablet": 550, "laptop": 1100}
    products = np.tile(list(base_prices), 12)
    prices = [base_prices[product] + rng.integers(-20, 20) for product in products]
    frame = pd.DataFrame({"product": products, "age": rng.integers(1, 48, 36), "price": prices})
    assert create_csv_analysis(frame, "price").overview.get_leak_diagnostics() == []


def test_placeholder_date_does_not_distort_the_test_set(create_csv_analysis, rng):
    dates = pd.Series(generate_dates(rng, 2000)).mask(rng.random(2000) < 0.6, "1900-01-01")
    x = rng.normal(size=2000).round(3)
    frame = pd.DataFrame({"last_login": dates, "x": x, "y": 3 * x + rng.normal(size=2000)})
    evaluation = create_csv_analysis(frame, "y").evaluate()
    assert len(evaluation.rows) == pytest.approx(400, abs=10)
    assert evaluation.score == pytest.approx(1.2, abs=0.15)


def test_panel_split_trains_on_earlier_rows_of_other_groups(create_csv_analysis, rng):
    accounts = rng.integers(0, 120, 1800)
    frame = pd.DataFrame(
        {
            "date": generate_dates(rng, 1800),
            "account": [f"A{account}" for account in accounts],
            "x": rng.normal(size=1800),
            "y": accounts + rng.normal(size=1800),
        }
    )
    analysis = create_csv_analysis(frame, "y", time="date", group="account")
    assert_trains_on_earlier_rows(analysis, frame["date"], accounts)


def test_test_set_is_the_latest_labelled_rows(create_csv_analysis, rng):
    frame = pd.DataFrame(rng.normal(size=(400, 2)), columns=["x", "y"])
    frame["date"] = pd.date_range("2021-03-01", periods=400)
    frame.loc[300:, "y"] = np.nan
    assert sorted(create_csv_analysis(frame, "y", time="date").test_rows) == list(range(240, 300))


@pytest.mark.parametrize("scaling", ["none", "z-score", "min-max", "learned"])
def test_high_cardinality_category_is_used_with_every_scaling(create_csv_analysis, rng, scaling):
    stores = rng.integers(0, 180, 3600)
    frame = pd.DataFrame(
        {
            "store": [f"v{store}x" for store in stores],
            "x": rng.random(3600).round(3),
            "y": rng.normal(100, 30, 180)[stores] + rng.normal(size=3600),
        }
    )
    assert create_csv_analysis(frame, "y", scaling=scaling).evaluate().score < 3


@pytest.mark.parametrize("column", ["customer", "Patient No", "email", "full_name", "owner_id"])
def test_subject_column_is_the_default_group_column(rng, column):
    subjects = rng.integers(0, 60, 400)
    frame = honesty.make_plain(rng, 400)
    frame[column] = [f"p{subject}x" for subject in subjects]
    frame["page"] = [f"/u/{subject * 7}x" for subject in subjects]
    analysis = Analysis(frame, target="y", leave_out=["city"])
    assert analysis.validation.group == column
    assert analysis.guesses["group"] == column
    assert not has_group_in_multiple_folds(analysis, subjects)
    assert {column, "page"}.isdisjoint(analysis.setting.features)
    assert has_group_in_multiple_folds(analysis.change(known_subjects=True), subjects)
    assert analysis.change(group="city").validation.group == "city"
    assert column in analysis.change(features=[column, "a"]).setting.features


@pytest.mark.parametrize("column", ["store", "city name", "zip code", "colour"])
def test_repeating_non_subject_column_is_a_feature(rng, column):
    frame = honesty.make_plain(rng, 2000)
    frame[column] = [f"v{level}x" for level in rng.integers(0, 200, 2000)]
    analysis = Analysis(frame, target="y")
    assert analysis.validation.group is None
    assert column in analysis.setting.features


@pytest.mark.parametrize("missing_marker", [None, "unknown", "declared"])
def test_row_with_missing_subject_id_joins_its_subject(rng, missing_marker):
    frame = honesty.make_customers(rng, 1000)
    subjects = frame["customer_id"].copy()
    frame["customer_id"] = subjects.mask(rng.random(1000) < 0.3, missing_marker)
    analysis = Analysis(frame, target="y", group="customer_id", gaps=["declared"])
    assert not has_group_in_multiple_folds(analysis, subjects)
    assert len(analysis.test_rows) == pytest.approx(200, abs=25)


def test_near_duplicate_grouping_can_be_disabled(rng):
    frame = honesty.make_rounded(rng, 600)
    pair_ids = np.arange(600) % 300
    assert not has_group_in_multiple_folds(Analysis(frame, target="y"), pair_ids)
    assert has_group_in_multiple_folds(Analysis(frame, target="y", near_copies=False), pair_ids)


def test_make_experiment_infers_the_same_defaults(rng, create_table):
    frame = honesty.make_trend(rng, 800)
    experiment = make_experiment(create_table(frame.assign(copy=frame["y"] * 2)), "y")
    assert experiment.validation.time == "day"
    assert "copy" not in experiment.setting().features
    shuffled = make_experiment(create_table(frame), "y", validation=Validation(forward=False))
    assert not shuffled.validation.forward


@pytest.mark.parametrize(("forward", "expected_time_column"), [(None, "day"), (False, None)])
def test_scores_are_independent_of_date_column_order(rng, forward, expected_time_column):
    frame = honesty.make_trend(rng, 800)
    frame["another"] = frame["day"].sample(frac=1, random_state=0).to_numpy()
    original = Analysis(frame, target="y", forward=forward)
    reordered = Analysis(frame.iloc[:, ::-1], target="y", forward=forward)
    assert original.score() == reordered.score()
    assert original.evaluate().latest_period_score == reordered.evaluate().latest_period_score
    assert original.validation.time == expected_time_column


def test_time_series_split_scores_no_placeholder_or_unlabelled_rows(rng):
    frame = honesty.make_trend(rng, 1000)
    frame.loc[800:, "y"] = np.nan
    is_placeholder = frame.index % 3 == 0
    frame.loc[is_placeholder, "day"] = pd.Timestamp("2199-12-31")
    analysis = Analysis(frame, target="y", time="day")
    assert len(analysis.test_rows) == pytest.approx(160, abs=4)
    # Rows with a placeholder are only trained on, as if they were the earliest.
    timestamps = frame["day"].mask(is_placeholder, pd.Timestamp("1900-01-01"))
    assert_trains_on_earlier_rows(analysis, timestamps)


def test_horizon_score_matches_a_rolling_origin_loop(shared_data_directory):
    analysis = Analysis(
        shared_data_directory / "SeoulBikeData.csv",
        target="Rented Bike Count",
        horizon=7,
        k=10,
        weights="distance",
    )
    dates = analysis.table.frame["Date"]
    assert_trains_on_earlier_rows(analysis, dates)

    y_true = []
    predictions = []
    for origin in pd.date_range(dates[analysis.test_rows].min(), dates.max(), freq="7D"):
        train_rows = np.flatnonzero(dates < origin)
        test_rows = np.flatnonzero((dates >= origin) & (dates < origin + pd.Timedelta(days=7)))
        X_test, y_test = get_model_data(analysis, test_rows)
        pipeline = build_pipeline(analysis).fit(*get_model_data(analysis, train_rows))
        y_true.extend(y_test)
        predictions.extend(pipeline.predict(X_test))
    expected_rmse = root_mean_squared_error(y_true, predictions)

    assert analysis.evaluate().score == pytest.approx(expected_rmse)
    assert expected_rmse < analysis.change(horizon=None).evaluate().score
    assert load_project(analysis.to_bytes()).evaluate().score == pytest.approx(expected_rmse)


def test_interval_is_omitted_outside_the_training_range(rng):
    analysis = Analysis(honesty.make_plain(rng, 500), target="y", features=["a", "b"])
    predictions, diagnostics = analysis.predict_file(b"a,b\n0,0\n9,0\n")
    assert predictions["lower_90"].isna().tolist() == [False, True]
    assert "beyond the training range of 'a'" in format_message(diagnostics[-1])

    later_csv = honesty.make_trend(rng, 50, 2, 3).to_csv(index=False).encode()
    for forward in (None, False):
        analysis = Analysis(honesty.make_trend(rng, 800), target="y", forward=forward)
        predictions, _ = analysis.predict_file(later_csv)
        assert predictions["upper_90"].isna().all()


# The columns to add to the Sacramento sample, and the expected leaks among them.
LEAK_CASES = {
    "multiple": ({"tax": lambda frame: (frame["price"] * 0.011).round()}, ["tax"]),
    "logarithm": ({"size": lambda frame: np.log(frame["price"])}, ["size"]),
    "bins": ({"bin": lambda frame: pd.qcut(frame["price"], 4, list("abcd")).astype(str)}, ["bin"]),
    "product": ({"per_sqft": lambda frame: (frame["price"] / frame["sqft"]).round()}, ["per_sqft"]),
    "ratio": ({"rate": lambda frame: frame["sqft"] / frame["price"]}, ["rate"]),
    "sum": (
        {
            "land": lambda frame: frame["sqft"][::-1].to_numpy() * 90,
            "house": lambda frame: frame["price"] - frame["land"],
        },
        ["house", "land"],
    ),
    "no leak": ({"estimate": lambda frame: frame["price"] * (1 + np.sin(frame.index) / 4)}, []),
}


@pytest.mark.parametrize("case_name", LEAK_CASES)
def test_suspected_leak_is_excluded_until_resolved(case_name):
    added_columns, expected_leaks = LEAK_CASES[case_name]
    frame = pd.read_csv(get_sample_path("sacramento")).assign(**added_columns)
    analysis = Analysis(frame, target="price")
    assert get_leak_columns(analysis) == expected_leaks
    assert set(analysis.table.schema) - set(analysis.setting.features) == {"price", *expected_leaks}
    for is_known in (True, False):
        resolved = analysis.change(known_before=dict.fromkeys(expected_leaks, is_known))
        assert get_leak_columns(resolved) == []
        assert all((column in resolved.setting.features) == is_known for column in expected_leaks)


def test_cli_reports_leaks_and_inferred_defaults(rng, tmp_path, capsys):
    csv_path = tmp_path / "table.csv"
    frame = honesty.make_filled_after(rng, 500).assign(patient=np.arange(500) // 4)
    frame.to_csv(csv_path, index=False)
    arguments = ["sweep", str(csv_path), "--target", "y", "--json", "--k", "5"]

    assert main(arguments) == 0
    captured = capsys.readouterr()
    assert "Is 'reason' known before the target?" in captured.err
    assert "--known COL" in captured.err
    output = json.loads(captured.out)
    assert output["questions"] == ["reason"]
    assert output["guessed"]["group"] == "patient"

    assert main([*arguments, "--known", "reason", "--known-subjects"]) == 0
    output = json.loads(capsys.readouterr().out)
    assert "reason" in output["features"]
    assert output["validation"]["group"] is None


def test_class_imbalance_selects_the_metric_and_threshold(rng):
    frame = honesty.make_rare_class(rng, 3000)
    analysis = Analysis(frame, target="y", k=25)
    assert analysis.metric.name == "roc_auc"
    assert analysis.decision.is_inferred
    assert analysis.change(metric="accuracy").decision.threshold is None
    multiclass_frame = frame.assign(y=frame["y"].mask(frame.index < 60, "maybe"))
    assert Analysis(multiclass_frame, target="y").metric.name == "balanced_accuracy"

    tuned = analysis.change(metric="balanced_accuracy")
    untuned = tuned.change(threshold=0.5)
    for variant in (tuned, untuned, load_project(tuned.to_bytes())):
        X_test, y_test = get_model_data(variant, variant.test_rows)
        y_proba = build_pipeline(variant).fit(*get_model_data(variant)).predict_proba(X_test)[:, 1]
        expected_score = balanced_accuracy_score(y_test, y_proba >= variant.decision.threshold)
        assert variant.evaluate().score == pytest.approx(expected_score)
    assert tuned.evaluate().score > untuned.evaluate().score + 0.1
