"""`Analysis`: the facade over all tasks, used by the pages, the CLI and notebooks.

scikit-learn and the kernels are slow to import, so the tasks that use them are imported lazily.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from knn_core.config import edits
from knn_core.config.creation import create_config
from knn_core.config.resolved import ResolvedConfig
from knn_core.config.transfer import transfer_config
from knn_core.dataset.sources import File, SourceLike
from knn_core.dataset.table import Table
from knn_core.limits import MAX_PROJECT_BYTES
from knn_core.model.decision import Decision
from knn_core.project.archive import save_project, write_project
from knn_core.project.conversion import create_project, open_project
from knn_core.recipe.bookmarks import Bookmarks
from knn_core.recipe.grid import GridParts
from knn_core.recipe.model_config import ModelConfig
from knn_core.recipe.reading import ReadOptions
from knn_core.recipe.recipe import Recipe, Task
from knn_core.recipe.validation import Validation
from knn_core.render.messages.summaries import describe_config
from knn_core.render.python_warnings import (
    emit_config_warnings,
    emit_diagnostics,
    emit_new_warnings,
)
from knn_core.runtime.arrays import Floats, Ints
from knn_core.runtime.diagnostics import Diagnostic
from knn_core.runtime.files import FileSource
from knn_core.tasks.exploration.overview import Overview
from knn_core.tasks.result_log import ResultLog, create_evaluation_record
from knn_core.tasks.sweep.auto_tune import run_auto_sweep
from knn_core.tasks.sweep.result import ProgressCallback, SweepResult
from knn_core.validation.experiment import Experiment
from knn_core.validation.metrics import Metric

if TYPE_CHECKING:
    from knn_core.model.trainer import Trainer
    from knn_core.tasks.evaluation.evaluation import Evaluation
    from knn_core.tasks.evaluation.evaluator import Evaluator
    from knn_core.tasks.exploration.slider_step import SliderStep
    from knn_core.tasks.prediction.explanation import Explanation
    from knn_core.tasks.prediction.predictor import Predictor, Rows
    from knn_core.tasks.prediction.targeting import TargetingPlan
    from knn_core.tasks.summary import AnalysisResult
    from knn_core.tasks.sweep.curves import CurveScorer


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Analysis:
    """An immutable pair of a table and a recipe. See docs/python-and-command-line.md.

    source: a path, a file's bytes, a Table or a DataFrame.
    parameters: recipe parameters, such as target, features, k, p, metric, folds or encoding.
    """

    resolved: ResolvedConfig
    log: ResultLog  # Shared with the analyses derived from this one. No score depends on it.

    def __init__(self, source: SourceLike, recipe: Recipe | None = None, **parameters: Any) -> None:
        resolved = create_config(source, recipe or Recipe(), parameters)
        vars(self).update(resolved=resolved, log=ResultLog())
        emit_config_warnings(resolved, is_newly_read=not isinstance(source, Table))

    @classmethod
    def from_resolved(cls, resolved: ResolvedConfig, log: ResultLog) -> Self:
        analysis = object.__new__(cls)
        vars(analysis).update(resolved=resolved, log=log)
        return analysis

    def __repr__(self) -> str:
        config_text = describe_config(self.setting)
        return f"Analysis of {self.table.name}, predicting {self.target!r}: {config_text}"

    @property
    def table(self) -> Table:
        return self.resolved.table

    @property
    def recipe(self) -> Recipe:
        """The explicit parameters, without inferred defaults."""
        return self.resolved.recipe

    @property
    def settled_recipe(self) -> Recipe:
        return self.resolved.resolved_recipe

    @property
    def guesses(self) -> dict[str, Any]:
        return self.resolved.inferred_defaults

    @property
    def bookmarks(self) -> Bookmarks:
        return self.resolved.inputs.bookmarks

    @property
    def target(self) -> str:
        return self.resolved.experiment.target.name

    @property
    def unit(self) -> str | None:
        return self.resolved.experiment.target.unit

    @property
    def task(self) -> Task:
        return self.resolved.experiment.target.task

    @property
    def classes(self) -> tuple[Any, ...]:
        return self.resolved.experiment.target.classes

    @property
    def validation(self) -> Validation:
        return self.resolved.experiment.validation

    @property
    def setting(self) -> ModelConfig:
        return self.resolved.model_config

    @property
    def metric(self) -> Metric:
        return self.resolved.metric

    @property
    def decision(self) -> Decision:
        """For imbalanced classes, reading this property tunes the threshold by cross-validation."""
        return self._trainer.resolve_decision(self.resolved.decision, self.metric)

    @property
    def experiment(self) -> Experiment:
        """The model's rows and their folds. Raises `InputError` if no feature is selected."""
        return self.resolved.model_experiment

    @property
    def train_rows(self) -> Ints:
        return self.experiment.train_rows.copy()

    @property
    def test_rows(self) -> Ints:
        return self.experiment.test_rows.copy()

    @property
    def last_sweep(self) -> SweepResult | None:
        """The latest sweep of the current rows, features and metric."""
        return self.log.find_latest_sweep(self.resolved)

    def edit(
        self, edit_function: Callable[..., ResolvedConfig], /, *args: Any, **kwargs: Any
    ) -> Self:
        """Apply a function of `knn_core.config.edits`."""
        return self.from_resolved(edit_function(self.resolved, *args, **kwargs), self.log)

    def change(self, **parameters: Any) -> Self:
        """Accepts the constructor's `parameters`. A value of None restores the default."""
        return self._warn_of_changes(self.edit(edits.change_parameters, **parameters))

    def use(self, setting: ModelConfig) -> Self:
        """Apply the features and hyperparameters of a pin or a heatmap cell."""
        return self._warn_of_changes(self.edit(edits.apply_model_config, setting))

    def pin(self, name: str = "") -> Self:
        return self.edit(edits.add_pin, name)

    def mark(self, **bookmarks: Any) -> Self:
        """Set `pins`, `scenarios`, `open_scenario`, `report_title` or `report_note`."""
        return self.edit(edits.change_bookmarks, **bookmarks)

    def with_split(self, code: str) -> Self:
        """Apply the split that an exported script contains."""
        return self.edit(edits.import_split, code)

    def on(
        self, source: SourceLike | Analysis, *, needs_target: bool = True, **parameters: Any
    ) -> Self:
        """Apply the recipe to `source`. Rows that occur in both tables keep their fold."""
        destination = source.resolved if isinstance(source, Analysis) else source
        resolved, has_same_rows = transfer_config(
            self.resolved, destination, parameters, needs_target
        )
        emit_config_warnings(resolved, is_newly_read=not isinstance(source, Table | Analysis))
        return self.from_resolved(resolved, self.log.copy() if has_same_rows else ResultLog())

    def score(self) -> float:
        """Return the cross-validated score. Error metrics are positive, in the target's units."""
        return self.evaluator.compute_cv_score()

    def evaluate(self) -> Evaluation:
        """Score the test set and log the evaluation, which the report counts for selection bias."""
        self.log.add_evaluation(create_evaluation_record(self.resolved))
        return self.evaluator.evaluate()

    def summarize(self) -> AnalysisResult:
        """Return the scores and diagnostics that all renderers share. It logs no evaluation."""
        from knn_core.tasks.summary import compute_result

        return compute_result(self.resolved, self.evaluator, self.log)

    def sweep(
        self,
        parts: GridParts | None = None,
        *,
        auto: bool = False,
        progress: ProgressCallback | None = None,
        scheduler: str | None = None,
        with_estimates: bool = False,
    ) -> SweepResult:
        """Score the recipe's grid, or `parts`, or with `auto` the grid of Auto-tune.

        With `with_estimates`, `progress` first receives an estimate of every cell of a large table.
        """
        from knn_core.scoring.cluster import connect_cluster
        from knn_core.tasks.sweep.run import run_sweep

        sweep_grid = partial(
            run_sweep,
            self._trainer,
            metric=self.metric,
            recipe=self.recipe,
            data_fingerprint=self.experiment.data_fingerprint,
            progress=progress,
            select_by_brier=auto and self.metric.name == "accuracy",
            with_estimates=with_estimates,
        )
        with connect_cluster(scheduler):
            result = run_auto_sweep(sweep_grid) if auto else sweep_grid(parts or self.resolved.grid)
        self.log.add_sweep(result)
        return result

    def auto_tune(self, **options: Any) -> Self:
        """Apply the best `ModelConfig` of a sweep that also learns the feature weights."""
        result = self.sweep(auto=True, **options)
        return self.use(result.setting(result.best))

    def predict(self, rows: Rows) -> Any:
        """Return an array of values or class labels, predicted from all labelled rows.

        Columns match by name, in any order or case. Diagnostics are `AnalysisWarning`s.
        """
        predictions, diagnostics = self.predictor.predict_rows(rows)
        emit_diagnostics(diagnostics)
        return self.predictor.final_model.decode_predictions(predictions)

    def predict_proba(self, rows: Rows) -> Floats:
        """Return the class probabilities, with one column for each of `classes`."""
        y_proba, diagnostics = self.predictor.predict_rows(rows)
        emit_diagnostics(diagnostics)
        return y_proba

    def explain(self, row: Rows) -> Explanation:
        explanation, diagnostics = self.predictor.explain_row(row)
        emit_diagnostics(diagnostics)
        return explanation

    def predict_file(
        self, source: FileSource, reasons: bool = False, **options: Any
    ) -> tuple[pd.DataFrame, list[Diagnostic]]:
        """Return the file's columns followed by the predictions, and the diagnostics."""
        from knn_core.render.tables import format_prediction_table

        result = self.predictor.predict_file(
            File.from_source(source), ReadOptions().change(**options), reasons
        )
        return format_prediction_table(result), result.diagnostics

    def call_list(
        self, reasons: bool = False, columns: Sequence[str] = ()
    ) -> tuple[TargetingPlan, pd.DataFrame]:
        """Return the targeting plan and its rows, for `budget`, `catch_value` and `call_cost`."""
        from knn_core.render.tables import format_prediction_table

        predictions = format_prediction_table(self.predictor.predict_table(reasons, columns))
        return self.predictor.create_call_list(predictions, self.recipe.campaign)

    def save(self, path: str | PathLike[str], only_used_columns: bool = False) -> None:
        """Write a project file. Raise `InputError` if `path` holds a file of another type."""
        save_project(partial(self.to_bytes, only_used_columns), path)

    def to_bytes(self, only_used_columns: bool = False) -> bytes:
        return write_project(
            create_project(self.resolved, self.log, self._trainer, only_used_columns)
        )

    # Each task object holds only the inputs of its results, so it is a valid background job key.

    @property
    def overview(self) -> Overview:
        return Overview(self.resolved)

    @property
    def evaluator(self) -> Evaluator:
        from knn_core.tasks.evaluation.evaluator import Evaluator

        return Evaluator(
            self.resolved.experiment, self._trainer, self.metric, self.resolved.decision
        )

    @cached_property
    def predictor(self) -> Predictor:
        from knn_core.tasks.prediction.predictor import Predictor

        return Predictor(
            self.resolved.experiment, self._trainer, self.metric, self.resolved.decision
        )

    @property
    def curve_scorer(self) -> CurveScorer:
        from knn_core.tasks.sweep.curves import CurveScorer

        return CurveScorer.from_trainer(self._trainer, self.metric)

    def create_slider_step(
        self,
        x_feature: str | None = None,
        y_feature: str | None = None,
        with_training: bool = False,
    ) -> SliderStep:
        from knn_core.tasks.exploration.slider_step import SliderStep

        axes = x_feature, y_feature
        return SliderStep.from_trainer(
            self._trainer, self.metric, self.table.schema, axes, with_training
        )

    @cached_property
    def _trainer(self) -> Trainer:
        from knn_core.model.trainer import Trainer

        return Trainer(self.experiment.labeled_data, self.setting, self.resolved.saved_model)

    def _warn_of_changes(self, changed_analysis: Self) -> Self:
        emit_new_warnings(self.resolved, changed_analysis.resolved)
        return changed_analysis


def load_project(source: FileSource | File) -> Analysis:
    """Open a project, given by path or as bytes. Stored defaults and fitted state are reused."""
    file = source if isinstance(source, File) else File.from_source(source, MAX_PROJECT_BYTES)
    return Analysis.from_resolved(*open_project(file))
