"""The linear and gradient boosting baselines."""

import time
from threading import Barrier

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.ensemble._hist_gradient_boosting.grower import TreeGrower
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import ThreadpoolController

from knn_core.render.messages.summaries import summarize_baselines
from knn_core.runtime.cancellation import CancellationToken
from knn_core.runtime.errors import CancelledError
from knn_core.runtime.executor import limit_threads
from knn_core.tasks.evaluation import baselines
from knn_core.tasks.evaluation.baselines import BaselineResult, fit_in_stages
from knn_core.validation.metrics import METRICS
from tests.samples import get_model_data, load_sample


@pytest.fixture
def set_stage_size(monkeypatch):
    """Return a function that fixes the number of boosting iterations in a stage."""

    def patch_stage_size(iteration_count):
        monkeypatch.setattr(baselines, "_CELLS_PER_BOOSTING_STAGE", 0)
        monkeypatch.setattr(baselines, "_MIN_ITERATIONS_PER_STAGE", iteration_count)

    return patch_stage_size


@pytest.fixture
def single_openmp_thread():
    """OpenMP's threads slow small fits down by orders of magnitude if the cores are busy."""
    with ThreadpoolController().select(user_api="openmp").limit(limits=1):
        yield


def generate_data(class_count):
    """Return X and y. A `class_count` of 0 gives a regression."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4))
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=400)
    if class_count:
        y = np.digitize(y, np.quantile(y, np.arange(1, class_count) / class_count))
    return X, y


def predict_scores(estimator, X):
    return estimator.predict_proba(X) if is_classifier(estimator) else estimator.predict(X)


def test_baselines_use_the_split_of_the_knn_model():
    analysis = load_sample("wine")
    pipeline = make_pipeline(StandardScaler(), LogisticRegression()).fit(*get_model_data(analysis))
    results = analysis.evaluator.compare_baselines()
    assert results["linear"].score == pipeline.score(*get_model_data(analysis, analysis.test_rows))
    assert results["boosting"].score > 0.85


def test_summary_compares_each_baseline_with_knn():
    results = {
        "Linear": BaselineResult(415.0, -1),
        "Boosting": BaselineResult(150.0, 0),
        "Oracle": BaselineResult(99.0, 1),
    }
    assert summarize_baselines(results, METRICS["rmse"]) == (
        "Oracle (99.00) does clearly better than k-NN. Boosting (150.0) is within noise of k-NN. "
        "Linear (415.0) does clearly worse than k-NN."
    )


@pytest.mark.usefixtures("single_openmp_thread")
@pytest.mark.parametrize("early_stopping", [False, True])
@pytest.mark.parametrize("class_count", [0, 2, 3])
def test_staged_fit_equals_a_single_fit(set_stage_size, class_count, early_stopping):
    X, y = generate_data(class_count)
    estimator_type = (
        HistGradientBoostingClassifier if class_count else HistGradientBoostingRegressor
    )
    estimator = estimator_type(random_state=0, early_stopping=early_stopping)
    reference = clone(estimator).fit(X, y)
    assert (reference.n_iter_ < reference.max_iter) == early_stopping

    # With the second size, an early stop falls on the last iteration of a stage.
    for stage_size in (7, reference.n_iter_, reference.n_iter_ - 1):
        set_stage_size(stage_size)
        staged = clone(estimator)
        fit_in_stages(staged, X, y, trees_per_iteration=1)
        assert staged.n_iter_ == reference.n_iter_
        np.testing.assert_array_equal(predict_scores(staged, X), predict_scores(reference, X))


def test_boosting_uses_one_thread_and_is_cancelled_after_the_current_stage(
    monkeypatch, set_stage_size
):
    token = CancellationToken()
    thread_counts = []
    grow_tree = TreeGrower.grow

    def cancel_and_grow_tree(grower):
        thread_counts.append(grower.n_threads)
        token.cancel()
        grow_tree(grower)

    set_stage_size(3)
    monkeypatch.setattr(TreeGrower, "grow", cancel_and_grow_tree)
    with pytest.raises(CancelledError), token.activate():
        load_sample("sacramento").evaluator.compare_baselines()
    assert thread_counts == [1, 1, 1]


def test_overlapping_baseline_fits_hold_and_then_restore_the_blas_thread_limit(monkeypatch):
    blas = ThreadpoolController().select(user_api="blas")
    barrier = Barrier(2, timeout=30)
    thread_counts = set()

    def fit_with_overlap(*args):
        if barrier.wait() == 1:  # The fit that starts last also ends last.
            time.sleep(0.5)
        fit_in_stages(*args)
        thread_counts.update(library["num_threads"] for library in blas.info())

    monkeypatch.setattr(baselines, "fit_in_stages", fit_with_overlap)
    with blas.limit(limits=2), limit_threads(2):
        expected = blas.info()
        load_sample("sacramento").evaluator.compare_baselines()
        assert blas.info() == expected
    assert thread_counts == {1}
