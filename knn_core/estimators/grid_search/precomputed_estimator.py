"""The estimator that a scorer receives: a fitted instance, with its predictions precomputed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.pipeline import Pipeline

from knn_core.search.votes import Weighting


def create_candidate(
    fitted_knn: Any,
    steps: list[tuple[str, Any]],
    step_name: str,
    k: int,
    weighting: Weighting | None,
) -> Any:
    """Return an estimator with `k` and `weighting` that shares the index of `fitted_knn`."""
    knn = object.__new__(type(fitted_knn))  # `copy` would rebuild the index.
    vars(knn).update(vars(fitted_knn), n_neighbors=k, weights=weighting)
    return Pipeline([*steps, (step_name, knn)]) if step_name else knn


@contextmanager
def attach_predictions(
    estimator: Any, X: Any, get_predictions: Callable[[str], Any], is_classification: bool
) -> Iterator[None]:
    """Make `estimator` predict `X` with `get_predictions(method_name)`, without a search.

    The overrides end on exit, or earlier if `fit` or `set_params` invalidates the predictions.
    """

    def remove_overrides() -> None:
        for name in overrides:
            vars(estimator).pop(name, None)

    def wrap_predict_method(name: str) -> Callable[..., Any]:
        def predict(*args: Any, **kwargs: Any) -> Any:
            if len(args) == 1 and not kwargs and _are_equal(args[0], X):
                return get_predictions(name)
            return getattr(type(estimator), name)(estimator, *args, **kwargs)

        predict.__name__ = name  # scikit-learn's scorers dispatch on it.
        return predict

    def call_mutating_method(name: str, /, *args: Any, **kwargs: Any) -> Any:
        remove_overrides()
        return getattr(estimator, name)(*args, **kwargs)

    mixin = ClassifierMixin if is_classification else RegressorMixin
    overrides = {
        "predict": wrap_predict_method("predict"),
        "score": partial(mixin.score, estimator),  # `Pipeline.score` would bypass `predict`.
        "fit": partial(call_mutating_method, "fit"),
        "set_params": partial(call_mutating_method, "set_params"),
    }
    if is_classification:
        overrides["predict_proba"] = wrap_predict_method("predict_proba")
    vars(estimator).update(overrides)
    try:
        yield
    finally:
        remove_overrides()
        overrides.clear()  # They form a reference cycle that would keep the predictions alive.


def _are_equal(first: Any, second: Any) -> bool:
    if first is second:
        return True
    if type(first) is not type(second) or np.shape(first) != np.shape(second):
        return False
    if sparse.issparse(first):
        return not (first != second).nnz
    return bool(first.equals(second) if hasattr(first, "equals") else np.array_equal(first, second))
