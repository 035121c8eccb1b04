"""Fitted encoders and the search engine over a set of rows. It needs no target."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from knn_core.dataset.dataset import Dataset
from knn_core.encoders.base import FitContext
from knn_core.encoders.numeric import to_numeric
from knn_core.encoders.table_encoder import TableEncoder, fit_column_encoders
from knn_core.limits import MAX_K
from knn_core.recipe.model_config import Hyperparameters, Scaling
from knn_core.runtime.arrays import Floats, Ints
from knn_core.runtime.cache import CacheNamespace, memoize, memoize_large
from knn_core.runtime.fingerprint import Fingerprinted
from knn_core.search.engine.index import Index
from knn_core.search.queries import NeighborLists, list_neighbors
from knn_core.search.spaces import MetricSpace
from knn_core.validation.target import Target

_DISTANCE_SAMPLE_SIZE = 128

# The features that contribute to the distance, or None for all of them.
type KnownFeatures = Sequence[str] | None


@dataclass(frozen=True, eq=False)
class NeighborIndex(Fingerprinted):
    """Construction is cheap: the engine is built lazily and then cached."""

    dataset: Dataset
    rows: Ints  # The table positions that can be neighbours.
    encoder: TableEncoder

    @classmethod
    def fit(cls, dataset: Dataset, rows: Ints, scaling: Scaling = Scaling.Z_SCORE) -> Self:
        """Fit the encoders without a target. `Scaling.LEARNED` is not supported."""
        frame, context = dataset.frame.take(rows), FitContext(scaling)
        encoders = fit_column_encoders(frame, dataset.schema.get_types(), context)
        return cls(dataset, rows.copy(), TableEncoder(encoders))

    @property
    def namespace(self) -> CacheNamespace:
        return self.dataset.namespace

    def transform(self, frame: pd.DataFrame, known_features: KnownFeatures = None) -> Floats:
        return self.encoder.transform(frame, known_features or self.dataset.names)

    def get_engine(
        self, known_features: KnownFeatures = None, target: Target | None = None
    ) -> Index:
        """Return the search index. If `target` is given, it aggregates the targets per point."""
        return self._build_engine(sorted(known_features or self.dataset.names), target)

    def list_neighbors(
        self,
        frame: pd.DataFrame,
        hyperparameters: Hyperparameters,
        known_features: KnownFeatures = None,
        target: Target | None = None,
        **list_limits: int | None,
    ) -> NeighborLists:
        """Return each row's neighbours as table positions. `list_limits` truncate the lists."""
        k, weights, p = hyperparameters.k, hyperparameters.weights, hyperparameters.p
        engine, queries = (
            self.get_engine(known_features, target),
            self.transform(frame, known_features),
        )
        neighbors = list_neighbors(engine, queries, k, weights, p, **list_limits)
        return neighbors._replace(rows=self.rows[neighbors.rows])

    @memoize
    def compute_value_range(self, name: str) -> tuple[float, float]:
        values = pd.Series(to_numeric(self.dataset[name].take(self.rows)))
        return values.min(), values.max()

    @memoize
    def estimate_neighbor_distance(
        self, known_features: Sequence[str], p: float, target: Target | None = None
    ) -> float:
        """Estimate the 99th percentile of the nearest-neighbour distance between distinct rows."""
        engine = self.get_engine(known_features, target).copy_with_unit_counts()
        points = engine.tree.order
        # Identical rows form one point per class, so up to `class_count` are at distance 0.
        k = min(len(points), engine.point_targets.class_count + 1, MAX_K)
        sample_rows = engine.tree.rows[points[:: 1 + len(points) // _DISTANCE_SAMPLE_SIZE]]
        nearest_distances = []
        for block in engine.find_neighbors(engine.prepare_queries(sample_rows), k, p):
            distances = np.where(block.distances > 0, block.distances, np.inf)
            nearest_distances.append(np.minimum.reduceat(distances, block.offsets[:-1]))
        return float(np.quantile(np.concatenate(nearest_distances), 0.99, method="lower"))

    @memoize_large
    def _build_engine(self, known_features: list[str], target: Target | None) -> Index:
        coordinates = self.encoder.transform(
            self.dataset.frame[known_features].take(self.rows), known_features
        )
        return MetricSpace().build_index(
            coordinates,
            target.values[self.rows] if target else np.zeros(len(self.rows)),
            len(target.classes) if target else 0,
            self.encoder.adjustment_model is not None,
            len(self.encoder.match_encoders.keys() & known_features),
        )
