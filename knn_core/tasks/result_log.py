"""The log of one table's sweeps and test evaluations, shared by all analyses of that table."""

from dataclasses import dataclass, replace
from threading import Lock
from typing import NamedTuple, Self

import numpy as np

from knn_core.config.resolved import ResolvedConfig
from knn_core.limits import MAX_SWEEPS
from knn_core.runtime.fingerprint import compute_fingerprint
from knn_core.tasks.sweep.result import SweepResult

_lock = Lock()


class EvaluationRecord(NamedTuple):
    test_set_fingerprint: str
    model_fingerprint: str


@dataclass(eq=False)
class ResultLog:
    """Append-only: neither editing an analysis nor Undo removes an evaluation record."""

    sweeps: tuple[SweepResult, ...] = ()  # Oldest first.
    evaluations: tuple[EvaluationRecord, ...] = ()

    def copy(self) -> Self:
        return replace(self)

    def add_evaluation(self, record: EvaluationRecord) -> None:
        with _lock:
            self.evaluations = tuple(dict.fromkeys([*self.evaluations, record]))

    def add_sweep(self, result: SweepResult) -> None:
        """`result` replaces an earlier sweep of the same data, metric and grid."""

        def get_key(sweep: SweepResult) -> object:
            return sweep.data_fingerprint, sweep.metric, sweep.grid, sweep.base_config.match

        with _lock:
            other_sweeps = [sweep for sweep in self.sweeps if get_key(sweep) != get_key(result)]
            self.sweeps = (*other_sweeps, result)[-MAX_SWEEPS:]

    def find_sweeps(self, resolved: ResolvedConfig) -> list[SweepResult]:
        """Return the sweeps of the current rows and features, by any metric."""
        if not self.sweeps or not resolved.model_config.features:
            return []
        return [
            sweep
            for sweep in self.sweeps
            if (sweep.data_fingerprint, sweep.base_config.match) == resolved.sweep_key
        ]

    def find_latest_sweep(self, resolved: ResolvedConfig) -> SweepResult | None:
        sweeps = reversed(self.find_sweeps(resolved))
        return next((sweep for sweep in sweeps if sweep.metric == resolved.metric), None)

    def count_evaluations(self, resolved: ResolvedConfig) -> int:
        """Count the models that were scored on the current test set, including the current one."""
        current_record = create_evaluation_record(resolved)
        evaluation_records = {*self.evaluations, current_record}
        return sum(
            record.test_set_fingerprint == current_record.test_set_fingerprint
            for record in evaluation_records
        )


def create_evaluation_record(resolved: ResolvedConfig) -> EvaluationRecord:
    """Projects store these fingerprints, so their definition must not change."""
    experiment, config = resolved.experiment, resolved.model_config
    return EvaluationRecord(
        compute_fingerprint(experiment.target.name, np.sort(experiment.test_rows)),
        compute_fingerprint(
            sorted(config.features), config.hyperparameters, resolved.decision.threshold
        ),
    )


def list_changes_since(result: SweepResult, resolved: ResolvedConfig) -> list[str]:
    """Return the recipe keywords whose changed values invalidate `result`."""
    sweep_recipe, current_recipe = result.recipe, resolved.recipe
    target, config = resolved.experiment.target, resolved.model_config
    is_changed_by_keyword = {
        "sheet": sweep_recipe.reading.sheet != current_recipe.reading.sheet,
        "where": sweep_recipe.where != current_recipe.where,
        "add": any(
            current_recipe.add.get(name) != formula for name, formula in sweep_recipe.add.items()
        ),
        "target": result.target != target.name,
        "task": result.target == target.name and result.metric.task != target.task,
        "features": set(result.base_config.features) != set(config.features),
        "drop_gaps": result.base_config.drop_gaps != config.drop_gaps,
        "match": result.base_config.match != config.match,
        "validation": sweep_recipe.validation != current_recipe.validation,
    }
    return [name for name, is_changed in is_changed_by_keyword.items() if is_changed] or ["reading"]
