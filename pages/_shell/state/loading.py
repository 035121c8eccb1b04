"""Loads a table into a workspace: a sample, an upload, or the same file with other read options."""

from dataclasses import replace
from functools import cache
from typing import Any, cast

from knn_core.analysis import Analysis, load_project
from knn_core.config import edits
from knn_core.config.transfer import has_similar_columns
from knn_core.dataset.sources import File
from knn_core.project.archive import is_project
from knn_core.recipe.reading import ReadOptions
from knn_core.recipe.recipe import Recipe
from knn_core.runtime.errors import AmbiguousInputError, InputError
from knn_core.runtime.names import match_name
from knn_core.samples import SAMPLES, get_sample_path
from knn_core.tasks.result_log import ResultLog
from pages._shell.state.workspace import ReadFailure, Workspace


class _UnusableTargetError(InputError):
    """A file has the columns of the current table, but its target cannot be predicted."""


def create_sample_analysis(name: str) -> Analysis:
    """Return an analysis of the sample that shares no cached results or result log."""
    return Analysis.from_resolved(edits.isolate_cache(_read_sample(name).resolved), ResultLog())


@cache
def _read_sample(name: str) -> Analysis:
    target = SAMPLES[name].target  # Raises `KeyError` before an unknown `name` is used as a path.
    return Analysis(get_sample_path(name), target=target)


def open_sample(workspace: Workspace, name: str) -> None:
    workspace.load_analysis(create_sample_analysis(name))


def load_lesson(workspace: Workspace) -> None:
    """Pin the sample's `baseline_parameters` and apply its `comparison_parameters`."""
    sample = SAMPLES[str(workspace.sample_name)]

    def replace_recipe(analysis: Analysis, parameters: dict[str, Any]) -> Analysis:
        recipe = Recipe(target=sample.target, grid=analysis.recipe.grid).change(**parameters)
        return analysis.edit(edits.replace_recipe, recipe)

    def apply_lesson(analysis: Analysis) -> Analysis:
        analysis = replace_recipe(analysis, sample.baseline_parameters).pin()
        return replace_recipe(analysis, sample.comparison_parameters)

    workspace.apply_edit(apply_lesson)
    comparison_analysis = workspace.analysis
    baseline_analysis = comparison_analysis.edit(
        edits.apply_pin, comparison_analysis.bookmarks.pins[0]
    )
    workspace.update_view(
        lesson=(baseline_analysis.setting, comparison_analysis.setting),
        training_score=comparison_analysis.setting.k == 1,
    )


def open_file(workspace: Workspace, file: File, **options: Any) -> None:
    """Load a table or a project. A table similar to the current one inherits its recipe.

    An `InputError` is stored in `workspace.read_failure` and leaves the analysis unchanged.
    """
    previous_analysis = workspace.analysis
    try:
        if is_project(file.name, file.data):
            workspace.load_analysis(load_project(file))
            return
        is_unedited_sample = workspace.sample_name and previous_analysis.recipe == Recipe(
            target=previous_analysis.target
        )
        recipe_source = None if is_unedited_sample else previous_analysis
        analysis, is_recipe_inherited = _create_analysis(file, options, recipe_source)
        if len(analysis.table.untransformed.schema) == 1:
            raise InputError(
                "It has only one column, so there is nothing to predict from. If it should have "
                "more, its cells were not told apart.",
                "separator",
            )
    except InputError as error:
        is_recipe_at_fault = isinstance(error, _UnusableTargetError)
        # A new exception has no context, whose frames would keep the parsed table in memory.
        cause = InputError(error.message) if is_recipe_at_fault else error.with_traceback(None)
        workspace.read_failure = ReadFailure(file, options, cause, is_recipe_at_fault)
        return

    is_same_file = (
        is_recipe_inherited
        and workspace.file is not None
        and workspace.file.content_hash == file.content_hash
    )
    can_reuse_autosave = is_same_file and not workspace.is_autosave_deleted
    workspace.load_analysis(analysis, workspace.autosave_id if can_reuse_autosave else None)
    if is_recipe_inherited and not is_same_file and analysis.recipe != Recipe():
        workspace.recipe_source_name = previous_analysis.table.name


def _create_analysis(
    file: File, options: dict[str, Any], recipe_source: Analysis | None
) -> tuple[Analysis, bool]:
    """Return the analysis of `file`, and whether it inherited the recipe of `recipe_source`."""
    default_analysis = None
    read_error = None
    try:
        default_analysis = Analysis(file, **options)
    except InputError as error:
        read_error = error
    # `file` may be readable, or similar, only with the read options of `recipe_source`.
    if recipe_source and (
        read_error
        or recipe_source.recipe.reading != ReadOptions()
        or (
            default_analysis
            and has_similar_columns(recipe_source.resolved, default_analysis.table.schema)
        )
    ):
        try:
            analysis = recipe_source.on(default_analysis or file, needs_target=False, **options)
        except InputError as error:
            if default_analysis:
                _require_same_target(recipe_source, default_analysis, error)
        else:
            if has_similar_columns(recipe_source.resolved, analysis.table.schema):
                return analysis, True
    if default_analysis is None:
        raise cast(InputError, read_error)
    return default_analysis, False


def _require_same_target(
    previous_analysis: Analysis, fallback_analysis: Analysis, error: InputError
) -> None:
    """Raise if `error` made `fallback_analysis` infer another target for a similar table."""
    table = fallback_analysis.table
    is_same_target = match_name(previous_analysis.target, table.schema) == fallback_analysis.target
    if is_same_target or not has_similar_columns(previous_analysis.resolved, table.schema):
        return
    problem = error.message
    for source_column in previous_analysis.table.schema.get_source_columns(
        [previous_analysis.target]
    ):
        if (name := match_name(source_column, table.schema)) and table.frame[name].isna().all():
            problem = f"Its column '{name}' is empty, so there is no target to learn from."
    raise _UnusableTargetError(
        f"{problem} Your work on {previous_analysis.table.name} is unchanged. "
        "To predict this file's rows, upload it on the Predict page."
    )


def open_without_recipe(workspace: Workspace, failure: ReadFailure) -> None:
    workspace.load_analysis(Analysis(failure.file, **failure.options))


def reset_recipe(workspace: Workspace) -> None:
    """Discard the inherited recipe. Retain its read options if the file is unreadable otherwise."""
    file = cast(File, workspace.file)
    read_options = workspace.analysis.recipe.reading
    try:
        workspace.load_analysis(Analysis(replace(file, detect_layout=False)))
    except InputError:
        workspace.load_analysis(Analysis(file, Recipe(read_options)))


def reload_table(workspace: Workspace, **options: Any) -> None:
    """Apply read `options`. An `AmbiguousInputError` is stored in `workspace.read_failure`."""
    try:
        workspace.update_recipe(**options)
    except AmbiguousInputError as error:
        file = cast(File, workspace.file)
        workspace.read_failure = ReadFailure(file, options, error.with_traceback(None))
