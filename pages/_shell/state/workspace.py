"""The state of one browser tab: its analysis, undo history, view state and background jobs."""

import secrets
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from threading import RLock
from time import monotonic
from typing import TYPE_CHECKING, Any, Self

from knn_core.analysis import Analysis
from knn_core.config import edits
from knn_core.dataset.sources import File, Source
from knn_core.recipe.reading import ReadOptions
from knn_core.runtime.errors import InputError
from knn_core.samples import identify_sample
from knn_core.tasks.result_log import ResultLog
from pages._shell.state.history import History, HistoryEntry
from pages._shell.state.jobs import Job, ProgressReporter
from pages._shell.state.sweep_job import RunningSweep
from pages._shell.state.view_state import ViewState
from pages._shell.streamlit_adapter import is_session_connected

if TYPE_CHECKING:  # A runtime import would load scikit-learn for the Data page.
    from knn_core.tasks.sweep.result import SweepResult

# Writes to these IDs are skipped, so that an open tab does not recreate a deleted autosave.
deleted_autosave_ids: set[str] = set()


def _generate_autosave_id() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True)
class ReadFailure:
    """A file that failed to load, retained so that the user can retry with other `options`."""

    file: File
    options: dict[str, Any]
    error: InputError
    is_recipe_at_fault: bool = False  # Whether the file loads without the current recipe.


@dataclass(eq=False)
class Workspace:
    analysis: Analysis
    view: ViewState = field(default_factory=ViewState)
    history: History = field(default_factory=History)
    autosave_id: str = field(default_factory=_generate_autosave_id)
    prediction_input: tuple[File, ReadOptions] | None = None
    read_failure: ReadFailure | None = None
    recipe_source_name: str | None = None  # The file whose recipe the last upload inherited.
    error_message: str | None = None  # The error of the last action, displayed once.
    messages: deque[str] = field(default_factory=deque)  # Pending toast notifications.
    autosave_error: str | None = None
    running_sweep: RunningSweep | None = None
    cancelled_sweep: RunningSweep | None = None  # Retained to display its estimate.
    last_sweep_metric: str | None = None  # The metric of the most recently started sweep.
    # The course's analyses by sample name, retained so that their cached results are reused.
    course_samples: dict[str, Analysis] = field(default_factory=dict)
    jobs: dict[str, Job[Any]] = field(default_factory=dict)
    actions: dict[str, Callable[[], object]] = field(default_factory=dict)  # Keyed by widget name.
    on_change: Callable[[Workspace], None] | None = None
    tab_id: str = ""
    session_id: str = ""
    last_access_time: float = field(default_factory=monotonic)
    lock: Any = field(default_factory=RLock)  # `finish_sweep` runs on the sweep's thread.

    @classmethod
    def from_autosave(cls, analysis: Analysis, view: ViewState, autosave_id: str) -> Self:
        workspace = cls(analysis, view, autosave_id=autosave_id)
        workspace.messages.append(f"Your work on {analysis.table.name} is back.")
        return workspace

    @property
    def file(self) -> File | None:
        return self.analysis.resolved.inputs.file

    @property
    def sample_name(self) -> str | None:
        return identify_sample(self.file)

    @property
    def sources(self) -> list[Source]:
        """All data sources that this workspace references, with duplicates."""
        entries = (*self.history.undo_stack, self._current_entry, *self.history.redo_stack)
        sources = [entry.inputs.source for entry in entries]
        if self.read_failure:
            sources.append(self.read_failure.file)
        if self.prediction_input:
            sources.append(self.prediction_input[0])
        return sources

    @property
    def is_autosave_deleted(self) -> bool:
        return self.autosave_id in deleted_autosave_ids

    @property
    def is_connected(self) -> bool:
        return is_session_connected(self.session_id)

    @property
    def _current_entry(self) -> HistoryEntry:
        return HistoryEntry(self.analysis.resolved.inputs, self.analysis.log, self.autosave_id)

    def apply_edit(self, edit: Callable[..., Analysis], *args: Any, **kwargs: Any) -> None:
        """Replace the analysis with `edit(analysis, *args, **kwargs)`, as one undo step."""
        with self.lock:
            inputs = self.analysis.resolved.inputs
            edited_analysis = edit(self.analysis, *args, **kwargs)
            if (edited_analysis.recipe, edited_analysis.bookmarks) != (
                inputs.recipe,
                inputs.bookmarks,
            ):
                history = self.history.push_entry(self._current_entry)
                self._set_analysis(edited_analysis, self.autosave_id, history)

    def update_recipe(self, **parameters: Any) -> None:
        self.apply_edit(Analysis.change, **parameters)

    def load_analysis(self, analysis: Analysis, autosave_id: str | None = None) -> None:
        """Switch to another table as one undo step, by default with a new `autosave_id`."""
        with self.lock:
            history = self.history.push_entry(self._current_entry)
            self.view = self.view.change(drafts=None)
            self._set_analysis(analysis, autosave_id or _generate_autosave_id(), history)

    def undo(self) -> None:
        if self.history.undo_stack:
            self._restore_entry(self.history.pop_undo)

    def redo(self) -> None:
        if self.history.redo_stack:
            self._restore_entry(self.history.pop_redo)

    def update_view(self, **fields: Any) -> None:
        self.view = self.view.change(**fields)
        self.request_autosave()

    def copy(self) -> Workspace:
        """Return an independent workspace for a new tab, subscribed to the running sweep.

        If this workspace is disconnected, its `autosave_id` is transferred to the copy.
        """
        copied_logs: dict[int, ResultLog] = {}
        new_autosave_ids: dict[str, str] = defaultdict(_generate_autosave_id)

        def copy_entry(entry: HistoryEntry) -> HistoryEntry:
            log = copied_logs.setdefault(id(entry.log), entry.log.copy())
            autosave_id = entry.autosave_id
            if autosave_id not in deleted_autosave_ids:
                autosave_id = new_autosave_ids[autosave_id]
            return HistoryEntry(entry.inputs, log, autosave_id)

        with self.lock:
            if self.session_id and not self.is_connected:
                new_autosave_ids[self.autosave_id] = self.autosave_id
            current_entry = copy_entry(self._current_entry)
            history = History(
                undo_stack=tuple(map(copy_entry, self.history.undo_stack)),
                redo_stack=tuple(map(copy_entry, self.history.redo_stack)),
            )
            workspace = Workspace(
                analysis=Analysis.from_resolved(self.analysis.resolved, current_entry.log),
                view=self.view,
                history=history,
                autosave_id=current_entry.autosave_id,
                prediction_input=self.prediction_input,
                read_failure=self.read_failure,
            )
            self.release_autosave_id(current_entry.autosave_id)
            if self.running_sweep:
                self.running_sweep.add_subscriber(workspace)
        return workspace

    def request_autosave(self) -> None:
        if self.on_change:
            self.on_change(self)

    def release_autosave_id(self, autosave_id: str) -> None:
        """Switch to a new ID if this workspace currently saves to `autosave_id`."""
        if self.autosave_id == autosave_id and not self.is_autosave_deleted:
            self.autosave_id = _generate_autosave_id()

    def resume_autosave(self) -> None:
        self.autosave_id = _generate_autosave_id()
        self.request_autosave()

    def ensure_job(
        self, job_name: str, key: object, task: Callable[[ProgressReporter], Any]
    ) -> Job[Any]:
        """Return the job `job_name`. Start `task` unless an uncancelled job has the same `key`."""
        job = self.jobs.get(job_name)
        if job is None or job.key != key or job.is_cancelled:
            self.cancel_jobs(job_name)
            self.jobs[job_name] = job = Job(key, task)
        return job

    def cancel_jobs(self, *job_names: str) -> None:
        for job_name in job_names:
            if job := self.jobs.pop(job_name, None):
                job.cancel()

    def cancel_background_tasks(self) -> None:
        self.cancel_jobs(*self.jobs)
        if self.running_sweep:
            self.running_sweep.remove_subscriber(self)

    def prepare_sweep(self) -> None:
        self.cancel_jobs(*self.jobs)  # Jobs would compete with the sweep for CPU time.
        self.last_sweep_metric = self.analysis.metric.name

    def finish_sweep(
        self, sweep: RunningSweep, result: SweepResult | None, error_message: str
    ) -> None:
        """Store `result`, or `error_message` if there is none. Ignore a superseded `sweep`."""
        with self.lock:
            if self.running_sweep is not sweep:
                return
            if result:
                self.analysis.log.add_sweep(result)
                if sweep.is_auto_tune:
                    self._apply_best_config(sweep, result)
                self.request_autosave()
            else:
                self.error_message = error_message
            self.running_sweep = None

    def _apply_best_config(self, sweep: RunningSweep, result: SweepResult) -> None:
        """Apply Auto-tune's best configuration, unless the recipe was edited during the run."""
        initial_tuning = sweep.analysis.recipe.tuning
        if self.analysis.last_sweep is not result or self.analysis.recipe.tuning != initial_tuning:
            self.messages.append("Auto-tune has finished. Your later changes stay as they are.")
            return
        self.apply_edit(Analysis.use, result.setting(result.best))
        if self.analysis.recipe.tuning.multipliers != initial_tuning.multipliers:
            self.messages.append("Auto-tune's best has no multipliers. Undo brings yours back.")

    def _restore_entry(
        self, pop_entry: Callable[[HistoryEntry], tuple[HistoryEntry, History]]
    ) -> None:
        with self.lock:
            entry, history = pop_entry(self._current_entry)
            resolved = edits.replace_inputs(self.analysis.resolved, entry.inputs)
            self.view = self.view.change(drafts=None)
            self._set_analysis(
                Analysis.from_resolved(resolved, entry.log), entry.autosave_id, history
            )

    def _set_analysis(self, analysis: Analysis, autosave_id: str, history: History) -> None:
        if analysis.log is not self.analysis.log and self.running_sweep:
            self.messages.append(f"Stopped the sweep of {self.analysis.table.name}.")
            self.cancel_background_tasks()
        if analysis.table is not self.analysis.table:
            # Drop the references to the previous table, so that it can be freed.
            self.cancel_jobs(*self.jobs)
            self.actions.clear()
            self.cancelled_sweep = None
        if analysis.recipe.where != self.analysis.recipe.where:
            self.view = self.view.discard_drafts("where")
        self.analysis = analysis
        self.autosave_id = autosave_id
        self.history = history
        self.read_failure = None
        self.recipe_source_name = None
        self.request_autosave()
