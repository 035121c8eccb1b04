"""`Dataset.select`, and the fingerprint of its result."""

import pickle
from dataclasses import replace

import pandas as pd
import pytest

from knn_core import read_table
from knn_core.runtime.cache import CacheNamespace

ROW_COUNT = 30
FRAME = pd.DataFrame(
    {
        "weight": [index**2 % 17 + 0.5 for index in range(ROW_COUNT)],
        "zone": ["east", "north", "west"] * (ROW_COUNT // 3),
        "day": pd.date_range("2024-01-01", periods=ROW_COUNT).astype(str),
        "comment": [f"delivered to the door {index}" for index in range(ROW_COUNT)],
        "salary": [index**3 % 101 + 0.25 for index in range(ROW_COUNT)],
        "owner": ["confidential", "classified"] * (ROW_COUNT // 2),
    }
)
SELECTED_COLUMNS = ("weight", "zone", "day", "comment")
# The namespace is part of a fingerprint, so datasets are comparable only within the same one.
NAMESPACE = CacheNamespace()


def create_dataset(frame=FRAME, **read_options):
    table = read_table(frame.to_csv(index=False).encode(), **read_options)
    return replace(table, namespace=NAMESPACE).dataset


def compute_selection_fingerprint(frame=FRAME, names=SELECTED_COLUMNS, **read_options):
    return create_dataset(frame, **read_options).select(names).fingerprint


def replace_cell(name, row_index, value):
    return FRAME.assign(**{name: FRAME[name].mask(FRAME.index == row_index, value)})


def test_select_returns_requested_columns_in_requested_order():
    dataset = create_dataset()
    selection = dataset.select(["zone", "weight"])
    assert selection.names == tuple(selection.schema) == ("zone", "weight")
    assert selection.schema["zone"] == dataset.schema["zone"]
    assert selection.namespace is dataset.namespace
    pd.testing.assert_frame_equal(selection.frame, dataset.frame[["zone", "weight"]])
    with pytest.raises(KeyError):
        selection["salary"]
    with pytest.raises(KeyError):
        selection.select(["salary"])


def test_selection_references_no_name_or_value_of_other_columns():
    dataset = create_dataset()
    # Fill the cached properties, which a selection must not inherit.
    assert "owner" in dataset.frame and "owner" in dataset.schema and dataset.fingerprint
    selection = dataset.select(SELECTED_COLUMNS)
    # A pickle contains every object that is reachable from its root.
    dataset_bytes, selection_bytes = pickle.dumps(dataset), pickle.dumps(selection)
    salary_bytes = dataset["salary"].to_numpy().tobytes()
    for name_or_values in (b"owner", b"confidential", b"salary", salary_bytes):
        assert name_or_values in dataset_bytes
        assert name_or_values not in selection_bytes
    assert selection.fingerprint != dataset.fingerprint


@pytest.mark.parametrize("row", [0, ROW_COUNT // 2, ROW_COUNT - 1])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("weight", 3.75),
        ("weight", None),
        ("zone", "south"),
        ("zone", None),
        ("day", "2025-06-15"),
        ("comment", "left at the gate"),
    ],
)
def test_fingerprint_changes_with_one_cell(name, value, row):
    changed_frame = replace_cell(name, row, value)
    assert compute_selection_fingerprint(changed_frame) != compute_selection_fingerprint()


def test_fingerprint_changes_when_rows_are_reordered():
    assert compute_selection_fingerprint(FRAME[::-1]) != compute_selection_fingerprint()


def test_fingerprint_changes_with_level_name():
    changed_frame = FRAME.assign(zone=FRAME["zone"].replace("west", "western"))
    assert compute_selection_fingerprint(changed_frame) != compute_selection_fingerprint()


def test_fingerprint_changes_with_column_name():
    renamed_fingerprint = compute_selection_fingerprint(
        FRAME.rename(columns={"weight": "mass"}), ["mass"]
    )
    assert renamed_fingerprint != compute_selection_fingerprint(names=["weight"])


def test_fingerprint_changes_with_column_type_when_values_are_equal():
    date_selection = create_dataset().select(["day"])
    timeline_selection = create_dataset(kinds={"day": "timeline"}).select(["day"])
    pd.testing.assert_frame_equal(timeline_selection.frame, date_selection.frame)
    assert timeline_selection.fingerprint != date_selection.fingerprint


def test_fingerprint_changes_with_unit_when_values_are_equal():
    selections = [
        create_dataset(FRAME.assign(weight=FRAME["weight"].map(template.format))).select(["weight"])
        for template in ("{}", "{} kg", "{} lb")
    ]
    for selection in selections:
        assert selection["weight"].tolist() == FRAME["weight"].tolist()
    assert len({selection.fingerprint for selection in selections}) == len(selections)


@pytest.mark.parametrize(
    ("frame", "read_options"),
    [
        pytest.param(FRAME, {}, id="unchanged"),
        pytest.param(replace_cell("salary", 3, 7.75), {}, id="value"),
        pytest.param(FRAME.rename(columns={"salary": "wage"}), {}, id="name"),
        pytest.param(FRAME, {"kinds": {"salary": "category"}}, id="type"),
        pytest.param(FRAME.assign(salary=FRAME["salary"].map("${}".format)), {}, id="unit"),
        pytest.param(FRAME.drop(columns="owner"), {}, id="removed"),
        pytest.param(FRAME.assign(bonus=FRAME["salary"] / 2), {}, id="added"),
        pytest.param(FRAME[FRAME.columns[::-1]], {}, id="column order"),
    ],
)
def test_fingerprint_is_independent_of_unselected_columns(frame, read_options):
    assert compute_selection_fingerprint(frame, **read_options) == compute_selection_fingerprint()
