"""The regression model from which neighbour adjustments and reasons are derived.

Its score is a sum of each column's main effect and of pairwise interactions.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from knn_core.encoders.learned import LearnedEncoder
from knn_core.encoders.registry import decode_encoder
from knn_core.runtime.arrays import Floats
from knn_core.runtime.executor import limit_blas_threads
from knn_core.runtime.fingerprint import Fingerprinted

type Link = Literal["plain", "root", "log", "classes"]
_PROBABILITY_SMOOTHING = 0.02  # Bounds a neighbour's weight f(query) / f(neighbor).
_MAX_CELLS_PER_CHUNK = 4_000_000


class Terms(NamedTuple):
    effects: Floats  # row x column x score
    interaction_features: Floats  # row x interaction feature
    half_gradients: Floats  # row x interaction feature x score: half the score's derivative.

    @property
    def scores(self) -> Floats:
        interactions = np.einsum("rf,rfs->rs", self.interaction_features, self.half_gradients)
        return np.asarray(self.effects.sum(axis=1) + interactions)


@dataclass(frozen=True, eq=False)
class AdjustmentModel(Fingerprinted):
    encoders: dict[str, LearnedEncoder]  # Each outputs main effects, then interaction features.
    interaction_weights: Floats  # feature x feature x score; symmetric, and 0 within a column.
    intercept: list[float]  # One value for regression, or one per class.
    training_range: list[float]  # For regression: the minimum and maximum training score.
    link: Link
    shift: float = 0.0  # Added to the target before its logarithm or square root.

    def __post_init__(self) -> None:
        feature_count = len(self.interaction_weights)
        shape = (feature_count, feature_count, len(self.intercept))
        weights = np.reshape(self.interaction_weights, shape)
        object.__setattr__(self, "interaction_weights", np.ascontiguousarray(weights))
        super().__post_init__()

    def to_dict(self) -> dict[str, Any]:
        return {
            "encoders": {name: encoder.to_dict() for name, encoder in self.encoders.items()},
            "interaction_weights": self.interaction_weights.tolist(),
            "intercept": self.intercept,
            "training_range": self.training_range,
            "link": self.link,
            "shift": self.shift,
        }

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        encoders: Any = {
            name: decode_encoder(encoder) for name, encoder in state["encoders"].items()
        }
        return cls(**state | {"encoders": encoders})

    @limit_blas_threads
    def compute_terms(self, frame: pd.DataFrame, known_features: Collection[str]) -> Terms:
        """A column that is not in `known_features` contributes its mean effect, which is zero."""
        score_count = len(self.intercept)
        blocks = [
            encoder.transform(frame[name])
            if name in known_features
            else np.zeros((len(frame), encoder.width))
            for name, encoder in self.encoders.items()
        ]
        effects = np.stack([block[:, :score_count] for block in blocks], axis=1)
        features = np.hstack([block[:, score_count:] for block in blocks])
        return Terms(effects, features, np.tensordot(features, self.interaction_weights, 1))

    def exclude_columns(self, names: Collection[str]) -> Self:
        """Return a model in which the columns `names` contribute nothing."""
        zeroed_encoders = {
            name: replace(encoder, coordinates=np.zeros_like(encoder.coordinates))
            for name, encoder in self.encoders.items()
            if name in names
        }
        return replace(self, encoders=self.encoders | zeroed_encoders)

    def predict(self, frame: pd.DataFrame, known_features: Collection[str]) -> Floats:
        """Return the output of `invert_link` for each row."""
        cells_per_row = (len(self.encoders) + len(self.interaction_weights)) * len(self.intercept)
        chunk_row_count = 1 + _MAX_CELLS_PER_CHUNK // cells_per_row
        chunks = (
            frame.iloc[start : start + chunk_row_count]
            for start in range(0, len(frame) or 1, chunk_row_count)
        )
        scores = (self.compute_terms(chunk, known_features).scores for chunk in chunks)
        return np.vstack(list(map(self.invert_link, scores)))

    def invert_link(self, scores: Floats) -> Floats:
        """Return class probabilities, or for regression the expected value and residual scale."""
        scores = scores + self.intercept
        if self.link == "classes":
            odds = np.exp(scores - scores.max(axis=1, keepdims=True))
            probabilities = odds / odds.sum(axis=1, keepdims=True)
            min_probability = _PROBABILITY_SMOOTHING / len(self.intercept)
            return np.asarray(probabilities * (1 - _PROBABILITY_SMOOTHING) + min_probability)
        score = scores[:, 0].clip(self.training_range[0], self.training_range[1])
        if self.link == "plain":
            return np.column_stack([score, np.ones(len(score))])
        if self.link == "log":
            return np.column_stack([np.exp(score) - self.shift, np.exp(score)])
        return np.column_stack([score**2 - self.shift, score])

    def attribute_differences(self, queries: Terms, references: Terms, weights: Any) -> Floats:
        """Decompose the score differences between `queries` and `references` by column.

        `weights` is query x reference, and the result is query x column x score. An interaction's
        difference is decomposed exactly: each factor's change times the other factor's mean.
        """

        def sum_weighted(values: Floats) -> Floats:
            flat_values = values.reshape(len(values), int(np.prod(values.shape[1:])))
            return np.reshape(weights @ flat_values, (len(queries.effects), *values.shape[1:]))

        total_weights = np.reshape(weights.sum(axis=1), (-1, 1, 1))
        query_features = queries.interaction_features[:, :, None]
        reference_features = references.interaction_features[:, :, None]
        feature_contributions = (
            (query_features * total_weights - sum_weighted(reference_features))
            * queries.half_gradients
            + query_features * sum_weighted(references.half_gradients)
            - sum_weighted(reference_features * references.half_gradients)
        )
        column_contributions = queries.effects * total_weights - sum_weighted(references.effects)
        feature_counts = [encoder.width - len(self.intercept) for encoder in self.encoders.values()]
        for feature, column in enumerate(np.repeat(np.arange(len(self.encoders)), feature_counts)):
            column_contributions[:, column] += feature_contributions[:, feature]
        return np.asarray(column_contributions)
