"""The selection of neighbours, and the comparables table that lists them."""

from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from knn_core import Analysis, InputError, KNNRegressor, Preparer
from knn_core.config import edits
from knn_core.recipe.bookmarks import Scenario
from knn_core.render.comparables import render_comparables
from knn_core.render.messages.diagnostics import format_message
from knn_core.search.engine import tie_aggregation
from tests.samples import load_sample
from tests.tasks.prediction.homes import QUERY_ROW, generate_homes


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("level_count", [8, 300])
def test_match_constraint_is_relaxed_only_if_fewer_than_k_rows_match(level_count):
    frame = generate_homes(3_000).assign(zone=[f"z{row % level_count}" for row in range(3_000)])
    frame.loc[:2, "zone"] = "rare"
    analysis = Analysis(frame, target="y", features=["area", "age"], match="zone")
    assert set(analysis.explain(QUERY_ROW).neighbors["zone"]) == {"z3"}
    neighbor_zones = analysis.explain(QUERY_ROW | {"zone": "rare"}).neighbors["zone"]
    assert neighbor_zones.tolist().count("rare") == 3

    diagnostics = analysis.predictor.evaluate_scenario(Scenario(edits={"zone": "rare"})).diagnostics
    assert "Too few rows have the same 'zone'" in " ".join(map(format_message, diagnostics))
    _, diagnostics = analysis.predict_file(b"area,age,zone\n90,3,rare\n90,3,z3\n")
    assert "was relaxed for 1 row" in " ".join(map(format_message, diagnostics))

    assert analysis.edit(edits.select_features, ["area"]).setting.match == ()
    with pytest.raises(InputError, match="target"):
        analysis.change(match=["y"])


def test_equal_ground_distances_in_latitude_and_longitude_are_encoded_equally(rng):
    frame = pd.DataFrame({"lat": rng.normal(60, 0.01, 200), "lon": rng.normal(10, 1, 200)})
    # At a latitude of 60 degrees, a degree of longitude is half as long as a degree of latitude.
    points = pd.DataFrame({"lat": [60, 60.1, 60], "lon": [10, 10, 10.2]})
    coordinates = Preparer().fit(frame).transform(points)
    north_distance, east_distance = np.linalg.norm(coordinates[1:] - coordinates[0], axis=1)
    assert north_distance == pytest.approx(east_distance, rel=0.01)


def test_mostly_missing_rows_are_not_overrepresented_among_neighbors(rng):
    frame = pd.DataFrame(rng.normal(size=(600, 20))).add_prefix("x")
    frame.iloc[:10, 2:] = np.nan
    X_train = Preparer().fit_transform(frame.iloc[:400])
    X_query = Preparer().fit(frame.iloc[:400]).transform(frame.iloc[400:])
    neighbor_lists = KNNRegressor().fit(X_train, np.zeros(400)).neighbors(X_query)
    assert np.mean([(neighbors.rows < 10).mean() for neighbors in neighbor_lists]) <= 10 / 400


def test_comparables_reproduce_the_prediction_and_a_neighbor_can_be_excluded():
    predictor = load_sample("sacramento", adjust=True, k=10).predictor
    scenario = Scenario(predictor.find_central_row())
    result = predictor.evaluate_scenario(scenario)
    comparables = predictor.create_comparables(result)
    assert scenario.row not in comparables.rows
    assert comparables.prediction == pytest.approx(result.output[0])
    np.testing.assert_allclose(
        comparables.targets[:-1] + comparables.adjustments.sum(axis=1),
        comparables.adjusted_targets[:-1],
    )
    assert next(iter(comparables.query_values)) == "sqft"
    assert comparables.map.query.shape == (1, 2)

    result = predictor.evaluate_scenario(scenario.change(excluded_neighbors=comparables.rows[:1]))
    expected = (10 * comparables.prediction - comparables.adjusted_targets[0]) / 9
    assert predictor.create_comparables(result).prediction == pytest.approx(expected)


def test_comparables_page_escapes_html_in_column_names_and_ids():
    frame = generate_homes().rename(columns={"zone": "<i>z"})
    frame["id"] = "<b>" + frame["id"]
    analysis = Analysis(frame, target="y", adjust=True)
    assert analysis.predictor.find_row_by_id(" <b>h-0-7") == 7
    result = analysis.predictor.evaluate_scenario(Scenario(7))
    comparables = analysis.predictor.create_comparables(result)
    html = render_comparables(result, comparables, 0, as_page=True)
    assert "&lt;b&gt;H-0-" in html
    assert "<i>" not in html
    assert "<b>H" not in html


def test_aggregated_ties_give_the_same_spreads_and_neighbors_as_listed_ties(rng, monkeypatch):
    frame = pd.DataFrame({name: rng.choice(list("abcdefghijkl"), 8_000) for name in "pqrs"})
    frame["x"] = rng.normal(size=8_000)
    frame["y"] = 1e6 + frame["x"] + (1 + frame["x"].abs()) * rng.normal(size=8_000)
    range_sums_spy = Mock(wraps=tie_aggregation.compute_range_sums)
    monkeypatch.setattr(tie_aggregation, "compute_range_sums", range_sums_spy)
    model = Analysis(frame, target="y", p=np.inf).evaluator.trainer.fit()
    X_test = model.data.get_features(model.data.split.test_rows)
    y_pred, spreads = model.predict_with_spreads(X_test)
    range_sums_spy.assert_called()

    queries = X_test[:50]
    neighbor_lists = model.with_parameters(k=20).list_neighbors(queries).split_by_query()
    mean_squares = [
        neighbors.weights @ (frame["y"].to_numpy()[neighbors.rows] - prediction) ** 2
        for neighbors, prediction in zip(neighbor_lists, y_pred[:50], strict=True)
    ]
    np.testing.assert_allclose(spreads[:50], np.sqrt(mean_squares), rtol=1e-6)

    complete_lists = model.list_neighbors(queries, max_points=None).split_by_query()
    truncated_lists = model.list_neighbors(queries, max_points=5).split_by_query()
    for complete, truncated in zip(complete_lists, truncated_lists, strict=True):
        assert truncated.rows.tolist() == complete.rows[:5].tolist()
