"""Predicting rows whose column names and cell formats differ from the training table's."""

import numpy as np
import pandas as pd
import pytest

from knn_core import Analysis, InputError
from knn_core.render.messages.diagnostics import format_message
from tests.samples import build_pipeline, get_model_data

ROW_COUNT = 200


@pytest.fixture
def analysis(create_table):
    rng = np.random.default_rng(0)
    sizes = rng.uniform(500, 3000, ROW_COUNT).round(2)
    memberships = rng.choice(["yes", "no"], ROW_COUNT)
    frame = pd.DataFrame(
        {
            "Size": sizes,
            "Member": memberships,
            "Zone": rng.choice(["1", "2", "A"], ROW_COUNT),
            "Bought": np.where((sizes > 1700) ^ (memberships == "yes"), "yes", "no"),
        }
    )
    return Analysis(create_table(frame), target="Bought")


def test_new_rows_are_predicted_from_all_labelled_rows(analysis):
    rows = pd.DataFrame(
        {"Member": ["no", "yes"] * 50, "Size": np.linspace(500, 3000, 100), "Zone": "1"}
    )
    pipeline = build_pipeline(analysis).fit(*get_model_data(analysis, np.arange(ROW_COUNT)))
    np.testing.assert_allclose(analysis.predict_proba(rows), pipeline.predict_proba(rows))
    expected_labels = [["no", "yes"][class_index] for class_index in pipeline.predict(rows)]
    assert analysis.predict(rows).tolist() == expected_labels

    reformatted_rows = pd.DataFrame(
        {
            "zone ": 1.0,
            "SIZE": [f"${size:,.2f}" for size in rows["Size"]],
            "member": rows["Member"] == "yes",
            "extra": [[]] * len(rows),
        }
    )
    assert analysis.predict(reformatted_rows).tolist() == expected_labels
    low_threshold_labels = analysis.change(threshold=0.1).predict(rows).tolist()
    assert low_threshold_labels.count("yes") > expected_labels.count("yes")
    assert len(analysis.predict(rows[:0])) == 0


def test_predict_file_preserves_every_input_row_and_cell(analysis):
    training_row = analysis.table.frame.iloc[0]
    lines = [
        "Ref;zone;MEMBER;size;prediction",
        '007;A;N;"2.900,5";NA',
        "=1+1;new;;;x",
        ";;;;",
        f"-5;{training_row['Zone']};{training_row['Member']};{training_row['Size']};",
        "9;1;no;600",
    ]
    predictions, diagnostics = analysis.predict_file(("\n".join(lines) + "\n").encode())
    expected_columns = ["Ref", "zone", "MEMBER", "size", "prediction_given", "prediction"]
    assert list(predictions)[:6] == expected_columns
    assert predictions.iloc[0, :6].tolist() == ["007", "A", "N", "2.900,5", "NA", "yes"]
    assert predictions["Ref"].tolist() == ["007", "=1+1", "", "-5", "9"]
    assert predictions["in_training_table"].tolist() == [False, False, False, True, False]
    messages = list(map(format_message, diagnostics))
    assert "'Zone': 'new', in 1 row, did not occur in the table. See row 2." in messages


def test_predict_file_accepts_single_row(analysis):
    predictions, _ = analysis.predict_file(b"Size,Member,Zone\n2900,no,1")
    assert predictions["prediction"].tolist() == ["yes"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"Size,Zone\n1,2\n", "lack the feature 'Member'"),
        (b"Size,Member,Zone\nbig,no,1\nsmall,no,1\nbig,no,1\n", "No cell of 'Size' holds a number"),
    ],
)
def test_absent_or_unparsable_feature_raises_input_error(analysis, data, message):
    with pytest.raises(InputError, match=message):
        analysis.predict_file(data)


@pytest.mark.parametrize("format_rate", ["{:.0%}".format, str], ids=["percentage", "fraction"])
def test_percentages_and_booleans_are_converted_to_training_format(create_table, format_rate):
    rates = np.arange(ROW_COUNT) % 100 / 100
    binary_values = np.arange(ROW_COUNT) // 100
    frame = pd.DataFrame(
        {
            "rate": map(format_rate, rates),
            "a": binary_values,
            "b": np.array(["No", "Yes"])[binary_values],
            "y": rates * 500 + binary_values * 1000,
        }
    )
    analysis = Analysis(create_table(frame), target="y", features=["rate", "a", "b"])
    for data in (b"rate,a,b\n20%,0,0\n80%,1,1", b"rate,a,b\n0.2,FALSE,no\n0.8,TRUE,Y"):
        predictions, _ = analysis.predict_file(data)
        assert predictions["prediction"].tolist() == pytest.approx([100, 1400])
    _, diagnostics = analysis.predict_file(b"rate,a,b\n5000,0,no")
    assert "far outside" in format_message(diagnostics[0])
