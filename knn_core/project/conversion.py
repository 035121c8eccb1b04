"""Convert between a resolved analysis and its stored forms: a project or an autosave."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from knn_core.config.edits import change_parameters
from knn_core.config.inputs import AnalysisInputs
from knn_core.config.resolve import resolve_config
from knn_core.config.resolved import ResolvedConfig
from knn_core.dataset.sources import File, ParsedTable
from knn_core.project.archive import (
    DAMAGED_PROJECT_MESSAGE,
    Project,
    is_project,
    read_project,
    write_project,
)
from knn_core.project.autosave import AutosaveEntry, AutosaveStore
from knn_core.project.integrity import run_model_trial, run_sweep_trial, translate_errors
from knn_core.project.reduction import remove_rows, remove_unused_columns, update_fingerprints
from knn_core.project.stored_analysis import StoredAnalysis
from knn_core.project.stored_model import decode_model, encode_model
from knn_core.runtime.errors import InputError
from knn_core.tasks.result_log import ResultLog
from knn_core.validation.saved_split import SavedSplit

if TYPE_CHECKING:
    from knn_core.model.trainer import Trainer

_INFERRED_PARAMETERS = ("target", "task", "validation", "features", "metric", "positive")


def create_project(
    resolved: ResolvedConfig, log: ResultLog, trainer: Trainer, only_used_columns: bool
) -> Project:
    data_fingerprint = resolved.model_experiment.data_fingerprint
    model = trainer.export_model(data_fingerprint, resolved.decision, resolved.metric)
    project = Project(
        resolved.table.untransformed,
        StoredAnalysis.from_resolved(resolved, log),
        resolved.experiment.split,
        encode_model(model),
    )
    if not only_used_columns:
        return project
    project, filter_mask = remove_unused_columns(project, resolved), resolved.table.filter_mask
    if filter_mask is None or filter_mask.all():
        return project
    project = remove_rows(project, filter_mask)
    reduced_config, _ = open_project(File("", write_project(project)))
    return update_fingerprints(project, resolved, reduced_config)


def open_project(file: File) -> tuple[ResolvedConfig, ResultLog]:
    project = read_project(file.data)
    split, stored_analysis = project.split, project.analysis
    with translate_errors(DAMAGED_PROJECT_MESSAGE):
        saved_split = SavedSplit(
            target=str(stored_analysis.resolved_recipe.target),
            validation=stored_analysis.resolved_recipe.validation,
            fold_ids=split.get_fold_ids_by_row(),
            split=split,
            requested_validation=stored_analysis.recipe.validation,
        )
        inputs = AnalysisInputs(
            ParsedTable(project.table, file), stored_analysis.recipe, saved_split=saved_split
        )
        resolved, log = _restore_analysis(inputs, stored_analysis)
        inputs = replace(resolved.inputs, saved_model=decode_model(project.model, resolved))
        resolved = replace(resolved, inputs=inputs)
        if not project.is_verified:
            run_sweep_trial(log)
            run_model_trial(resolved)
    return resolved, log


def write_autosave(
    resolved: ResolvedConfig, log: ResultLog, store: AutosaveStore, name: str, **page_state: Any
) -> None:
    file, saved_split = resolved.inputs.file, resolved.inputs.saved_split
    if file is None:
        return
    encoded_split = None
    if saved_split and not saved_split.split:  # A project file already stores its split.
        encoded_split = (
            saved_split.target,
            saved_split.validation,
            saved_split.fold_ids.astype(np.int8).tobytes(),
        )
    store.write(
        name,
        file,
        target=resolved.experiment.target.name,
        analysis=StoredAnalysis.from_resolved(resolved, log),
        saved_split=encoded_split,
        **page_state,
    )


def open_autosave(entry: AutosaveEntry, file: File) -> tuple[ResolvedConfig, ResultLog]:
    try:
        with translate_errors(f"The entry for {file.name} is damaged. Upload that file again."):
            resolved, log = _restore_entry(entry, file)
            run_sweep_trial(log)
    except InputError as error:
        # An intact table that this release cannot read has a more specific message.
        raise (error.__cause__ if isinstance(error.__cause__, InputError) else error) from None
    return resolved, log


def _restore_entry(entry: AutosaveEntry, file: File) -> tuple[ResolvedConfig, ResultLog]:
    if is_project(file.name, file.data):
        return _restore_analysis(open_project(file)[0].inputs, entry.analysis)
    inputs = AnalysisInputs(file, entry.analysis.recipe)
    if entry.saved_split:
        target, validation, encoded_ids = entry.saved_split
        fold_ids = np.frombuffer(encoded_ids, np.int8).astype(np.int64)
        inputs = replace(inputs, saved_split=SavedSplit(target, validation, fold_ids))
    return _restore_analysis(inputs, entry.analysis)


def _restore_analysis(
    inputs: AnalysisInputs, stored_analysis: StoredAnalysis
) -> tuple[ResolvedConfig, ResultLog]:
    """A stored default that this release would infer differently becomes an explicit parameter."""
    resolved = resolve_config(
        replace(inputs, recipe=stored_analysis.recipe, bookmarks=stored_analysis.bookmarks), None
    )
    for name in _INFERRED_PARAMETERS:
        stored_value = getattr(stored_analysis.resolved_recipe, name)
        if stored_value != getattr(resolved.resolved_recipe, name):
            resolved = change_parameters(resolved, **{name: stored_value})
    log = ResultLog(evaluations=stored_analysis.evaluations)
    for sweep in stored_analysis.sweeps:
        log.add_sweep(sweep.to_result(resolved.experiment))
    return resolved, log
