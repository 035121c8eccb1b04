"""The configuration of one model, as held by the sliders, a pin or a heatmap cell."""

import math

import msgspec

from knn_core.limits import MAX_K
from knn_core.recipe.frozen_config import ChoiceEnum, FrozenConfig
from knn_core.runtime.errors import InputError
from knn_core.runtime.text import format_list


class Scaling(ChoiceEnum):
    NONE = "none"
    Z_SCORE = "z-score"
    MIN_MAX = "min-max"
    LEARNED = "learned"


WEIGHTS = ("uniform", "distance", "smooth")
SLIDER_P_VALUES = (1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 10.0, math.inf)
SLIDER_MAX_K = 100  # One neighbour search yields the predictions for every k <= this value.


class Hyperparameters(FrozenConfig, frozen=True):
    scaling: Scaling = Scaling.Z_SCORE
    k: int = 5
    weights: str = "uniform"
    p: float = 2.0
    drop_gaps: bool = False  # Drop rows with a missing feature value instead of imputing it.
    # Maps a feature name to the factor that is applied to its learned weight.
    multipliers: dict[str, float] = msgspec.field(default_factory=dict)
    adjust: bool = False  # Adjust each neighbour's target for its differences from the query.
    # Columns in which neighbours must equal the query, if at least k training rows match.
    match: tuple[str, ...] = ()

    def validate_fields(self) -> None:
        if self.weights not in WEIGHTS:
            raise InputError(f"Choose weights from {format_list(WEIGHTS, 'or')}.")
        if not (1 <= self.k <= MAX_K and self.p >= 1):
            raise InputError(
                f"k must be from 1 to {MAX_K:,} and p at least 1, not {self.k} and {self.p}."
            )
        if not all(0 <= multiplier <= 100 for multiplier in self.multipliers.values()):
            raise InputError("A weight's multiplier must be from 0 to 100.")


class PreprocessorConfig(FrozenConfig, frozen=True):
    """The hyperparameters that affect preprocessing."""

    scaling: Scaling
    multipliers: dict[str, float] = msgspec.field(default_factory=dict)
    adjust: bool = False
    match: tuple[str, ...] = ()


class ModelConfig(Hyperparameters, frozen=True):
    """The resolved hyperparameters and the features that they apply to."""

    features: tuple[str, ...] = ()

    @property
    def preprocessor_config(self) -> PreprocessorConfig:
        return PreprocessorConfig(self.scaling, self.multipliers, self.adjust, self.match)

    @property
    def hyperparameters(self) -> Hyperparameters:
        return Hyperparameters(*(getattr(self, name) for name in Hyperparameters.__struct_fields__))
