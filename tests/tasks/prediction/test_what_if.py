"""What-if scenarios and the explanation of one prediction."""

import numpy as np
import pandas as pd
import pytest

from knn_core import Analysis, InputError
from knn_core.recipe.bookmarks import Scenario
from knn_core.render.messages.diagnostics import format_message
from knn_core.render.tables import format_neighbor_table, format_scenarios
from knn_core.tasks.prediction.what_if import group_neighbors
from tests.samples import load_sample


def list_other_features(analysis, known_feature):
    return tuple(name for name in analysis.setting.features if name != known_feature)


def predict_from_one_feature(analysis, name, value):
    scenario = Scenario(edits={name: value}, unknown=list_other_features(analysis, name))
    return analysis.predictor.evaluate_scenario(scenario).output[0]


def get_scenario_messages(analysis, scenario):
    return list(map(format_message, analysis.predictor.evaluate_scenario(scenario).diagnostics))


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"weights": "distance", "p": np.inf},
        {"scaling": "learned", "weights": "smooth", "k": 30},
    ],
)
@pytest.mark.parametrize(
    ("sample_name", "features"),
    [
        ("sacramento", None),
        ("sacramento", ["beds", "type"]),
        ("titanic", None),
        ("titanic", ["Sex", "Pclass"]),
        ("penguins", None),
    ],
)
def test_listed_neighbors_reproduce_the_prediction(sample_name, features, parameters):
    analysis = load_sample(sample_name, features=features, **parameters)
    y = analysis.experiment.target.values

    def compute_vote(targets, weights):
        if analysis.classes:
            return np.bincount(targets, weights, len(analysis.classes))
        return weights @ targets

    for scenario in (Scenario(), Scenario(3), Scenario(40, unknown=analysis.setting.features[:1])):
        result = analysis.predictor.evaluate_scenario(scenario)
        neighbors, groups = result.neighbors, group_neighbors(result)
        neighbor_vote = compute_vote(y[neighbors.rows], neighbors.weights)
        group_vote = compute_vote(groups["target"], groups["share"])
        np.testing.assert_allclose(neighbor_vote, result.output, atol=1e-8)
        np.testing.assert_allclose(group_vote, result.output, atol=1e-8)
        assert len(format_neighbor_table(result)) == len(groups) < 60
        assert groups["rows"].sum() == len(neighbors.rows)


def test_scenario_of_a_test_row_matches_the_evaluation():
    analysis = load_sample("penguins", k=40, weights="distance")
    evaluation = analysis.evaluate()
    outputs = [
        analysis.predictor.evaluate_scenario(Scenario(row)).output for row in evaluation.rows
    ]
    np.testing.assert_allclose(outputs, evaluation.predictions)


def test_starting_row_and_its_duplicates_are_not_neighbors(create_csv_analysis):
    frame = load_sample("sacramento").table.frame[:300]
    analysis = create_csv_analysis(pd.concat([frame] * 2), "price")
    for row in analysis.train_rows[:20]:
        neighbor_rows = analysis.predictor.evaluate_scenario(Scenario(row)).neighbors.rows
        assert row % 300 not in neighbor_rows % 300


def test_unknown_fields_are_excluded_from_the_distance():
    analysis = load_sample("sacramento")
    mean_prices = analysis.table.frame.take(analysis.train_rows).groupby("beds")["price"].mean()
    for bed_count in (2, 5):
        predicted_price = predict_from_one_feature(analysis, "beds", bed_count)
        assert predicted_price == pytest.approx(mean_prices[bed_count])


def test_scenario_without_a_known_field_raises_input_error():
    analysis = load_sample("sacramento")
    scenario = Scenario(unknown=list_other_features(analysis, "beds")).with_edit("beds", None)
    with pytest.raises(InputError, match="Every field is unknown"):
        analysis.predictor.evaluate_scenario(scenario)


def test_response_curve_of_a_single_discrete_feature_equals_its_bin_means():
    predictor = load_sample("sacramento", features=["beds"]).predictor
    curve = predictor.compute_response(predictor.evaluate_scenario(Scenario()), "beds")
    np.testing.assert_allclose(curve.predictions[:5], curve.target_means[:5])


def test_novel_rows_produce_diagnostics():
    penguins = load_sample("penguins", features=["island", "bill_length_mm", "body_mass_g"])
    assert get_scenario_messages(penguins, Scenario()) == []
    messages = get_scenario_messages(penguins, Scenario(edits={"body_mass_g": 20_000}))
    assert "far from all the data" in messages[0]

    messages = get_scenario_messages(load_sample("titanic"), Scenario(edits={"Sex": "female"}))
    assert "No training row combines Sex = female with Title = Mr." in messages


def test_comparison_table_has_a_column_for_each_scenario():
    scenarios = [Scenario(0), Scenario(1, edits={"Age": 3.0}, unknown=("Fare",))]
    results = load_sample("titanic").predictor.evaluate_scenarios(scenarios)
    table = format_scenarios(results).set_index("")
    assert table.loc[["Prediction", "Age", "Fare"]].to_numpy().tolist() == [
        ["0", "1"],
        ["22", "3"],
        ["7.25", "unknown"],
    ]


def test_airbnb_price_increases_with_bedrooms_if_other_features_are_unknown(shared_data_directory):
    analysis = Analysis(shared_data_directory / "dc_airbnb.csv")
    two_bedroom_price = predict_from_one_feature(analysis, "bedrooms", 2)
    assert predict_from_one_feature(analysis, "bedrooms", 5) > 2 * two_bedroom_price


@pytest.mark.parametrize(
    ("sample_name", "edited_feature"), [("sacramento", "sqft"), ("penguins", "bill_length_mm")]
)
def test_explanation_is_consistent_with_the_prediction(sample_name, edited_feature):
    analysis = load_sample(sample_name, weights="distance")
    frame = analysis.table.frame
    row = frame.iloc[0].drop(analysis.target).to_dict()
    row[edited_feature] *= 1.3
    explanation = analysis.explain(row)
    neighbors = explanation.neighbors
    assert explanation.prediction == analysis.predict(row)[0]
    assert neighbors["value"].tolist() == frame[analysis.target][neighbors.index].tolist()
    assert list(neighbors)[-frame.shape[1] :] == list(frame)
    if analysis.classes:
        assert neighbors.groupby("value")["share"].sum().idxmax() == explanation.prediction
    else:
        assert neighbors["share"] @ neighbors["adjusted"] == pytest.approx(explanation.prediction)
    assert explanation.reasons.abs().is_monotonic_decreasing
    assert set(explanation.reasons.index) == set(analysis.setting.features)
