"""scikit-learn's k-NN estimators on the exact engine, where tied rows share their vote."""

import logging
import warnings
from collections.abc import Iterator
from copy import copy
from numbers import Integral, Real
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.exceptions import DataConversionWarning
from sklearn.neighbors import BallTree, KDTree, KNeighborsClassifier, KNeighborsRegressor
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_is_fitted, validate_data

from knn_core.runtime.arrays import Floats
from knn_core.runtime.errors import InputError, UnsupportedByEngineError
from knn_core.runtime.executor import limit_threads
from knn_core.runtime.limit_checks import require_k
from knn_core.runtime.pickle_migrations import (
    add_state_version,
    migrate_estimator_state,
    upgrade_state,
)
from knn_core.search.queries import NeighborList, list_neighbors, predict_from_index
from knn_core.search.sklearn_queries import (
    exclude_self_neighbors,
    find_nearest_rows,
    predict_multioutput,
)
from knn_core.search.spaces import resolve_metric
from knn_core.search.votes import WEIGHTINGS, Weighting, compute_smooth_weights

ARRAY_CHECKS = {"accept_sparse": "csr", "dtype": np.float64}
_MAX_DENSE_CELLS = 10_000_000  # Cells per chunk when sparse queries are densified.
_METRIC_NAMES = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}
logger = logging.getLogger("knn_core")


def check_parameters(n_neighbors: Any, weights: Any, p: Any = 2) -> None:
    is_integer = isinstance(n_neighbors, Integral) and not isinstance(n_neighbors, bool)
    if not is_integer or n_neighbors < 1:
        raise InputError(f"n_neighbors must be an integer >= 1, not {n_neighbors!r}.")
    require_k(int(n_neighbors))
    is_builtin_weighting = isinstance(weights, str | None) and weights in (*WEIGHTINGS, None)
    if not is_builtin_weighting and not callable(weights):
        raise InputError(f"weights must be a callable or one of {WEIGHTINGS}, not {weights!r}.")
    if p is not None and not (isinstance(p, Real) and float(p) > 0):
        raise InputError(f"p must be a number > 0, not {p!r}.")


class _EngineMixin:
    """Searches on the engine, or else with `_fallback`, an instance of `_sklearn_class`."""

    _sklearn_class: Any
    _fallback: Any = None

    def __init__(
        self,
        n_neighbors: int = 5,
        weights: Weighting | None = "uniform",
        p: float = 2,
        adjust: bool = False,
        *,
        match: int = 0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.p = p
        self.adjust = adjust
        self.match = match
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def __getstate__(self) -> dict[str, Any]:
        """Exclude the index, so that pickles do not depend on its layout. Loading rebuilds it."""
        state = add_state_version(cast(Any, super().__getstate__()))
        for name in ("index_", "_space", "_fitted_metric"):
            state.pop(name, None)
        if self._fallback:  # `weights` may be a private function. `_get_fallback` restores it.
            state["_fallback"] = copy(self._fallback).set_params(weights="uniform")
        return state

    def __setstate__(self: Any, state: dict[str, Any]) -> None:
        state = upgrade_state(state, type(self).__name__, migrate_estimator_state)
        self._sklearn_class.__setstate__(self, state)
        if "_rows" in state:
            self._build_index()

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        check_parameters(1 if self.n_neighbors is None else self.n_neighbors, self.weights, self.p)
        for name in list(vars(self)):
            if name.endswith("_") or name in ("_rows", "_fallback"):
                delattr(self, name)
        sklearn_estimator = self._sklearn_class(**self._get_sklearn_parameters())
        sklearn_estimator._validate_params()
        try:
            self._fit_on_engine(X, y)
        except UnsupportedByEngineError as reason:
            if self.adjust or self.match:
                raise InputError(
                    f"adjust={self.adjust} with match={self.match} requires the k-NN Lab engine, "
                    f"but {reason}."
                ) from None
            logger.info("%s does the search, because %s.", self._sklearn_class.__name__, reason)
            vars(self).pop("_rows", None)
            self._fallback = sklearn_estimator.fit(X, y)
            for name, value in vars(self._fallback).items():
                if name.endswith("_") or name == "_fit_method":
                    setattr(self, name, value)
        return self

    def neighbors(self, X: ArrayLike) -> list[NeighborList]:
        """For each row of X, return the training rows whose weighted vote is its prediction."""
        if self._fallback:
            raise InputError(
                "`neighbors` requires the k-NN Lab engine, which does not support the fitted "
                "metric, X or y. Use `kneighbors`."
            )
        results: list[NeighborList] = []
        with limit_threads(self.n_jobs):
            for queries in self._iterate_queries(X):
                neighbor_lists = list_neighbors(self.index_, queries, *self._get_hyperparameters())
                results += neighbor_lists.split_by_query()
        return results

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Return exactly k rows, even if more tie at the k-th distance. `neighbors` lists all."""
        if self._fallback:
            return self._get_fallback().kneighbors(X, n_neighbors, return_distance)
        chunks = self._iterate_queries(X)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        check_parameters(k, None)
        neighbor_count = k + 1 if X is None else k  # A training row is also its own neighbour.
        _, _, p = self._get_hyperparameters()
        with limit_threads(self.n_jobs):
            results = [
                find_nearest_rows(self.index_, queries, neighbor_count, p) for queries in chunks
            ]
        distances, indices = (np.vstack(arrays) for arrays in zip(*results, strict=True))
        if X is None:
            distances, indices = exclude_self_neighbors(distances, indices)
        return (distances, indices) if return_distance else indices

    def _fit_on_engine(self, X: Any, y: Any) -> None:
        resolve_metric(self.metric, self.p, self.metric_params)
        if isinstance(X, KDTree | BallTree) or hasattr(X, "kneighbors"):
            raise UnsupportedByEngineError("X is a fitted index")
        if sparse.issparse(y) or self.n_neighbors is None:
            raise UnsupportedByEngineError("y is sparse, or n_neighbors is None")
        # The index checks for finite values as it reads the rows, which saves a pass over them.
        self._rows, targets = validate_data(
            self, X, y, multi_output=True, ensure_all_finite=bool(self.adjust), **ARRAY_CHECKS
        )
        self._targets = self._encode_targets(np.asarray(targets))
        try:
            self._build_index()
        except InputError:
            assert_all_finite(self._rows, estimator_name=type(self).__name__, input_name="X")
            raise
        if self.p is not None and "p" in (self.metric_params or ()):
            warnings.warn("p is ignored, because metric_params contains 'p'.", SyntaxWarning, 3)

    def _encode_targets(self, targets: Any) -> Any:
        return np.array(targets, np.float64)

    def _build_index(self) -> None:
        self._fitted_metric = self.metric, self.metric_params
        self._space, p = resolve_metric(self.metric, self.p, self.metric_params)
        is_single_output = self._targets.ndim == 1
        if self.adjust and not is_single_output:
            raise InputError("adjust=True requires a single-output y.")
        targets = self._targets if is_single_output else np.zeros(len(self._targets))
        class_count = len(getattr(self, "classes_", ())) if is_single_output else 0
        with limit_threads(self.n_jobs):
            self.index_ = self._space.build_index(
                self._rows, targets, class_count, self.adjust, self.match
            )
        is_plain_minkowski = self.metric == "minkowski" and not self._space.column_scales
        self.effective_metric_ = (
            _METRIC_NAMES.get(p, self.metric) if is_plain_minkowski else self.metric
        )
        self.effective_metric_params_ = {}
        if self.effective_metric_ == "minkowski":
            self.effective_metric_params_ = {"p": p, "w": None} | (self.metric_params or {})
        self.n_samples_fit_ = len(targets)

    def _get_hyperparameters(self) -> tuple[int, Weighting, float]:
        check_parameters(self.n_neighbors, self.weights, self.p)
        metric, metric_params = self._fitted_metric  # The index's coordinates depend on these.
        p = resolve_metric(metric, self.p, metric_params)[1]
        return self.n_neighbors, self.weights or "uniform", p

    def _get_sklearn_parameters(self) -> dict[str, Any]:
        parameters = {name: getattr(self, name) for name in self._sklearn_class._get_param_names()}
        return parameters | {
            "weights": compute_smooth_weights if self.weights == "smooth" else self.weights
        }

    def _get_fallback(self) -> Any:
        return self._fallback.set_params(**self._get_sklearn_parameters())

    def _iterate_queries(self, X: Any) -> Iterator[Floats]:
        """Yield a dense X as one chunk, and a sparse X in chunks."""
        check_is_fitted(self)
        rows = self._rows if X is None else validate_data(self, X, reset=False, **ARRAY_CHECKS)
        row_count, column_count = rows.shape
        chunk_row_count = 1 + _MAX_DENSE_CELLS // column_count if sparse.issparse(X) else row_count
        chunks = (
            rows[start : start + chunk_row_count] for start in range(0, row_count, chunk_row_count)
        )
        return (self._space.transform_rows(chunk, are_queries=True) for chunk in chunks)

    def _compute_votes(self, X: Any, return_class_indices: bool = False) -> Floats:
        """Return values, class probabilities or class indices, stacked horizontally by output."""

        def predict_chunk(queries: Floats) -> Floats:
            hyperparameters = self._get_hyperparameters()
            if X is not None and self._targets.ndim == 1:
                return predict_from_index(
                    self.index_, queries, *hyperparameters, return_class_indices
                )
            if self.adjust:
                raise InputError("adjust=True does not support X=None. Pass the query rows as X.")
            targets = self._get_target_matrix()
            return predict_multioutput(self.index_, queries, targets, *hyperparameters, X is None)

        with limit_threads(self.n_jobs):
            return np.vstack(list(map(predict_chunk, self._iterate_queries(X))))

    def _get_target_matrix(self) -> Any:
        return sparse.csr_array(self._targets.reshape(len(self._targets), -1))


class KNNRegressor(_EngineMixin, KNeighborsRegressor):
    """Predicts the weighted mean target of the k nearest rows, as `KNeighborsRegressor` does.

    n_neighbors: k. Rows tied with the k-th share the remaining weight, so row order never matters.
    weights: "uniform", "distance" (1 / d), "smooth" ((1 + d) ** -6), or a function of each
        query's k sorted distances.
    p: the Minkowski power.
    adjust: adjust each neighbour's target to the query. Requires `Preparer(adjust=True)`.
    match: number of trailing columns, from `Preparer(match=...)`, that must equal the query's.
    n_jobs: number of threads. None uses all cores.
    """

    __module__ = "knn_core"  # A pickle must name only the public path.
    _sklearn_class = KNeighborsRegressor

    def predict(self, X: Any) -> Any:
        """If `X` is None, return leave-one-out predictions for the training rows."""
        if self._fallback:
            return self._get_fallback().predict(X)
        predictions = self._compute_votes(X)
        return predictions[:, 0] if self._targets.ndim == 1 else predictions


class KNNClassifier(_EngineMixin, KNeighborsClassifier):
    """Predicts the class with the most weight among the k nearest rows.

    Takes the parameters of `KNNRegressor`. Ties are broken in favour of the first of `classes_`.
    """

    __module__ = "knn_core"
    _sklearn_class = KNeighborsClassifier
    outputs_2d_ = False

    def predict_proba(self, X: Any) -> Any:
        if self._fallback:
            return self._get_fallback().predict_proba(X)
        y_proba = self._compute_votes(X).round(12).clip(0)
        if not self.outputs_2d_:
            return y_proba
        return np.split(y_proba, np.cumsum(list(map(len, self.classes_)))[:-1], axis=1)

    def predict(self, X: Any) -> NDArray[Any]:
        if self._fallback:
            return np.asarray(self._get_fallback().predict(X))
        if self.outputs_2d_:
            outputs = zip(self.classes_, self.predict_proba(X), strict=True)
            return np.column_stack(
                [classes[y_proba.argmax(axis=1)] for classes, y_proba in outputs]
            )
        if X is None:
            return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])
        class_indices = self._compute_votes(X, return_class_indices=True)[:, 0]
        return np.asarray(self.classes_[class_indices.astype(np.int64)])

    def _encode_targets(self, targets: Any) -> Any:
        if targets.shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected. Use ravel()."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        check_classification_targets(targets)
        columns = targets.reshape(len(targets), -1).T
        classes, codes = zip(
            *(np.unique(column, return_inverse=True) for column in columns), strict=True
        )
        self.outputs_2d_ = len(classes) > 1
        self.classes_: Any = list(classes) if self.outputs_2d_ else classes[0]
        return np.column_stack(codes) if self.outputs_2d_ else codes[0]

    def _get_target_matrix(self) -> Any:
        columns = self._targets.reshape(len(self._targets), -1).T
        one_hot_blocks = [sparse.eye_array(codes.max() + 1).tocsr()[codes] for codes in columns]
        return sparse.hstack(one_hot_blocks, "csr")
