"""The recipe: all user-set parameters. A parameter that is None is inferred for each table."""

from typing import Any, Self

import msgspec

from knn_core.limits import MAX_ADDED_COLUMNS
from knn_core.recipe.frozen_config import ChoiceEnum, FrozenConfig
from knn_core.recipe.grid import Grid
from knn_core.recipe.model_config import Hyperparameters
from knn_core.recipe.reading import ReadOptions
from knn_core.recipe.validation import Validation
from knn_core.runtime.errors import InputError
from knn_core.runtime.limit_checks import require_at_most


class Task(ChoiceEnum):
    REGRESSION = "regression"
    CLASSIFICATION = "classification"


class TargetingConfig(FrozenConfig, frozen=True):
    """Parameters for selecting rows for targeting in binary classification.

    `catch_value` is the value of a true positive and `call_cost` the cost of one action. Each is
    a number or a column name.
    """

    budget: int | None = None
    catch_value: float | str | None = None
    call_cost: float | str | None = None

    def validate_fields(self) -> None:
        amounts = (self.budget, self.catch_value, self.call_cost)
        if not all(0 <= amount < 1e100 for amount in amounts if isinstance(amount, int | float)):
            raise InputError("A budget, a value and a cost cannot be negative.")


Campaign = TargetingConfig  # Alias for pickles from earlier releases.


class Recipe(FrozenConfig, frozen=True):
    reading: ReadOptions = ReadOptions()
    # The formulas of the added columns by column name, in evaluation order.
    add: dict[str, str] = msgspec.field(default_factory=dict)
    where: str | None = None
    target: str | None = None
    task: Task | None = None
    features: tuple[str, ...] | None = None
    # `leave_out` and `also_use` modify the inferred features, without disabling inference.
    leave_out: tuple[str, ...] = ()
    also_use: tuple[str, ...] = ()
    # Maps a column name to whether its value is known before the target. A column that is
    # suspected of target leakage is excluded until it has an entry.
    known_before: dict[str, bool] = msgspec.field(default_factory=dict)
    validation: Validation = Validation()
    tuning: Hyperparameters = Hyperparameters()
    metric: str | None = None
    positive: str | None = None  # The positive class in binary classification.
    threshold: float | None = None  # The minimum probability at which `positive` is predicted.
    campaign: TargetingConfig = TargetingConfig()
    grid: Grid = Grid()

    def validate_fields(self) -> None:
        require_at_most(len(self.add), MAX_ADDED_COLUMNS, "added columns", "Add fewer.")
        if not all(name.strip() and formula.strip() for name, formula in self.add.items()):
            raise InputError("An added column needs both a name and a formula.")
        if self.threshold is not None and not 0 < self.threshold < 1:
            raise InputError(f"The threshold must be between 0 and 1, not {self.threshold}.")

    def change(self, **parameters: Any) -> Self:
        """Setting `features` also resets `leave_out` and `also_use`, unless they are passed."""
        for name in ("target", "positive"):  # A DataFrame's labels may be numbers.
            if parameters.get(name) is not None:
                parameters[name] = str(parameters[name])
        if isinstance(parameters.get("where"), str):
            parameters["where"] = parameters["where"].strip() or None
        if isinstance(parameters.get("match"), str):
            parameters["match"] = [parameters["match"]]
        if "features" in parameters:
            features = parameters["features"]
            if isinstance(features, str):
                features = [features]
            parameters["features"] = None if features is None else list(map(str, features))
            parameters = {"leave_out": (), "also_use": ()} | parameters
        return super().change(**parameters)
