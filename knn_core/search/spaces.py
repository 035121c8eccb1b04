"""The scikit-learn metrics that reduce to a Minkowski distance on transformed rows."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from knn_core.runtime.arrays import Floats
from knn_core.runtime.errors import InputError, UnsupportedByEngineError
from knn_core.search.engine.index import Index, to_kernel_array
from knn_core.search.engine.matched import MatchedIndex

_P_BY_METRIC = {
    **dict.fromkeys(("manhattan", "cityblock", "l1"), 1.0),
    **dict.fromkeys(("euclidean", "l2", "sqeuclidean", "cosine"), 2.0),
    **dict.fromkeys(("chebyshev", "infinity"), math.inf),
}
_SQUARED_DISTANCE_SCALES = {"sqeuclidean": 1.0, "cosine": 0.5}
# Size limits for converting a sparse matrix of low density to a dense one.
_MAX_DENSIFIED_CELLS = 20_000_000
_MAX_DENSIFIED_COLUMNS = 300


@dataclass(frozen=True)
class MetricSpace:
    """The transforms of rows and distances that reduce a metric to a Minkowski distance."""

    is_cosine: bool = False
    squared_distance_scale: float = 0.0  # If nonzero, the metric is this factor * distance ** 2.
    column_scales: tuple[float, ...] = ()  # One factor per column, for a weighted metric.

    def transform_rows(self, rows: Any, are_queries: bool = False) -> Floats:
        if sparse.issparse(rows) and not (are_queries or _should_densify_rows(rows)):
            raise UnsupportedByEngineError(
                f"a sparse matrix of shape {rows.shape} has too few nonzero values to convert "
                "to a dense array"
            )
        rows = to_kernel_array(rows.toarray() if sparse.issparse(rows) else rows)
        if self.column_scales:
            if len(self.column_scales) != rows.shape[1]:
                raise UnsupportedByEngineError(
                    f"metric_params['w'] has {len(self.column_scales)} weights, "
                    f"but X has {rows.shape[1]} columns"
                )
            return to_kernel_array(rows * self.column_scales)
        if not self.is_cosine:
            return to_kernel_array(rows)
        # A zero row has cosine distance 1 to every row, even to another zero row. Zero queries and
        # zero training rows therefore become unit vectors on two separate extra axes.
        zero_row_axes = np.outer(~rows.any(axis=1), [are_queries, not are_queries])
        return to_kernel_array(np.hstack([normalize(rows), zero_row_axes]))

    def build_index(
        self, rows: Any, targets: Any, class_count: int, adjust: bool, match: int
    ) -> Index:
        if (adjust or match) and self != MetricSpace():
            raise InputError(
                f"adjust={adjust!r} with match={match!r} requires an unweighted Minkowski metric."
            )
        coordinates = self.transform_rows(rows)
        if match:
            return MatchedIndex(coordinates, targets, class_count, adjust, match)
        return Index(coordinates, targets, class_count, adjust, self.squared_distance_scale)


def _should_densify_rows(rows: Any) -> bool:
    """Return False for large, low-density rows, such as word counts: a sparse product is faster."""
    cell_count = math.prod(rows.shape)
    is_small = cell_count <= _MAX_DENSIFIED_CELLS and (
        rows.shape[1] <= _MAX_DENSIFIED_COLUMNS or cell_count <= 20 * rows.nnz
    )
    return bool(is_small or cell_count <= 5 * rows.nnz)


def resolve_metric(
    metric: Any, p: Any, metric_params: dict[str, Any] | None
) -> tuple[MetricSpace, float]:
    """Return the space and the Minkowski p for `metric`, or raise `UnsupportedByEngineError`."""
    params = dict(metric_params or {})
    if isinstance(metric, str) and metric in _P_BY_METRIC and not params:
        space = MetricSpace(
            is_cosine=metric == "cosine",
            squared_distance_scale=_SQUARED_DISTANCE_SCALES.get(metric, 0.0),
        )
        return space, _P_BY_METRIC[metric]
    p = params.pop("p", p)
    weights = params.pop("w", None)
    if metric != "minkowski" or params:
        raise UnsupportedByEngineError(
            f"the metric {metric!r} with {params or 'no'} parameters is not supported by the k-NN "
            "Lab engine"
        )
    if not isinstance(p, Real) or not float(p) >= 1:
        raise UnsupportedByEngineError(f"p={p!r} is not a number >= 1")
    if weights is None:
        return MetricSpace(), float(p)
    if math.isinf(p) or np.ndim(weights) != 1 or not np.min(weights) >= 0:
        raise UnsupportedByEngineError(
            f"metric_params['w'] must be 1-dimensional and non-negative, with a finite p (p={p!r})"
        )
    return MetricSpace(column_scales=tuple(np.power(weights, 1 / float(p)).tolist())), float(p)
