"""The result of a sweep."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from knn_core.recipe.grid import GridParts, extend_grid, get_max_k
from knn_core.recipe.model_config import ModelConfig, Scaling
from knn_core.recipe.recipe import Recipe
from knn_core.runtime.arrays import Floats, Mask
from knn_core.runtime.display import Displayable
from knn_core.runtime.fingerprint import Fingerprinted, freeze_arrays
from knn_core.validation.metrics import Metric

AXES = ("k", "p", "weights", "scaling", "adjust")  # In cell order: the last varies fastest.


@dataclass(frozen=True, eq=False, repr=False)
class SweepResult(Fingerprinted, Displayable):
    recipe: Recipe  # The recipe at the time of the sweep, which the user can restore.
    target: str
    data_fingerprint: str
    base_config: ModelConfig  # The features, `drop_gaps` and `match` of every cell.
    metric: Metric
    grid: GridParts
    fold_scores: Floats  # cell x fold, with error metrics not negated; NaN while pending.
    baseline: float
    max_k: int
    is_k_capped: bool = False
    seconds: float = 0.0
    brier_scores: Floats | None = None  # cell x fold, negated. If set, they determine `best`.
    # The remaining fields describe an estimate, whose `fold_scores` are those of sample batches.
    sample_size: int = 0
    is_latest_period: bool = False  # Whether the sample is only from the latest period.
    relative_uncertainty: float = 0.0  # Relative error in addition to the variance between batches.

    @cached_property
    def cells(self) -> pd.DataFrame:
        rows = [
            (k, weighting, p, str(scaling), adjust)
            for k, p, weighting, scaling, adjust in list_cells(self.grid)
        ]
        return pd.DataFrame(rows, columns=["k", "weights", "p", "scaling", "adjust"])

    @cached_property
    def scores(self) -> Floats:
        return freeze_arrays(np.asarray(self.fold_scores.mean(axis=1)))

    @cached_property
    def error_margins(self) -> Floats:
        """The half-width of each estimate's 95% interval. It is NaN if there is only one batch."""
        from scipy.special import stdtrit  # Lazy: loading a project must not import SciPy.

        batch_count = self.fold_scores.shape[1]
        deviations = pd.DataFrame(self.fold_scores).std(axis=1).to_numpy()
        sampling_error = stdtrit(batch_count - 1, 0.975) * deviations / batch_count**0.5
        return np.asarray(np.hypot(sampling_error, self.relative_uncertainty * self.scores))

    @cached_property
    def selection_scores(self) -> Floats:
        """The scores by which the best cell is selected. Higher is better."""
        return np.asarray(np.nan_to_num(self._fold_selection_scores.mean(axis=1), nan=-np.inf))

    @cached_property
    def best(self) -> int:
        return int(self.selection_scores.argmax())

    @cached_property
    def within_margin(self) -> Mask:
        """Mask of the cells whose difference from `best` is within the noise margin.

        The margin is the median over the top quarter of cells.
        """
        fold_scores, best_score = self._fold_selection_scores, self.selection_scores.max()
        top_cells = np.argsort(-self.selection_scores, kind="stable")[1 : 2 + len(fold_scores) // 4]
        margins = pd.Series(
            compute_noise_margin(fold_scores[top_cells], fold_scores[self.best])
        ).dropna()
        margin = np.nan_to_num(margins[margins > 1e-9 * abs(best_score)].median())
        return np.asarray(best_score - self.selection_scores <= margin + 1e-12 * abs(best_score))

    @property
    def extended_grid(self) -> GridParts | None:
        """A grid with larger k, if the best k is the grid's maximum and is below `max_k`."""
        is_at_boundary = self.setting(self.best).k == get_max_k(self.grid) < self.max_k
        return extend_grid(self.grid, self.max_k) if is_at_boundary else None

    def setting(self, cell: int) -> ModelConfig:
        parameters: Any = self.cells.iloc[cell].to_dict()
        if parameters["scaling"] != Scaling.LEARNED:
            parameters["multipliers"] = {}
        return self.base_config.change(**parameters)

    def ranked(self) -> pd.DataFrame:
        table = self.cells.drop(columns=[] if self.cells["adjust"].any() else "adjust")
        table[self.metric.name] = self.scores
        table["std"] = self.fold_scores.std(axis=1)
        table["as_good_as_best"] = self.within_margin
        table[[f"fold_{fold + 1}" for fold in range(self.fold_scores.shape[1])]] = self.fold_scores
        ranks = pd.Series(self.selection_scores).rank(method="min", ascending=False)
        table.insert(0, "rank", ranks.astype(int))
        return table.sort_values("rank", kind="stable").reset_index(drop=True)

    def find_cell(self, config: ModelConfig) -> int | None:
        """Return the cell that scored exactly the hyperparameters of `config`."""
        values: Any = [getattr(config, name) for name in AXES]
        matching_cells = np.flatnonzero((self.cells[list(AXES)] == values).all(axis=1))
        if not len(matching_cells):
            return None
        cell = int(matching_cells[0])
        is_equal = self.setting(cell).preprocessor_config == config.preprocessor_config
        return cell if is_equal else None

    def find_best_other_scaling(self) -> int | None:
        """Return the best cell of another scaling, unless it is `within_margin`."""
        other_cells = np.flatnonzero(self.cells["scaling"] != self.setting(self.best).scaling)
        if not len(other_cells) or self.within_margin[other_cells].any():
            return None
        return int(other_cells[self.selection_scores[other_cells].argmax()])

    def compute_ablation_scores(self) -> list[float]:
        """Return the default's score, then the best as more hyperparameters are allowed to vary.

        The steps add k, the fixed scalings with p and weights, the learned scaling, and adjusting.
        The list is empty if the grid lacks the default or the learned scaling.
        """
        cells, other_axes = self.cells, list(AXES[1:])
        default_cell = self.find_cell(
            ModelConfig(k=min(5, self.max_k), match=self.base_config.match)
        )
        if default_cell is None or not (cells["scaling"] == Scaling.LEARNED).any():
            return []
        masks: list[Any] = [
            cells.index == default_cell,
            (cells[other_axes] == cells.loc[default_cell, other_axes]).all(axis=1),
            (cells["scaling"] != Scaling.LEARNED) & ~cells["adjust"],
            ~cells["adjust"],
        ]
        if cells["adjust"].any():
            masks.append(True)
        best_cells = (np.where(mask, self.selection_scores, -np.inf).argmax() for mask in masks)
        return [float(self.scores[cell]) for cell in best_cells]

    @cached_property
    def _fold_selection_scores(self) -> Floats:
        if self.brier_scores is not None:
            return self.brier_scores
        return self.metric.apply_sign(self.fold_scores)


# Receives the completed fraction and the partial result.
type ProgressCallback = Callable[[float, SweepResult], object]


def list_cells(grid: GridParts) -> list[tuple[int, float, str, Scaling, bool]]:
    """Return each cell's values of `AXES`, in the candidate order of `GridSearchCV`."""
    return [
        cell
        for part in grid
        for cell in product(part.ks, part.ps, part.weightings, part.scalings, part.adjusts)
    ]


def compute_noise_margin(scores: Floats, best_scores: Floats) -> Floats:
    """Return two standard errors of the paired differences by fold.

    Fold scores are correlated across candidates, so an unpaired standard error would be too large.
    """
    deviations = (best_scores - scores).std(axis=-1, ddof=int(len(best_scores) > 1))
    return np.asarray(2 * deviations / np.sqrt(len(best_scores)))
