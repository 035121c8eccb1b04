"""Pickles of earlier releases, which are never regenerated, and the format of new pickles."""

import io
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

import knn_core
from knn_core import InputError, KNNClassifier, KNNGridSearchCV, KNNRegressor, Preparer, Recipe
from knn_core.estimators.pipeline import create_pipeline
from knn_core.runtime import pickle_migrations
from knn_core.validation.metric_functions import BRIER, MEDIAN_PERCENTAGE_ERROR
from tests.samples import get_model_data, load_sample

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

FIXTURE_DIRECTORY = Path(__file__).parent
# Unpickles the file before any import of `knn_core`, and writes a new pickle of the predictions.
PREDICTION_SCRIPT = """
import pickle, sys
import pandas as pd
with open(sys.argv[1], "rb") as file:
    models, columns, *_ = pickle.load(file)
rows = pd.DataFrame(columns).astype(dict.fromkeys(sys.argv[2:], "datetime64[us]"))
predictions = {name: model.predict(rows).tolist() for name, model in models.items()}
pickle.dump(predictions, sys.stdout.buffer)
"""
K_GRID = {"n_neighbors": [2, 4]}
NUMERIC_MODELS = {
    "regressor": KNNRegressor(3),
    "classifier": KNNClassifier(3, "smooth", metric="cosine"),
    "regressor fallback": KNNRegressor(3, "smooth", metric="canberra"),
    "classifier fallback": KNNClassifier(3, "smooth", metric="canberra"),
    "search": KNNGridSearchCV(KNNRegressor(), K_GRID, cv=2),
    "search of a scikit-learn estimator": KNNGridSearchCV(KNeighborsRegressor(), K_GRID, cv=2),
    "search with an own scorer": KNNGridSearchCV(
        KNNRegressor(), K_GRID, scoring=MEDIAN_PERCENTAGE_ERROR, cv=2
    ),
    "search with several scorers": KNNGridSearchCV(
        KNNClassifier(), K_GRID, scoring=["accuracy", BRIER], refit=BRIER, cv=2
    ),
    "search fallback": KNNGridSearchCV(
        KNNRegressor(weights="smooth", metric="canberra"), K_GRID, cv=2
    ),
    "search fallback with an own scorer": KNNGridSearchCV(
        KNNClassifier(weights="smooth", metric="canberra"), K_GRID, scoring=BRIER, cv=2
    ),
}
PREPARERS = {
    "default": Preparer(),
    "learned": Preparer("learned", timelines=["sold"], multipliers=[("size", 0.5)]),
    "adjust": Preparer(adjust=True),
    "match": Preparer(match=["zone", "day"]),
    "learned, adjust and match": Preparer("learned", adjust=True, match=["zone"]),
}


class RecordingUnpickler(pickle.Unpickler):
    """Records the (module, name) pairs of `knn_core` that a pickle refers to."""

    def __init__(self, data):
        super().__init__(io.BytesIO(data))
        self.package_names = set()

    def find_class(self, module, name):
        if module.startswith("knn_core"):
            self.package_names.add((module, name))
        return super().find_class(module, name)


def round_trip_pickle(estimator):
    """Return the unpickled copy, after asserting that the pickle names only public classes."""
    unpickler = RecordingUnpickler(pickle.dumps(estimator))
    loaded = unpickler.load()
    assert unpickler.package_names
    assert unpickler.package_names <= {("knn_core", name) for name in knn_core.__all__}
    return loaded


def load_fixture(file_name):
    return pickle.loads((FIXTURE_DIRECTORY / file_name).read_bytes())


def generate_numeric_data():
    """Return X and an integer y that is valid for both regression and classification."""
    X = np.random.default_rng(0).normal(size=(500, 4))
    return X, np.digitize(X[:, 0], [-0.5, 0.5]) + 1


def generate_table(row_count=80):
    rng = np.random.default_rng(0)
    dates = pd.Series(pd.date_range("2024-01-01", periods=row_count, freq="5D"))
    frame = pd.DataFrame(
        {
            "size": rng.normal(size=row_count),
            "zone": rng.choice(["a", "b", "c", None], row_count),
            "day": dates[rng.integers(0, 3, row_count)].to_numpy(),
            "sold": dates,
        }
    )
    y = 10 + 2 * frame["size"] + (frame["zone"] == "a")
    frame.loc[:4, "size"] = np.nan
    return frame, y


def test_estimator_of_release_0_1_0_predicts_as_new_estimator():
    loaded, X, y = load_fixture("release-0.1.0.pickle")
    reference = KNNRegressor(3, "distance").fit(X, y)
    np.testing.assert_allclose(loaded.predict(X + 0.1), reference.predict(X + 0.1))


@pytest.mark.parametrize(
    ("file_name", "date_columns"),
    [("release-2d2f2e6.pickle", ["day"]), ("release-514f8f4.pickle", ["day", "sold"])],
)
def test_released_models_load_in_new_process_and_predict_as_before(file_name, date_columns):
    output = subprocess.run(
        [sys.executable, "-c", PREDICTION_SCRIPT, FIXTURE_DIRECTORY / file_name, *date_columns],
        cwd=FIXTURE_DIRECTORY.parents[1],
        stdout=subprocess.PIPE,
        check=True,
    ).stdout
    actual = pickle.loads(output)
    models, columns, expected, *_ = load_fixture(file_name)
    assert actual.keys() == expected.keys()
    rows = pd.DataFrame(columns).astype(dict.fromkeys(date_columns, "datetime64[us]"))
    for name, model in models.items():
        assert actual[name] == pytest.approx(expected[name]), name
        assert round_trip_pickle(model).predict(rows).tolist() == pytest.approx(expected[name])


def test_released_recipe_equals_new_recipe():
    *_, recipe = load_fixture("release-514f8f4.pickle")
    parameters = {"k": 3, "kinds": {"a": "category"}, "budget": 4, "folds": 3, "ks": [1, 2]}
    assert recipe == Recipe().change(target="y", **parameters)


@pytest.mark.parametrize("name", NUMERIC_MODELS)
def test_estimator_pickle_is_public_and_versioned_and_round_trips(name):
    X, y = generate_numeric_data()
    model = clone(NUMERIC_MODELS[name]).fit(X, y)
    assert model.__getstate__()["_state_version"] == pickle_migrations.STATE_VERSION
    loaded = round_trip_pickle(model)
    assert vars(loaded).keys() == vars(model).keys()
    np.testing.assert_array_equal(loaded.predict(X + 0.1), model.predict(X + 0.1))
    assert loaded.score(X + 0.1, y) == model.score(X + 0.1, y)


@pytest.mark.parametrize("name", PREPARERS)
def test_preparer_pickle_is_public_and_versioned_and_round_trips(name):
    frame, y = generate_table()
    preparer = clone(PREPARERS[name]).fit(frame, y)
    assert preparer.__getstate__()["_state_version"] == pickle_migrations.STATE_VERSION
    loaded = round_trip_pickle(preparer)
    queries = frame.assign(zone=frame["zone"].replace("c", "unseen"))
    np.testing.assert_array_equal(loaded.transform(queries), preparer.transform(queries))
    np.testing.assert_array_equal(loaded.get_feature_names_out(), preparer.get_feature_names_out())
    assert loaded.weights() == preparer.weights()


def test_pipeline_of_analysis_pickles_only_public_classes():
    analysis = load_sample("penguins", scaling="learned", adjust=True)
    X, y = get_model_data(analysis)
    pipeline = create_pipeline(analysis.experiment.labeled_data, analysis.setting).fit(X, y)
    np.testing.assert_array_equal(round_trip_pickle(pipeline).predict(X), pipeline.predict(X))


def test_unfitted_estimators_round_trip():
    search = KNNGridSearchCV(make_pipeline(Preparer("min-max"), KNNRegressor(7)), {}, scoring=BRIER)
    assert repr(round_trip_pickle(search)) == repr(search)


@pytest.mark.parametrize("estimator_class", [KNNRegressor, KNNClassifier])
def test_pickle_excludes_search_index(estimator_class):
    X, y = generate_numeric_data()
    assert len(pickle.dumps(estimator_class(3).fit(X, y))) < 1.3 * X.nbytes + 1000


@pytest.mark.parametrize(
    "estimator",
    [KNNRegressor(), KNNClassifier(), Preparer(), KNNGridSearchCV(KNeighborsRegressor(), K_GRID)],
    ids=lambda estimator: type(estimator).__name__,
)
def test_newer_state_version_raises_input_error(estimator, monkeypatch):
    newer_version = pickle_migrations.STATE_VERSION + 1
    with monkeypatch.context() as patch:
        patch.setattr(pickle_migrations, "STATE_VERSION", newer_version)
        data = pickle.dumps(clone(estimator).fit(*generate_numeric_data()))
    expected_message = (
        f"{type(estimator).__name__} was pickled by a newer release.*is {newer_version}.*Upgrade"
    )
    with pytest.raises(InputError, match=expected_message):
        pickle.loads(data)


def test_user_attribute_named_version_round_trips():
    model = KNNRegressor()
    model.version = "2.1"
    assert round_trip_pickle(model).version == "2.1"
