"""A `FittedModel` is immutable, so its fingerprint and its cached results stay valid."""

from dataclasses import FrozenInstanceError, fields, is_dataclass

import numpy as np
import pytest

from tests.samples import load_sample


@pytest.fixture(
    scope="module",
    params=[{}, {"scaling": "learned", "adjust": True, "match": ["type"]}],
    ids=["default", "learned"],
)
def model(request):
    trainer = load_sample("sacramento", **request.param).predictor.trainer
    return trainer.calibrate(trainer.fit())


def iterate_components(value):
    """Yield `value` and everything that is reachable through its fields and items."""
    yield value
    if is_dataclass(value):
        children = [getattr(value, field.name) for field in fields(value)]
    elif isinstance(value, dict):
        children = value.values()
    elif isinstance(value, tuple | list):
        children = value
    else:
        children = []
    for child in children:
        yield from iterate_components(child)


def test_fields_cannot_be_assigned_at_any_depth(model):
    dataclass_instances = list(filter(is_dataclass, iterate_components(model)))
    for instance in (model, model.index, model.index.encoder, model.calibration, model.decision):
        assert any(instance is other_instance for other_instance in dataclass_instances)
    for instance in dataclass_instances:
        for field in fields(instance):
            with pytest.raises(FrozenInstanceError):
                setattr(instance, field.name, None)
    with pytest.raises(AttributeError):
        model.config.k = 1


def test_arrays_are_read_only_at_any_depth(model):
    split = model.data.split
    components = iterate_components([model, split.train_rows, split.test_rows, split.folds])
    arrays = [value for value in components if isinstance(value, np.ndarray)]
    assert any(array is model.index.rows for array in arrays)
    assert not any(array.flags.writeable for array in arrays)


def test_derived_models_leave_the_original_unchanged(model):
    test_rows = model.data.split.test_rows
    expected_predictions = model.predict_rows(test_rows)
    nearest_row = model.list_neighbors(model.data.get_features(test_rows[:1])).rows[0]
    for derived_model in (
        model.with_parameters(k=1),
        model.with_rows(model.index.rows[::2]),
        model.exclude_row(nearest_row),
    ):
        assert derived_model.fingerprint != model.fingerprint
        assert not np.array_equal(derived_model.predict_rows(test_rows), expected_predictions)
        np.testing.assert_array_equal(model.predict_rows(test_rows), expected_predictions)


def test_modifying_features_or_predictions_does_not_affect_the_model(model):
    rows = model.data.split.test_rows
    features = model.data.get_features(rows)
    predictions = model.predict(features)
    expected_predictions = predictions.copy()
    features.iloc[:, features.columns.get_loc("sqft")] = 0
    predictions[:] = 0
    np.testing.assert_array_equal(model.predict_rows(rows), expected_predictions)
