"""The analysis state that both projects and autosaves store, apart from the table."""

from typing import Self

import numpy as np
from msgspec import structs

from knn_core.config.resolved import ResolvedConfig
from knn_core.recipe.bookmarks import Bookmarks
from knn_core.recipe.frozen_config import FrozenConfig
from knn_core.recipe.grid import GridParts
from knn_core.recipe.model_config import ModelConfig
from knn_core.recipe.recipe import Recipe
from knn_core.runtime.arrays import Floats
from knn_core.tasks.result_log import EvaluationRecord, ResultLog
from knn_core.tasks.sweep.result import SweepResult
from knn_core.validation.experiment import Experiment
from knn_core.validation.metrics import METRICS


class StoredSweep(FrozenConfig, frozen=True):
    recipe: Recipe
    target: str
    data_fingerprint: str | None  # None in a version 1 project, whose sweep used its own split.
    base_config: ModelConfig
    metric: str
    grid: GridParts
    fold_scores: bytes  # Shape (cell count, fold count), as little-endian float64.
    baseline: float
    max_k: int
    is_k_capped: bool
    seconds: float
    brier_scores: bytes | None = None
    unit: str | None = None

    @classmethod
    def from_result(cls, result: SweepResult) -> Self:
        brier_scores = result.brier_scores
        return cls(
            recipe=result.recipe,
            target=result.target,
            data_fingerprint=result.data_fingerprint,
            base_config=result.base_config,
            metric=result.metric.name,
            grid=result.grid,
            fold_scores=result.fold_scores.astype("<f8").tobytes(),
            baseline=result.baseline,
            max_k=result.max_k,
            is_k_capped=result.is_k_capped,
            seconds=result.seconds,
            brier_scores=None if brier_scores is None else brier_scores.astype("<f8").tobytes(),
            unit=result.metric.unit,
        )

    def to_result(self, experiment: Experiment) -> SweepResult:
        def decode_scores(data: bytes) -> Floats:
            return np.frombuffer(data, "<f8").reshape(sum(part.size for part in self.grid), -1)

        field_values = structs.asdict(self)
        field_values["metric"] = METRICS[self.metric].with_unit(field_values.pop("unit"))
        field_values["fold_scores"] = decode_scores(self.fold_scores)
        field_values["brier_scores"] = (
            decode_scores(self.brier_scores) if self.brier_scores else None
        )
        if self.data_fingerprint is None:
            field_values["data_fingerprint"] = experiment.rows_for(
                self.base_config
            ).data_fingerprint
        return SweepResult(**field_values)


class StoredAnalysis(FrozenConfig, frozen=True):
    recipe: Recipe
    resolved_recipe: Recipe  # A later release might infer other defaults.
    bookmarks: Bookmarks
    sweeps: tuple[StoredSweep, ...]
    evaluations: tuple[EvaluationRecord, ...]

    @classmethod
    def from_resolved(cls, resolved: ResolvedConfig, log: ResultLog) -> Self:
        sweeps = tuple(map(StoredSweep.from_result, log.sweeps))
        return cls(
            resolved.recipe,
            resolved.resolved_recipe,
            resolved.inputs.bookmarks,
            sweeps,
            log.evaluations,
        )
