"""Parameters of the train/test split and of cross-validation."""

import math

from knn_core.limits import MAX_FOLDS
from knn_core.recipe.frozen_config import FrozenConfig
from knn_core.runtime.errors import InputError


class Validation(FrozenConfig, frozen=True):
    test_share: float = 0.2
    folds: int = 5
    seed: int = 0
    # Rows with equal values in this column are in the same partition. None infers the column.
    group: str | None = None
    forward: bool | None = None  # Use a time-series split: train on earlier rows, score later ones.
    time: str | None = None  # The sort column of a time-series split. None uses file order.
    horizon: float | None = None  # The forecast horizon, in days, units of `time`, or rows.
    known_subjects: bool = False  # New rows belong to known subjects, so `group` is not inferred.
    near_copies: bool = True  # Keep near-duplicates in the same partition, like exact duplicates.

    def validate_fields(self) -> None:
        if not 0.01 <= self.test_share <= 0.5:
            raise InputError(
                f"The test size (test_share) must be from 0.01 to 0.5, not {self.test_share}."
            )
        if not 2 <= self.folds <= MAX_FOLDS:
            raise InputError(
                f"The number of folds must be from 2 to {MAX_FOLDS}, not {self.folds}."
            )
        if self.horizon is not None and not 0 < self.horizon < math.inf:
            raise InputError(f"The horizon must be above 0, not {self.horizon}.")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"The seed must be from 0 to {2**32 - 1}, not {self.seed}.")
