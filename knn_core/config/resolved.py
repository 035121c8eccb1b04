"""A recipe resolved against one table."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from knn_core.config.inputs import AnalysisInputs
from knn_core.dataset.table import Table
from knn_core.model.decision import Decision
from knn_core.model.saved_model import SavedModel
from knn_core.recipe.grid import GridParts, cap_grid
from knn_core.recipe.model_config import ModelConfig
from knn_core.recipe.recipe import Recipe
from knn_core.recipe.validation import Validation
from knn_core.runtime.diagnostics import Diagnostic
from knn_core.runtime.fingerprint import Fingerprinted
from knn_core.validation.experiment import Experiment
from knn_core.validation.metrics import Metric

_INFERABLE_PARAMETERS = ("target", "task", "features", "metric", "group", "forward", "time")


@dataclass(frozen=True, eq=False)
class ResolvedConfig(Fingerprinted):
    inputs: AnalysisInputs
    experiment: Experiment
    model_config: ModelConfig
    metric: Metric
    # The requested positive class and threshold. For imbalanced classes, `Trainer` tunes the
    # threshold.
    decision: Decision
    known_before: dict[str, bool]
    # The recipe's `Validation` without inapplicable parameters, before defaults are inferred.
    requested_validation: Validation
    diagnostics: tuple[Diagnostic, ...]  # Warnings about inapplicable recipe parameters.

    @property
    def recipe(self) -> Recipe:
        return self.inputs.recipe

    @property
    def table(self) -> Table:
        return self.experiment.table

    @cached_property
    def model_experiment(self) -> Experiment:
        """The experiment on the model's features and rows. Raises if no feature is selected."""
        return self.experiment.rows_for(self.model_config)

    @property
    def saved_model(self) -> SavedModel | None:
        """The project's model, if it was fitted on the current features and rows."""
        saved_model = self.inputs.saved_model
        return (
            saved_model
            if saved_model
            and saved_model.data_fingerprint == self.model_experiment.data_fingerprint
            else None
        )

    @property
    def positive_class(self) -> str | None:
        """The positive class's label. For a multiclass target, the label at class index 1."""
        classes = self.experiment.target.classes
        return str(classes[self.decision.positive]) if classes else None

    @property
    def sweep_key(self) -> tuple[str, tuple[str, ...]]:
        """A sweep applies to every analysis with the same key."""
        return self.model_experiment.data_fingerprint, self.model_config.match

    @property
    def grid(self) -> GridParts:
        return self.recipe.grid.get_parts(self.model_config.adjust)

    @property
    def resolved_recipe(self) -> Recipe:
        """The recipe with inferred defaults set and inapplicable parameters removed."""
        table, target = self.table, self.experiment.target
        return self.recipe.change(
            reading=table.options.select_columns(table.untransformed.schema),
            add={name: table.schema[name].formula for name in table.schema.added_columns},
            where=table.where,
            target=target.name,
            task=target.task,
            features=self.model_config.features,
            validation=self.experiment.validation,
            tuning=self.model_config.hyperparameters,
            metric=self.metric.name,
            positive=target.classes[self.decision.positive] if len(target.classes) == 2 else None,
            threshold=self.decision.threshold,
        )

    @property
    def inferred_defaults(self) -> dict[str, Any]:
        requested_parameters, resolved_parameters = (
            self.recipe.get_parameters(),
            self.resolved_recipe.get_parameters(),
        )
        return {
            name: resolved_parameters[name]
            for name in _INFERABLE_PARAMETERS
            if requested_parameters[name] is None and resolved_parameters[name] is not None
        }

    def count_candidates(self) -> int:
        """Return the grid's candidate count. Raise `InputError` if it is empty or too large."""
        max_k = self.model_experiment.labeled_data.max_k
        return sum(part.size for part in cap_grid(self.grid, max_k))
