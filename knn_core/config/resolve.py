"""Resolve a recipe against a table.

An inapplicable parameter raises `InputError` if the current edit set it. Otherwise it stays in the
recipe, resolves to the inferred default, and gets a diagnostic.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from msgspec import structs

from knn_core.config.inputs import AnalysisInputs
from knn_core.config.resolved import ResolvedConfig
from knn_core.dataset.loading import require_sheet
from knn_core.dataset.roles import infer_target
from knn_core.dataset.sources import File
from knn_core.dataset.table import Table
from knn_core.dataset.transforms import add_column, apply_filter
from knn_core.model.decision import Decision, infer_positive_class
from knn_core.recipe.model_config import ModelConfig, Scaling
from knn_core.recipe.recipe import Recipe, Task
from knn_core.recipe.validation import Validation
from knn_core.runtime.diagnostics import Diagnostic, create_diagnostic
from knn_core.runtime.errors import InputError
from knn_core.runtime.names import find_name, match_name
from knn_core.validation.experiment import Experiment, create_experiment
from knn_core.validation.labeled_dataset import LabeledDataset


def resolve_config(
    inputs: AnalysisInputs,
    previous_config: ResolvedConfig | None,
    explicit_parameters: Collection[str] = (),
) -> ResolvedConfig:
    """The current edit set `explicit_parameters`. The table and split are reused if still valid."""
    return _Resolver(inputs, previous_config, explicit_parameters).resolve_all()


class _Resolver:
    def __init__(
        self,
        inputs: AnalysisInputs,
        previous_config: ResolvedConfig | None,
        explicit_parameters: Collection[str],
    ) -> None:
        self.inputs, self.recipe = inputs, inputs.recipe
        self.explicit_parameters = explicit_parameters
        self.previous = (
            previous_config
            if previous_config and previous_config.inputs.source is inputs.source
            else None
        )
        self.diagnostics: list[Diagnostic] = []
        self.table = self._read_table()

    def resolve_all(self) -> ResolvedConfig:
        self._check_read_options()
        self.table = self._transform_table()
        validation = self._resolve_validation()
        experiment = self._resolve_experiment(validation)
        self._resolve_columns("known_before", self.recipe.known_before, report=False)
        known_before = {
            column: is_known
            for name, is_known in self.recipe.known_before.items()
            if (column := match_name(name, self.table.schema))
        }
        config = self._resolve_model_config(experiment, known_before)
        data = (experiment.rows_for(config) if config.features else experiment).labeled_data
        if config.k > data.max_k:
            self._add_diagnostic("k capped", count=data.max_k)
            config = structs.replace(config, k=data.max_k)
        metric = self._apply_or_default("metric", data.target.name, data.get_metric)
        for parameter in ("catch_value", "call_cost"):
            if isinstance(amount := getattr(self.recipe.campaign, parameter), str):
                self._resolve_column(parameter, amount, "campaign")
        decision = self._resolve_decision(experiment.labeled_data)
        return ResolvedConfig(
            inputs=self.inputs,
            experiment=experiment,
            model_config=config,
            metric=metric,
            decision=decision,
            known_before=known_before,
            requested_validation=validation,
            diagnostics=tuple(self.diagnostics),
        )

    def _read_table(self) -> Table:
        if self.previous is None:
            return self.inputs.source.read(self.recipe.reading)
        table = self.previous.table.untransformed
        if self.previous.recipe.reading == self.recipe.reading:
            return table
        return replace(self.inputs.source.read(self.recipe.reading), namespace=table.namespace)

    def _transform_table(self) -> Table:
        table, recipe, previous_config = self.table, self.recipe, self.previous
        previous_recipe = previous_config.recipe if previous_config else Recipe()
        is_unchanged = (
            list(previous_recipe.add.items()) == list(recipe.add.items())
            and previous_recipe.where == recipe.where
        )
        if previous_config and previous_config.table.untransformed is table and is_unchanged:
            self.diagnostics += [
                diagnostic
                for diagnostic in previous_config.diagnostics
                if diagnostic.code == "inapplicable formula"
            ]
            return previous_config.table

        def try_transform(
            transform: Callable[[], Table], is_new: bool, column: str | None
        ) -> Table:
            try:
                return transform()
            except InputError as error:
                if is_new:
                    raise
                self._add_diagnostic("inapplicable formula", column, problem=error.message)
                return table

        for name, formula in recipe.add.items():
            is_new = self._is_explicit("add") and previous_recipe.add.get(name) != formula
            if is_new and name not in previous_recipe.add and match_name(name, table.schema):
                raise InputError(f"There is a column '{name}' already. Choose another name.")
            table = try_transform(partial(add_column, table, name, formula), is_new, name)
        if recipe.where:
            is_new = self._is_explicit("where") and previous_recipe.where != recipe.where
            table = try_transform(partial(apply_filter, table, recipe.where), is_new, None)
        return table

    def _check_read_options(self) -> None:
        options, source, table = self.recipe.reading, self.inputs.source, self.table
        if options.sheet and table.sheets and not match_name(options.sheet, table.sheets):
            if self._is_explicit("sheet", "reading"):
                require_sheet(options, table.sheets)
            self._add_diagnostic("missing sheet", sheet=options.sheet)
        if isinstance(source, File) and source.detect_layout:
            self._add_diagnostic("layout detected")
        if options.day_first is not None:
            date_columns = table.schema.date_columns
            if mismatched_columns := [
                name for name in date_columns if table.schema[name].day_first != options.day_first
            ]:
                self._add_diagnostic("other date order", names=mismatched_columns)
        self._resolve_columns("kinds", options.kinds, "reading")
        self._resolve_columns("column_gaps", options.column_gaps, "reading")

    def _resolve_validation(self) -> Validation:
        requested_validation = self.recipe.validation
        group = self._resolve_column("group", requested_validation.group, "validation")
        time = self._resolve_column("time", requested_validation.time, "validation")
        is_time_absent = requested_validation.time is not None and time is None
        forward = (
            None
            if is_time_absent and requested_validation.forward
            else requested_validation.forward
        )
        return requested_validation.change(group=group, time=time, forward=forward)

    def _resolve_experiment(self, validation: Validation) -> Experiment:
        table, previous_config, saved_split = self.table, self.previous, self.inputs.saved_split
        target = self._resolve_column("target", self.recipe.target)
        if target is None:
            target = infer_target(table.untransformed.frame, table.untransformed.schema)

        def get_experiment(task: Task | None) -> Experiment:
            if (
                previous_config
                and previous_config.inputs.saved_split is saved_split
                and previous_config.table is table
            ):
                previous_target = previous_config.experiment.target
                was_inferred = previous_config.recipe.task != previous_target.task
                is_same_task = was_inferred if task is None else task == previous_target.task
                is_same_validation = previous_config.requested_validation == validation
                if is_same_task and is_same_validation and previous_target.name == target:
                    return previous_config.experiment
            return create_experiment(table, target, task, validation, saved_split)

        return self._apply_or_default("task", target, get_experiment)

    def _resolve_model_config(
        self, experiment: Experiment, known_before: dict[str, bool]
    ) -> ModelConfig:
        recipe, target = self.recipe, experiment.target.name
        related_columns = self.table.schema.get_related_columns(target)
        selected_columns = self._resolve_columns("features", recipe.features or ())
        included_columns = self._resolve_columns("also_use", recipe.also_use)
        for name in filter(related_columns.__contains__, (*selected_columns, *included_columns)):
            self._reject_new_related_columns(experiment, "features", recipe.features or ())
            self._reject_new_related_columns(experiment, "also_use", recipe.also_use)
            self._add_diagnostic("target in use" if name == target else "related feature", name)
        if not set(selected_columns) - related_columns and recipe.features != ():
            selected_columns = list(experiment.infer_features(known_before))
        excluded_columns = {
            *related_columns,
            *self._resolve_columns("leave_out", recipe.leave_out, report=False),
        }

        requested_match_columns = self._resolve_columns("match", recipe.tuning.match, "tuning")
        for name in filter(related_columns.__contains__, requested_match_columns):
            self._reject_new_related_columns(experiment, "match", recipe.tuning.match)
            self._add_diagnostic("related feature", name)
        match_columns = tuple(sorted(set(requested_match_columns) - related_columns))
        features = [
            name for name in (*selected_columns, *included_columns) if name not in excluded_columns
        ]
        config = ModelConfig(
            **structs.asdict(recipe.tuning),
            features=tuple(dict.fromkeys([*features, *match_columns])),
        )
        return structs.replace(
            config, multipliers=self._resolve_multipliers(config.features), match=match_columns
        )

    def _resolve_multipliers(self, features: tuple[str, ...]) -> dict[str, float]:
        requested_multipliers = self.recipe.tuning.multipliers
        self._resolve_columns("multipliers", requested_multipliers, "tuning")
        factor_by_feature = {
            match_name(name, features): factor
            for name, factor in requested_multipliers.items()
            if factor != 1
        }
        multipliers = {
            name: factor_by_feature[name] for name in sorted(filter(None, factor_by_feature))
        }
        if multipliers and self.recipe.tuning.scaling != Scaling.LEARNED:
            self._add_diagnostic("inapplicable multipliers", names=list(multipliers))
            return {}
        return multipliers

    def _resolve_decision(self, data: LabeledDataset) -> Decision:
        target, labels = data.target.name, list(map(str, data.target.classes))

        def require_two_classes[T](value: T) -> T:
            if value is not None and len(labels) != 2:
                raise InputError(
                    "`threshold` and `positive` require a binary target, "
                    f"but '{target}' has {len(labels)} classes."
                )
            return value

        def find_class_index(label: str | None) -> int:
            if require_two_classes(label) is None:
                return infer_positive_class(data)
            return labels.index(find_name(str(label), labels, "class"))

        diagnostic_count = len(self.diagnostics)
        positive_index = self._apply_or_default("positive", target, find_class_index)
        threshold = self._apply_or_default("threshold", target, require_two_classes)
        # A threshold is valid only for the positive class that it was set for.
        return Decision(
            positive_index, threshold if len(self.diagnostics) == diagnostic_count else None
        )

    def _apply_or_default[T](self, parameter: str, target: str, apply: Callable[[Any], T]) -> T:
        """Return `apply(value)` for `parameter`, or `apply(None)` if an inherited value fails."""
        value = getattr(self.recipe, parameter)
        try:
            return apply(value)
        except InputError:
            if value is None or self._is_explicit(parameter):
                raise
        self._add_diagnostic("unsuitable", target, parameter=parameter, value=str(value))
        return apply(None)

    def _reject_new_related_columns(
        self, experiment: Experiment, parameter: str, names: Iterable[str]
    ) -> None:
        """Raise `InputError` if a column just added to `parameter` depends on the target."""
        new_names = self._select_new_names(parameter, names)
        experiment.require_independent_of_target(
            list(map(self.table.schema.find_column, new_names))
        )

    def _resolve_column(self, parameter: str, name: str | None, section: str = "") -> str | None:
        return next(
            iter(self._resolve_columns(parameter, [] if name is None else [name], section)), None
        )

    def _resolve_columns(
        self, parameter: str, names: Collection[str], section: str = "", report: bool = True
    ) -> list[str]:
        """Return the columns that match `names`. `section` is the recipe's field of `parameter`."""
        column_by_name = {name: match_name(name, self.table.schema) for name in names}
        absent_names = [name for name, column in column_by_name.items() if column is None]
        for name in self._select_new_names(parameter, absent_names, section):
            self.table.schema.find_column(name)  # Raises `InputError` with a suggestion.
        if absent_names and report:
            self._add_diagnostic("missing columns", names=absent_names, parameter=parameter)
        return [column for column in column_by_name.values() if column is not None]

    def _select_new_names(
        self, parameter: str, names: Iterable[str], section: str = ""
    ) -> list[str]:
        """Return the `names` that were just added to `parameter`."""
        if not self._is_explicit(parameter, section):
            return []
        previous_value = self.previous.recipe.get_parameters()[parameter] if self.previous else None
        previous_names = (
            [previous_value] if isinstance(previous_value, str) else previous_value or ()
        )
        return [name for name in names if name not in previous_names]

    def _is_explicit(self, *parameters: str) -> bool:
        return any(parameter in self.explicit_parameters for parameter in parameters)

    def _add_diagnostic(self, code: str, column: str | None = None, **details: Any) -> None:
        self.diagnostics.append(create_diagnostic(code, column, **details))
