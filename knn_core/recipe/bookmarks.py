"""User state saved with the recipe: pinned recipes, what-if scenarios and the report's text."""

from datetime import datetime
from typing import Any

import msgspec

from knn_core.limits import MAX_PINS
from knn_core.recipe.frozen_config import FrozenConfig
from knn_core.recipe.recipe import Recipe
from knn_core.runtime.limit_checks import require_at_most

Cell = float | str | None  # A date is stored as an ISO 8601 string.


class Scenario(FrozenConfig, frozen=True):
    """A what-if query: a base row and the user's changes to it."""

    row: int | None = None  # Index of the base row in the table; None for a typical row.
    edits: dict[str, Cell] = msgspec.field(default_factory=dict)  # A None value is imputed.
    unknown: tuple[str, ...] = ()  # Features that are excluded from the distance.
    excluded_neighbors: tuple[int, ...] = ()  # Rows that are excluded from the prediction.

    def with_edit(self, column: str, value: Any) -> Scenario:
        """Return a copy with `column` set to `value`, or marked unknown if `value` is None."""
        if value is None:
            return self.change(unknown=sorted({*self.unknown, column}))
        unknown_features = [name for name in self.unknown if name != column]
        return self.change(edits={**self.edits, column: to_cell(value)}, unknown=unknown_features)


def to_cell(value: Any) -> Cell:
    if isinstance(value, datetime):
        return value.isoformat()
    return value if value is None or isinstance(value, str) else float(value)


class Pin(Recipe, frozen=True):
    """A named snapshot of the target, the features and the hyperparameters."""

    name: str = ""


class Bookmarks(FrozenConfig, frozen=True):
    pins: tuple[Pin, ...] = ()  # Most recent first.
    scenarios: tuple[Scenario, ...] = ()
    open_scenario: Scenario | None = None  # The scenario shown in the what-if form.
    report_title: str = ""
    report_note: str = ""

    def validate_fields(self) -> None:
        require_at_most(len(self.pins), MAX_PINS, "pins", "Remove one first.")
        require_at_most(len(self.scenarios), MAX_PINS, "scenarios", "Remove one first.")
