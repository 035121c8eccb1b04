"""A summary of the table, and the diagnostics that are displayed with a score."""

from dataclasses import dataclass
from typing import cast

from knn_core.config.resolved import ResolvedConfig
from knn_core.dataset.dataset import Dataset
from knn_core.dataset.roles import find_id_column
from knn_core.dataset.summary import ColumnSummary, summarize_columns
from knn_core.dataset.transforms import get_filter_inputs
from knn_core.encoders.levels import find_common_levels
from knn_core.runtime.cache import memoize
from knn_core.runtime.diagnostics import Diagnostic, create_diagnostic
from knn_core.runtime.names import match_name
from knn_core.tasks.exploration.axes import compute_step_size
from knn_core.tasks.exploration.profiles import Profiles, compute_profiles
from knn_core.validation.suggested_fixes import (
    SuggestedFixes,
    check_target_skew,
    suggest_outlier_fixes,
)
from knn_core.validation.time.axis import find_time_columns

_MAX_LISTED_LEVELS = 1_000


@dataclass(frozen=True, eq=False)
class Overview:
    resolved: ResolvedConfig

    def summarize_columns(self) -> list[ColumnSummary]:
        return summarize_columns(self.resolved.table)

    def compute_profiles(self) -> Profiles:
        experiment = self.resolved.experiment
        return compute_profiles(experiment.table.dataset, experiment.target, experiment.split)

    def get_exclusion_reasons(self) -> dict[str, str]:
        """Return a reason code for each column that is not a feature by default."""
        experiment, schema = self.resolved.experiment, self.resolved.table.schema
        reasons = {
            name: column.exclusion_reason
            for name, column in schema.items()
            if column.exclusion_reason
        }
        reasons |= {str(leak.column): "suspected leak" for leak in self.get_unresolved_leaks()}
        for name, is_known in self.resolved.known_before.items():
            if not is_known:
                reasons[name] = "confirmed leak"
        if experiment.validation.group:
            reasons[experiment.validation.group] = "group"
        reasons |= dict.fromkeys(
            schema.get_related_columns(experiment.target.name), "related to target"
        )
        return reasons | {experiment.target.name: "target"}

    def get_row_diagnostics(self) -> list[Diagnostic]:
        """Report the number of rows in the split, and the number excluded for each reason."""
        resolved, table = self.resolved, self.resolved.table
        split = resolved.experiment.split
        model_split = resolved.model_experiment.split if resolved.model_config.features else split
        diagnostics = [
            diagnostic for diagnostic in table.transform_diagnostics if diagnostic.code != "added"
        ]
        diagnostics.append(
            create_diagnostic(
                "split",
                count=len(model_split.train_rows),
                folds=len(model_split.folds),
                test=len(model_split.test_rows),
            )
        )
        filtered_count = len(table.frame) if table.filter_mask is None else table.filter_mask.sum()
        if unlabelled_count := filtered_count - len(split.rows):
            diagnostics.append(create_diagnostic("unlabelled", count=unlabelled_count))
        if incomplete_count := len(split.rows) - len(model_split.rows):
            diagnostics.append(create_diagnostic("incomplete rows", count=incomplete_count))
        return [*diagnostics, *split.diagnostics]

    def find_outlier_columns(self) -> list[ColumnSummary]:
        names = (self.resolved.experiment.target.name, *self.resolved.model_config.features)
        columns = self.summarize_columns()
        return [column for column in columns if column.outlier is not None and column.name in names]

    def suggest_outlier_fixes(self, column: ColumnSummary) -> tuple[Diagnostic, SuggestedFixes]:
        outlier = cast(float, column.outlier)
        diagnostic = create_diagnostic("outlier", column.name, examples=[f"{outlier:.15g}"])
        return diagnostic, suggest_outlier_fixes(self.resolved.table, column.name, outlier)

    def check_target_skew(self) -> tuple[Diagnostic, SuggestedFixes] | None:
        experiment = self.resolved.experiment
        if any(column.name == experiment.target.name for column in self.find_outlier_columns()):
            return None
        return check_target_skew(experiment, self.resolved.recipe)

    def get_filter_diagnostics(self) -> list[Diagnostic]:
        """Report that the score applies only to rows that pass the filter."""
        table = self.resolved.table
        if not table.where:
            return []
        related_columns = table.schema.get_related_columns(self.resolved.experiment.target.name)
        code = (
            "score filtered"
            if related_columns.isdisjoint(get_filter_inputs(table))
            else "target filtered"
        )
        return [create_diagnostic(code, formula=table.where)]

    def get_unresolved_leaks(self) -> list[Diagnostic]:
        """Return the suspected leaks that the user has not classified, selected or excluded."""
        resolved, recipe = self.resolved, self.resolved.recipe
        if recipe.features is not None:
            return []
        resolved_columns = {
            match_name(name, resolved.table.schema)
            for name in (*recipe.leave_out, *recipe.also_use)
        }
        resolved_columns.update(resolved.known_before)
        return [leak for leak in resolved.experiment.leaks if leak.column not in resolved_columns]

    def get_leak_diagnostics(self) -> list[Diagnostic]:
        """Return each unresolved or selected suspected leak, followed by its feature status."""
        resolved, unresolved_leaks = self.resolved, self.get_unresolved_leaks()
        diagnostics = []
        for leak in resolved.experiment.leaks:
            is_feature = leak.column in resolved.model_config.features
            if leak in unresolved_leaks or (
                is_feature and leak.column not in resolved.known_before
            ):
                diagnostics += [
                    leak,
                    create_diagnostic(
                        "leak included" if is_feature else "leak excluded", leak.column
                    ),
                ]
        return diagnostics

    def get_metric_diagnostics(self) -> list[Diagnostic]:
        resolved = self.resolved
        if resolved.recipe.metric is None and resolved.experiment.labeled_data.has_rare_classes:
            return [create_diagnostic("inferred metric", metric=resolved.metric)]
        return []

    def get_diagnostics(self, with_values: bool = True) -> list[Diagnostic]:
        """Return every diagnostic. If `with_values` is False, none contains a cell value."""
        resolved, table = self.resolved, self.resolved.table
        target, features = resolved.experiment.target.name, resolved.model_config.features
        diagnostics = [
            diagnostic
            for diagnostic in table.read_diagnostics
            if with_values or not diagnostic.examples
        ]
        diagnostics += [
            diagnostic for diagnostic in table.transform_diagnostics if diagnostic.code == "added"
        ]
        diagnostics += resolved.diagnostics
        diagnostics += [
            diagnostic
            for diagnostic in self.get_row_diagnostics()
            if with_values or not diagnostic.examples
        ]
        if with_values and (skew_check := self.check_target_skew()):
            diagnostics.append(skew_check[0])
        for name in sorted(table.schema.get_related_columns(target) - {target}):
            diagnostics.append(create_diagnostic("related column excluded", name))
        for name, column in table.schema.items():
            if column.exclusion_reason and name not in (*features, target):
                diagnostics.append(
                    create_diagnostic("column excluded", name, reason=column.exclusion_reason)
                )
        for summary in self.find_outlier_columns():
            redacted_diagnostic = create_diagnostic("outlier withheld", summary.name)
            diagnostics.append(
                self.suggest_outlier_fixes(summary)[0] if with_values else redacted_diagnostic
            )
        return [*diagnostics, *self.get_leak_diagnostics(), *self.get_metric_diagnostics()]

    def find_time_columns(self) -> list[str]:
        return find_time_columns(self.resolved.table)

    def find_id_column(self) -> str | None:
        return find_id_column(self.resolved.table)

    def compute_step_size(self, name: str) -> float:
        """Return the increment of the number input for the column `name`."""
        return _compute_step_size(self.resolved.table.dataset.select([name]), name)

    def list_levels(self, name: str) -> list[str]:
        return _list_levels(self.resolved.table.dataset.select([name]), name)


@memoize
def _compute_step_size(dataset: Dataset, name: str) -> float:
    return compute_step_size(dataset[name])


@memoize
def _list_levels(dataset: Dataset, name: str) -> list[str]:
    return list(filter(None, find_common_levels(dataset[name], _MAX_LISTED_LEVELS)))
