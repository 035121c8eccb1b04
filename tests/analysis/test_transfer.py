"""`Analysis.on`: transferring a recipe, bookmarks and a split to another version of a table."""

import json

import numpy as np
import pandas as pd
import pytest

from knn_core import Analysis, InputError, load_project
from knn_core.cli import main
from knn_core.recipe.bookmarks import Scenario
from knn_core.runtime.errors import AnalysisWarning
from knn_core.samples import get_sample_path
from knn_core.validation.splitters.base import TEST

HOUSES = pd.read_csv(get_sample_path("sacramento"))
TABLE_CHANGES = {
    "unchanged": lambda frame: frame,
    "added column": lambda frame: frame.assign(pool=frame.index % 2),
    "removed column": lambda frame: frame.drop(columns="baths"),
    "letter case": lambda frame: frame.rename(columns=str.upper).assign(
        CITY=frame["city"].str.title()
    ),
    "missing value in integer column": lambda frame: frame.assign(
        beds=frame["beds"].mask(frame.index == 900)
    ),
    "changed feature": lambda frame: frame.assign(latitude=frame["latitude"].round(4) + 1),
    "changed target": lambda frame: frame.assign(price=frame["price"] + 500),
}


def to_csv_bytes(frame, **options):
    return frame.to_csv(index=False, **options).encode()


def get_fold_ids(analysis):
    return analysis.experiment.split.get_fold_ids_by_row()


def create_dated_csv(*date_prefixes):
    """Return a CSV in which each of `date_prefixes`, such as "25/12", occurs in 20 years."""
    dates = [f"{prefix}/{year}" for year in range(2000, 2020) for prefix in date_prefixes]
    return to_csv_bytes(pd.DataFrame({"day": dates, "y": np.arange(len(dates)) ** 2 % 31}))


@pytest.mark.parametrize("change_name", TABLE_CHANGES)
def test_existing_rows_keep_their_fold(change_name):
    original_analysis = Analysis(to_csv_bytes(HOUSES[:800]), target="price", k=9)
    shuffled_frame = (
        TABLE_CHANGES[change_name](HOUSES).drop(range(20)).sample(frac=1, random_state=0)
    )
    transferred_analysis = original_analysis.on(to_csv_bytes(shuffled_frame))
    assert transferred_analysis.recipe == original_analysis.recipe

    fold_ids = pd.Series(get_fold_ids(transferred_analysis), shuffled_frame.index).sort_index()
    # Removing a column creates duplicate rows, whose fold ids can be swapped.
    min_match_fraction = 0.99 if change_name == "removed column" else 1
    assert (fold_ids.loc[:799] == get_fold_ids(original_analysis)[20:]).mean() >= min_match_fraction
    assert (fold_ids.loc[800:] == TEST).mean() == pytest.approx(0.2, abs=0.03)

    reopened_analysis = load_project(transferred_analysis.to_bytes())
    np.testing.assert_array_equal(
        get_fold_ids(reopened_analysis), get_fold_ids(transferred_analysis)
    )


def test_rows_appended_one_at_a_time_also_enter_test_set():
    analysis = original_analysis = Analysis(HOUSES[:200], target="price")
    for row_count in range(201, 221):
        analysis = analysis.on(HOUSES[:row_count])
    np.testing.assert_array_equal(get_fold_ids(analysis)[:200], get_fold_ids(original_analysis))
    assert (get_fold_ids(analysis)[200:] == TEST).sum() == 4


def test_rows_are_matched_by_identifier_when_several_columns_change():
    passengers = pd.read_csv(get_sample_path("titanic"))
    original_analysis = Analysis(passengers, target="Survived")
    changed_frame = passengers.assign(Age=passengers["Age"] + 1, Fare=passengers["Fare"] + 0.01)
    np.testing.assert_array_equal(
        get_fold_ids(original_analysis.on(changed_frame)), get_fold_ids(original_analysis)
    )


def test_new_row_gets_fold_of_its_group():
    original_analysis = Analysis(HOUSES, target="price", group="zip")
    new_row = HOUSES.iloc[original_analysis.test_rows[:1]].assign(sqft=1234)
    transferred_analysis = original_analysis.on(pd.concat([HOUSES, new_row]))
    assert get_fold_ids(transferred_analysis).tolist() == [*get_fold_ids(original_analysis), TEST]


def test_row_linking_test_group_to_training_group_moves_both_to_training():
    houses = HOUSES.assign(owner_id=[f"owner {index // 2}" for index in HOUSES.index])
    original_analysis = Analysis(houses, target="price", group="owner_id")
    test_row, train_row = original_analysis.test_rows[0], original_analysis.train_rows[0]
    linking_row = houses.loc[[test_row]].assign(owner_id=houses["owner_id"][train_row])
    fold_ids = get_fold_ids(original_analysis.on(pd.concat([houses, linking_row])))
    expected_fold_id = get_fold_ids(original_analysis)[train_row]
    assert fold_ids[test_row] == fold_ids[-1] == fold_ids[train_row] == expected_fold_id


def test_saved_split_applies_only_to_its_seed_and_keeps_test_rows_for_any_fold_count():
    transferred_analysis = Analysis(HOUSES[:800], target="price").on(HOUSES)
    reseeded_analysis = transferred_analysis.change(seed=1)
    expected_analysis = Analysis(HOUSES, target="price", seed=1)
    np.testing.assert_array_equal(get_fold_ids(reseeded_analysis), get_fold_ids(expected_analysis))
    np.testing.assert_array_equal(
        get_fold_ids(reseeded_analysis.change(seed=0)), get_fold_ids(transferred_analysis)
    )
    assert set(transferred_analysis.change(folds=3).test_rows) == set(
        transferred_analysis.test_rows
    )


def test_parameters_of_absent_column_are_reported_and_apply_to_later_file():
    original_analysis = Analysis(
        to_csv_bytes(HOUSES), target="price", features=["sqft", "beds"], kinds={"beds": "category"}
    )
    with pytest.warns(AnalysisWarning, match="The table has no 'beds'"):
        analysis_without_beds = original_analysis.on(to_csv_bytes(HOUSES.drop(columns="beds")))
    assert analysis_without_beds.setting.features == ("sqft",)
    assert (
        analysis_without_beds.on(to_csv_bytes(HOUSES)).table.schema["beds"].column_type
        == "category"
    )
    with pytest.raises(InputError, match="no column 'price'"):
        original_analysis.on(HOUSES.drop(columns="price"))


def test_layout_is_detected_when_inherited_options_do_not_match_file():
    data = b"Export\n\n" + to_csv_bytes(HOUSES, sep=";")
    original_analysis = Analysis(data, target="price", header_row=3, separator=";")
    transferred_analysis = original_analysis.on(to_csv_bytes(HOUSES))
    assert transferred_analysis.recipe == original_analysis.recipe
    assert transferred_analysis.score() == original_analysis.score()
    assert transferred_analysis.resolved.diagnostics[0].code == "layout detected"


def test_scenario_gets_new_row_index_or_values_of_deleted_row():
    scenarios = [Scenario(0, {"beds": 6.0}), Scenario(5)]
    original_analysis = Analysis(HOUSES, target="price").mark(scenarios=scenarios)
    deleted_row_scenario, moved_row_scenario = original_analysis.on(HOUSES[1:]).bookmarks.scenarios
    assert moved_row_scenario == Scenario(4)
    assert deleted_row_scenario.row is None
    assert deleted_row_scenario.edits["beds"] == 6
    assert deleted_row_scenario.edits["sqft"] == 836


def test_like_option_transfers_recipe_and_split_of_project(tmp_path, capsys):
    original_path, output_path = tmp_path / "original.knnlab", tmp_path / "output.knnlab"
    original_analysis = Analysis(
        HOUSES[:800], target="price", features=["sqft", "type"], metric="mae", ks=[3, 8]
    )
    original_analysis.save(original_path)
    options = ["--like", str(original_path), "--json", "--folds", "4", "--save", str(output_path)]
    assert main(["sweep", str(get_sample_path("sacramento")), *options]) == 0

    summary = json.loads(capsys.readouterr().out)
    assert summary["metric"] == "mae"
    assert summary["features"] == ["sqft", "type"]
    assert summary["best"]["k"] in (3, 8)
    assert summary["like_cv_score"] == original_analysis.on(HOUSES, folds=4).score()
    transferred_analysis = load_project(output_path)
    assert transferred_analysis.validation.folds == 4
    assert set(transferred_analysis.test_rows) >= set(original_analysis.test_rows)


def test_inferred_target_is_transferred():
    values = np.random.default_rng(0).normal(size=(50, 3))
    frame = pd.DataFrame(values, columns=["temperature", "humidity", "kwh"])
    original_analysis = Analysis(frame)
    transferred_analysis = original_analysis.on(frame.assign(wind=frame["temperature"] ** 2))
    assert transferred_analysis.target == original_analysis.target == "kwh"
    with pytest.raises(InputError, match="no column 'kwh'"):
        original_analysis.on(frame.drop(columns="kwh"))


def test_project_with_only_used_columns_keeps_test_rows():
    original_analysis = Analysis(HOUSES, target="price", features=["sqft", "beds"])
    reduced_analysis = load_project(original_analysis.to_bytes(only_used_columns=True))
    for derived_analysis in (
        reduced_analysis.change(folds=3),
        reduced_analysis.on(HOUSES[["sqft", "beds", "price"]]),
    ):
        assert len(derived_analysis.test_rows) == len(original_analysis.test_rows)
    assert set(reduced_analysis.change(folds=3).test_rows) == set(original_analysis.test_rows)


def test_ambiguous_dates_use_date_order_of_previous_file():
    day_first_analysis = Analysis(create_dated_csv("25/12", "01/02"))
    transferred_analysis = day_first_analysis.on(create_dated_csv("01/02", "03/02"))
    assert transferred_analysis.table.frame["day"][0].month == 2


def test_unambiguous_dates_override_inherited_date_order():
    day_first_analysis = Analysis(create_dated_csv("01/02"), day_first=True)
    diagnostics = day_first_analysis.on(create_dated_csv("01/02", "12/25")).resolved.diagnostics
    assert [diagnostic.code for diagnostic in diagnostics] == ["other date order"]
