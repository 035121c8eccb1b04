"""The combined encoder of all features, which maps a table's rows to the engine's input."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from knn_core.encoders.adjustment_model import AdjustmentModel
from knn_core.encoders.base import ColumnType, Encoder, FitContext
from knn_core.encoders.geolocation import rescale_geolocations
from knn_core.encoders.learned import LearnedEncoder
from knn_core.encoders.matching import MatchEncoder
from knn_core.encoders.numeric import NumericEncoder
from knn_core.encoders.registry import decode_encoder
from knn_core.recipe.model_config import Scaling
from knn_core.runtime.arrays import Floats
from knn_core.runtime.fingerprint import Fingerprinted
from knn_core.runtime.limit_checks import require_encoded_cells

GROUP_INDEX_NAME = "group"  # Name of a frame index that holds the group IDs for splitting.
_MIN_MISSING_COUNT = 3  # Minimum number of missing values in a mostly missing row.


@dataclass(frozen=True, eq=False)
class TableEncoder(Fingerprinted):
    columns: dict[Any, Encoder]
    multipliers: dict[Any, float] = field(default_factory=dict)  # Factors on the learned weights.
    match_encoders: dict[Any, MatchEncoder] = field(default_factory=dict)
    adjustment_model: AdjustmentModel | None = None

    def with_adjustment(self, model: AdjustmentModel) -> Self:
        excluded_columns = [name for name, multiplier in self.multipliers.items() if not multiplier]
        return replace(self, adjustment_model=model.exclude_columns(excluded_columns))

    def with_matching(self, frame: pd.DataFrame, names: Sequence[Any]) -> Self:
        """Fit the encoders of the columns `names` on the training rows in `frame`."""
        diameter = float(np.ptp(self.compute_coordinates(frame, self.columns), axis=0).sum())
        encoders = {name: MatchEncoder.fit(frame[name], diameter) for name in names}
        return replace(self, match_encoders=encoders)

    def to_dict(self) -> dict[str, Any]:
        return {
            "columns": {name: encoder.to_dict() for name, encoder in self.columns.items()},
            "multipliers": dict(self.multipliers),
            "match_encoders": {name: asdict(match) for name, match in self.match_encoders.items()},
            "adjustment_model": self.adjustment_model and self.adjustment_model.to_dict(),
        }

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        return cls(
            {name: decode_encoder(encoder) for name, encoder in state["columns"].items()},
            state["multipliers"],
            {name: MatchEncoder(**match) for name, match in state["match_encoders"].items()},
            state["adjustment_model"] and AdjustmentModel.from_dict(state["adjustment_model"]),
        )

    def transform(self, frame: pd.DataFrame, known_features: Collection[Any]) -> Floats:
        """Return the coordinates, then the match columns, then the adjustment model's output."""
        blocks = [self.compute_coordinates(frame, known_features)]
        for name, encoder in self.match_encoders.items():
            if name in known_features:
                blocks.append(encoder.transform(frame[name]))
        if self.adjustment_model:
            blocks.append(self.adjustment_model.predict(frame, known_features))
        return np.hstack(blocks) if len(blocks) > 1 else blocks[0]

    def compute_coordinates(self, frame: pd.DataFrame, known_features: Collection[Any]) -> Floats:
        """Columns that are not in `known_features` are excluded from the distance."""
        encoders = {
            name: encoder for name, encoder in self.columns.items() if name in known_features
        }
        require_encoded_cells(len(frame) * sum(encoder.width for encoder in encoders.values()))
        blocks = {name: encoder.transform(frame[name]) for name, encoder in encoders.items()}
        if not (score_width := self._score_width):
            return _stack_columns([*blocks.values(), *_encode_missing_rows(frame, encoders)])
        scaled_blocks = [block * self.multipliers.get(name, 1) for name, block in blocks.items()]
        score = np.sum([block[:, -score_width:] for block in scaled_blocks], axis=0)
        if self.adjustment_model:
            # The adjustment replaces the score. A zero column keeps the output non-empty.
            score = np.zeros((len(frame), 1))
        return np.hstack([*(block[:, :-score_width] for block in scaled_blocks), score])

    def get_weights(self) -> dict[Any, float]:
        """Return each column's learned weight times its multiplier. A zero weight excludes it."""
        return {
            name: encoder.weight * self.multipliers.get(name, 1)
            for name, encoder in self.columns.items()
            if isinstance(encoder, LearnedEncoder)
        }

    def describe(self) -> list[str]:
        """Return a name for each column of `transform`. Names may repeat."""
        names = []
        for name, encoder in self.columns.items():
            names += encoder.describe(str(name))
        score_width = min(self._score_width, 1) if self.adjustment_model else self._score_width
        names += ["additive score"] * score_width
        if any(_get_missing_penalties(self.columns).values()):
            names.append("mostly missing")
        names += map(str, self.match_encoders)
        if self.adjustment_model:
            names += ["expected"] * max(len(self.adjustment_model.intercept), 2)
        return names

    @property
    def _score_width(self) -> int:
        first_encoder = next(iter(self.columns.values()))
        return first_encoder.score_width if isinstance(first_encoder, LearnedEncoder) else 0


def fit_column_encoders(
    frame: pd.DataFrame, column_types: Mapping[Any, ColumnType], context: FitContext
) -> dict[Any, Encoder]:
    """Fit an encoder for each column of `frame`. `Scaling.LEARNED` is not supported."""
    encoders: dict[Any, Encoder] = {
        name: column_types[name].encoder_class.fit(frame[name], context) for name in frame
    }
    if context.scaling == Scaling.NONE:
        return encoders
    numeric_encoders = {
        name: encoder for name, encoder in encoders.items() if isinstance(encoder, NumericEncoder)
    }
    numeric_encoders |= rescale_geolocations(numeric_encoders, frame)
    if 0 < _is_mostly_missing(frame[list(numeric_encoders)].isna().to_numpy()).mean() < 0.5:
        numeric_encoders = {
            name: replace(encoder, missing_penalty=float(encoder.transform(frame[name]).std()))
            for name, encoder in numeric_encoders.items()
        }
    return encoders | numeric_encoders


def _stack_columns(blocks: list[Floats]) -> Floats:
    """Like `hstack`, but in chunks of rows for CPU cache locality."""
    stacked_blocks = np.empty((len(blocks[0]), sum(block.shape[1] for block in blocks)))
    chunk_row_count = max(1024, (1 << 15) // max(1, stacked_blocks.shape[1]))
    for start in range(0, len(stacked_blocks), chunk_row_count):
        rows = slice(start, start + chunk_row_count)
        np.concatenate([block[rows] for block in blocks], axis=1, out=stacked_blocks[rows])
    return stacked_blocks


def _is_mostly_missing(is_missing: Any) -> Any:
    return is_missing.sum(axis=1) >= max(_MIN_MISSING_COUNT, is_missing.shape[1] // 2 + 1)


def _get_missing_penalties(encoders: dict[Any, Encoder]) -> dict[Any, float]:
    return {
        name: encoder.missing_penalty
        for name, encoder in encoders.items()
        if isinstance(encoder, NumericEncoder)
    }


def _encode_missing_rows(frame: pd.DataFrame, encoders: dict[Any, Encoder]) -> list[Floats]:
    """Return the extra coordinate that separates mostly missing rows, if it is in use.

    After median imputation, such a row would lie at the center and be every row's neighbour.
    """
    penalties = _get_missing_penalties(encoders)
    if not any(penalties.values()):
        return []
    is_missing = frame[list(penalties)].isna().to_numpy()
    return [
        (is_missing @ np.array(list(penalties.values())) * _is_mostly_missing(is_missing))[:, None]
    ]
