"""Added columns and row filters, from the split to predictions, projects and exports."""

import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from knn_core import Analysis, InputError, load_project
from knn_core.config import edits
from knn_core.recipe.bookmarks import Scenario
from knn_core.render.messages.diagnostics import format_message
from knn_core.render.messages.summaries import summarize_evaluation, summarize_sweep
from knn_core.render.report import render_report
from knn_core.render.script import render_script
from knn_core.runtime.errors import AnalysisWarning

ROW_COUNT = 400
FILTER_FORMULA = 'kind == "flat" and price < 900'
FEATURES = ["space", "area"]


@pytest.fixture
def homes():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "area": rng.uniform(20, 200, ROW_COUNT),
            "rooms": rng.uniform(1, 8, ROW_COUNT),
            "kind": rng.choice(["flat", "house"], ROW_COUNT),
            "secret": rng.normal(size=ROW_COUNT),
        }
    )
    return frame.assign(price=(frame["area"] * 4 + rng.normal(200, 80, ROW_COUNT)).round())


@pytest.fixture
def csv_path(homes, tmp_path):
    path = tmp_path / "homes.csv"
    homes.assign(price=homes["price"].map("${:,.0f}".format)).to_csv(path, index=False)
    return path


@pytest.fixture
def analysis(csv_path):
    """Return an analysis with a filter and the added feature `space`."""
    added_columns = {"space": "area / rooms"}
    return Analysis(
        csv_path, target="price", where=FILTER_FORMULA, add=added_columns, features=FEATURES
    )


def add_space_column(frame):
    return frame.assign(space=frame["area"] / frame["rooms"])


def run_python(arguments, working_directory):
    """Return the subprocess's standard output."""
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, cwd=working_directory, text=True)


def test_predictions_match_sklearn_on_frame_transformed_by_pandas(homes, analysis):
    filtered_frame = add_space_column(homes).query(FILTER_FORMULA)
    assert sorted([*analysis.train_rows, *analysis.test_rows]) == filtered_frame.index.tolist()
    pipeline = make_pipeline(StandardScaler(), KNeighborsRegressor(5))
    pipeline.fit(filtered_frame[FEATURES], filtered_frame["price"])
    new_rows = (homes[["area", "rooms"]] + 0.5).head(30)
    expected = pipeline.predict(add_space_column(new_rows)[FEATURES])
    np.testing.assert_allclose(analysis.predict(new_rows), expected)
    message = format_message(analysis.overview.get_row_diagnostics()[0])
    assert f"Kept {len(filtered_frame)} of 400 rows" in message


def test_transforms_move_no_row_between_test_and_training_sets(csv_path, analysis):
    untransformed_analysis = Analysis(csv_path, target="price")
    assert set(analysis.test_rows) < set(untransformed_analysis.test_rows)
    assert set(analysis.train_rows) < set(untransformed_analysis.train_rows)
    log_target_analysis = untransformed_analysis.change(add={"log": "log(price)"}, target="log")
    assert log_target_analysis.test_rows.tolist() == untransformed_analysis.test_rows.tolist()


def test_features_classes_and_test_set_are_based_on_filtered_rows(homes):
    assert "kind" not in Analysis(homes, target="price", where=FILTER_FORMULA).setting.features
    homes["size"] = pd.cut(homes["area"], 3, labels=["s", "m", "l"]).astype(str)
    assert Analysis(homes, target="size", where="size != 'm'").classes == ("l", "s")
    assert len(Analysis(homes, target="price", where="area < 28").test_rows) > 0


def test_time_series_split_is_based_on_filtered_rows(homes):
    homes["day"] = pd.date_range("2020-01-01", periods=ROW_COUNT)
    first_half_analysis = Analysis(homes, target="price", time="day", where='day < "2020-07-19"')
    train_rows, test_rows = first_half_analysis.train_rows, first_half_analysis.test_rows
    assert train_rows.max() < test_rows.min() < test_rows.max() == 199


def test_columns_related_to_target_by_formula_are_never_features(homes):
    added_columns = {"rate": "price / area", "expensive": "rate > 6", "space": "area / rooms"}
    analysis = Analysis(homes, target="price", add=added_columns)
    assert set(analysis.setting.features) == {"area", "rooms", "kind", "secret", "space"}
    assert set(analysis.change(target="expensive").setting.features) == {"rooms", "kind", "secret"}
    with pytest.raises(InputError, match="relates 'expensive' to the target"):
        analysis.change(features=["expensive", "rooms"])
    with pytest.warns(AnalysisWarning, match="ties 'area'"):
        rate_target_analysis = analysis.change(features=["area", "rooms"]).change(target="rate")
    assert rate_target_analysis.setting.features == ("rooms",)
    assert "space" not in analysis.change(known_before={"rooms": False}).setting.features


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"where": "kind == 'flats'"}, "keeps 0 rows of 400.*Did you mean 'flat'"),
        ({"where": "area"}, "true or false"),
        ({"add": {"Area": "rooms"}}, "already"),
        ({"add": {"x": "x + 1"}}, "no column 'x'"),
        ({"add": {" ": "area"}}, "name"),
    ],
)
def test_invalid_transform_raises_input_error(analysis, parameters, message):
    with pytest.raises(InputError, match=message):
        analysis.change(**parameters)


def test_formula_with_absent_input_is_skipped_and_applies_to_later_file(homes, analysis):
    with pytest.warns(AnalysisWarning, match="does not fit|has no"):
        analysis_without_rooms = analysis.on(homes.drop(columns="rooms"))
    assert analysis_without_rooms.setting.features == ("area",)
    assert analysis_without_rooms.on(homes).setting.features == ("space", "area")


def test_new_rows_outside_filter_are_flagged_and_still_predicted(analysis):
    data = b"Area,rooms,kind\n50,2,flat\n60,2,house\n70,2,\n"
    predictions, diagnostics = analysis.predict_file(data)
    assert predictions["outside_filter"].tolist() == [False, True, False]
    assert predictions["prediction"].notna().all()
    assert "1 row (row 2)" in " ".join(map(format_message, diagnostics))
    with pytest.raises(InputError, match="lack the feature 'rooms'"):
        analysis.predict({"area": 50})


def test_scenario_recomputes_added_column(homes, analysis):
    predictor = analysis.predictor
    assert list(predictor.get_row_values(Scenario())) == ["area", "rooms"]
    result = predictor.evaluate_scenario(Scenario(edits={"area": 90, "rooms": 4}))
    assert result.frame.iloc[0].to_dict() == {"space": 22.5, "area": 90}

    curve = predictor.compute_response(result, "area")
    edited_scenario = result.scenario.with_edit("area", float(curve.axis.values[3]))
    expected = predictor.evaluate_scenario(edited_scenario).output[0]
    assert curve.predictions[3] == pytest.approx(expected)
    assert list(predictor.evaluate_scenario(Scenario(unknown=("rooms",))).frame) == ["area"]

    house_row = int((homes["kind"] == "house").argmax())
    diagnostics = predictor.evaluate_scenario(Scenario(house_row)).diagnostics
    assert "row outside filter" in [diagnostic.code for diagnostic in diagnostics]


@pytest.mark.parametrize("only_used_columns", [False, True])
def test_project_preserves_transforms(analysis, only_used_columns):
    saved_analysis = analysis.change(add={**analysis.recipe.add, "unused": "secret * 2"})
    expected_summary = summarize_sweep(saved_analysis.sweep())
    data = saved_analysis.to_bytes(only_used_columns)
    reopened_analysis = load_project(data)
    row = {"area": 80, "rooms": 3}
    assert reopened_analysis.score() == saved_analysis.score()
    assert reopened_analysis.predict(row) == saved_analysis.predict(row)
    assert summarize_sweep(reopened_analysis.last_sweep) == expected_summary
    has_filtered_out_rows = len(reopened_analysis.change(where=None).train_rows) > len(
        reopened_analysis.train_rows
    )
    assert has_filtered_out_rows != only_used_columns

    archive = zipfile.ZipFile(io.BytesIO(data))
    has_unused_column = any(b"secret" in archive.read(name) for name in archive.namelist())
    assert has_unused_column != only_used_columns


def test_rendered_scores_include_unit_and_filter(analysis):
    evaluation = analysis.evaluate()
    assert f"is ${evaluation.score:.2f} (95% interval $" in summarize_evaluation(evaluation)
    assert "$" not in summarize_evaluation(analysis.change(metric="r2").evaluate())
    assert "applies only to rows where kind" in render_report(analysis.summarize())


def test_script_and_command_line_apply_transforms(csv_path, analysis):
    script_output = run_python(["-c", render_script(analysis.summarize())], csv_path.parent)
    assert f"Test RMSE: {analysis.evaluate().score:.2f}" in script_output

    arguments = ["-m", "knn_core.cli", "sweep", csv_path, "--target", "price", "--json"]
    arguments += ["--where", FILTER_FORMULA, "--add", "space=area / rooms", "--features", *FEATURES]
    summary = json.loads(run_python(arguments, csv_path.parent))
    sweep = analysis.sweep()
    assert summary["cv_score"] == sweep.scores[sweep.best]
    assert summary["unit"] == "$"


def test_suggested_filter_removes_outliers(homes):
    homes.loc[:2, "area"] = 99_999
    homes.loc[3, "area"] = np.nan
    analysis = Analysis(homes, target="price")
    (outlier_column,) = analysis.overview.find_outlier_columns()
    _, fixes = analysis.overview.suggest_outlier_fixes(outlier_column)
    assert fixes.row_count == 3
    filtered_analysis = analysis.change(**fixes.filter_changes)
    assert filtered_analysis.table.filter_mask.sum() == ROW_COUNT - 3
    assert filtered_analysis.overview.find_outlier_columns() == []
    assert filtered_analysis.overview.check_target_skew() is None


def test_skewed_target_gets_suggested_filter_and_log_transform(homes):
    frame = homes.assign(price=np.exp(homes["secret"] * 1.8)).drop(columns="secret")
    skewed_analysis = Analysis(frame, target="price")
    _, fixes = skewed_analysis.overview.check_target_skew()
    filtered_analysis = skewed_analysis.change(**fixes.filter_changes)
    assert filtered_analysis.table.filter_mask.sum() == ROW_COUNT - fixes.row_count

    log_target_analysis = skewed_analysis.change(**fixes.log_changes)
    assert log_target_analysis.target == "log price"
    assert log_target_analysis.overview.check_target_skew() is None
    assert (
        log_target_analysis.edit(edits.remove_added_column, "log price").recipe
        == skewed_analysis.recipe
    )
