"""Display state of the pages. It affects no computed result, so it is not in the undo history."""

from typing import Any, Self

import msgspec

from knn_core.recipe.frozen_config import FrozenConfig
from knn_core.recipe.model_config import ModelConfig, Scaling
from knn_core.recipe.recipe import Recipe


class ViewState(FrozenConfig, frozen=True):
    """A page uses its default for a field that is None or invalid for the current table.

    The field names are stored in links and autosaves.
    """

    presenting: bool = False
    lesson: tuple[ModelConfig, ModelConfig] | None = None  # The baseline and the comparison.
    column: str | None = None  # The column whose type is being edited on the Data page.
    filter_column: str | None = None
    filter_operator: str | None = None
    drafts: dict[str, Any] = msgspec.field(default_factory=dict)  # Input that is not yet applied.
    last_scaling: Scaling = Scaling.Z_SCORE  # Restored when "Standardize" is enabled again.
    training_score: bool = False
    x_feature: str | None = None  # The axes of the decision surface.
    y_feature: str | None = None
    query_point: tuple[float, float] | None = None  # Normalized to [0, 1] on each axis.
    class_step: int = 1
    class_recipe: Recipe | None = None  # Overrides the course step's recipe after an edit.
    weighted_feature: str | None = None
    evaluate_view: str | None = None
    top_count: int | None = None  # The number of top-ranked rows selected for targeting.
    predict_view: str | None = None
    varied_feature: str | None = None
    with_reasons: bool = False
    passthrough_columns: tuple[str, ...] = ()
    report_rows: bool = False
    only_used_columns: bool = False

    def discard_drafts(self, *keys: str) -> Self:
        """Return a copy without the drafts `keys` and their errors."""
        discarded_keys = {*keys, *map(get_error_key, keys)}
        return self.change(
            drafts={key: value for key, value in self.drafts.items() if key not in discarded_keys}
        )


def get_error_key(key: str) -> str:
    """Return the entry of `ViewState.drafts` that stores the error for the draft `key`."""
    return f"error {key}"
