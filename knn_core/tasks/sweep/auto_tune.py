"""Auto-tune: one sweep that includes the learned distance."""

from collections.abc import Callable

from knn_core.recipe.grid import GridPart, GridParts, generate_k_values
from knn_core.recipe.model_config import Scaling
from knn_core.tasks.sweep.result import SweepResult

# The distance is learned for smooth weights and p = 1. A larger grid would mostly overfit.
AUTO_GRID: GridParts = (
    GridPart(generate_k_values(1, 150), ps=(1.0, 2.0)),
    GridPart(
        generate_k_values(1, 150), ("distance", "smooth"), (1.0,), (Scaling.LEARNED,), (False, True)
    ),
)
_MIN_RELATIVE_GAIN = 0.001


def run_auto_sweep(sweep_grid: Callable[[GridParts], SweepResult]) -> SweepResult:
    result = sweep_grid(AUTO_GRID)
    while result.extended_grid and _is_improving(result):
        result = sweep_grid(result.extended_grid)
    return result


def _is_improving(result: SweepResult) -> bool:
    """Require `_MIN_RELATIVE_GAIN`: with smooth weights, a larger k often gains negligibly."""
    scores, k_values = result.selection_scores, result.cells["k"].to_numpy()
    gain = scores[result.best] - scores[k_values < k_values.max()].max()
    return bool(gain > _MIN_RELATIVE_GAIN * abs(scores[result.best]))
