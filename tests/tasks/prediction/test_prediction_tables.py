"""Predictions for a whole file: reasons, call lists and monitoring."""

import numpy as np
import pandas as pd
import pytest

from knn_core import Analysis
from knn_core.render.messages.diagnostics import format_message
from knn_core.render.messages.metrics import format_score
from tests.tasks.prediction.homes import QUERY_ROW, create_homes_analysis, generate_homes


def to_csv_bytes(frame):
    return frame.to_csv(index=False).encode()


def join_messages(diagnostics):
    return " ".join(map(format_message, diagnostics))


@pytest.mark.parametrize("adjust", [False, True])
@pytest.mark.parametrize("target_type", ["linear", "binary", "multiclass"])
def test_reason_and_neighbor_columns_match_the_explanation(target_type, adjust):
    analysis = create_homes_analysis(target_type, adjust=adjust)
    predictions, _ = analysis.predict_file(
        to_csv_bytes(pd.DataFrame([QUERY_ROW] * 2)), reasons=True
    )
    output_row = predictions.iloc[1]
    explanation = analysis.explain(QUERY_ROW)
    neighbors, reasons = explanation.neighbors, explanation.reasons
    assert output_row["reason_1"].startswith(reasons.index[0])
    assert output_row["neighbor_rows"] == "; ".join(str(row + 1) for row in neighbors.index)
    assert output_row["neighbor_ids"] == "; ".join(neighbors["id"])
    # An adjusted regression's reasons are relative to the neighbours, not to the average row.
    if target_type != "linear" or not adjust:
        assert reasons.index[0] == "area"
        assert reasons.iloc[0] > 0


def test_call_list_holds_the_rows_with_a_positive_expected_profit():
    analysis = create_homes_analysis(
        "binary", k=25, positive="expensive", catch_value=100, call_cost=30
    )
    plan, call_list = analysis.call_list(reasons=True, columns=["zone"])
    probabilities = analysis.predictor.predict_table().frame["probability_expensive"]
    assert set(call_list.index) == set(probabilities.index[probabilities * 100 > 30])
    true_positive_count = (call_list["y"] == "expensive").sum()
    assert plan.profits[plan.size] == 100 * true_positive_count - 30 * len(call_list)
    assert {"id", "zone", "reason_3"} <= set(call_list)

    plan, call_list = analysis.change(budget=20, catch_value="area").call_list(columns=["area"])
    assert len(call_list) == 20
    revenue = call_list["area"][call_list["y"] == "expensive"].sum()
    assert plan.profits[20] == pytest.approx(revenue - 30 * 20)


def test_file_with_outcomes_is_scored_and_checked_for_drift():
    analysis = Analysis(generate_homes(), target="y", adjust=True)
    new_frame = generate_homes(400, seed=1)
    predictions, diagnostics = analysis.predict_file(to_csv_bytes(new_frame))
    rmse = np.sqrt(((predictions["prediction"] - new_frame["y"]) ** 2).mean())
    coverage = new_frame["y"].between(predictions["lower_90"], predictions["upper_90"]).mean()
    test_score_text = format_score(analysis.metric, analysis.evaluate().score)
    messages = join_messages(diagnostics)
    assert f"RMSE is {rmse:.1f}; the test score was {test_score_text}" in messages
    assert f"cover {coverage:.0%}" in messages
    assert "No column has clearly drifted" in messages

    drifted_frame = new_frame.assign(age=new_frame["age"] / 2 + 30)
    _, diagnostics = analysis.predict_file(to_csv_bytes(drifted_frame))
    assert "drifted from the training rows: 'age'." in join_messages(diagnostics)


def test_outcomes_of_training_rows_are_not_scored():
    analysis = Analysis(generate_homes(), target="y", adjust=True)
    _, diagnostics = analysis.predict_file(to_csv_bytes(generate_homes()))
    assert "outcomes" not in [diagnostic.code for diagnostic in diagnostics]
