"""A background sweep or Auto-tune. Recipe changes during the run do not interrupt it."""

import os
from functools import partial
from typing import TYPE_CHECKING, Protocol

from knn_core.analysis import Analysis
from knn_core.recipe.grid import GridParts
from knn_core.render.messages.diagnostics import format_page_error
from knn_core.runtime.errors import InputError
from knn_core.tasks.result_log import ResultLog
from pages._shell.state.jobs import Job, ProgressReporter

if TYPE_CHECKING:  # A runtime import would load scikit-learn for the Data page.
    from knn_core.tasks.sweep.result import SweepResult

# Most sweeps finish within this timeout, and then need no progress bar.
_BLOCKING_TIMEOUT_SECONDS = 0.7


class SweepSubscriber(Protocol):
    """The interface that a sweep requires of a workspace."""

    analysis: Analysis
    running_sweep: RunningSweep | None

    @property
    def is_connected(self) -> bool: ...

    def prepare_sweep(self) -> None:
        """Called before the subscriber starts a sweep."""

    def finish_sweep(
        self, sweep: RunningSweep, result: SweepResult | None, error_message: str
    ) -> None:
        """Called on the sweep's thread when it ends. `result` is None if it failed."""


class RunningSweep:
    """A sweep shared by a tab and its copies. Removing the last subscriber cancels it."""

    def __init__(
        self, subscriber: SweepSubscriber, grid: GridParts | None, is_auto_tune: bool
    ) -> None:
        self.analysis = subscriber.analysis
        self.is_auto_tune = is_auto_tune
        self._subscribers: set[SweepSubscriber] = set()
        self.add_subscriber(subscriber)
        self.job = Job(key=None, task=partial(self._run_sweep, grid))

    @property
    def estimate(self) -> SweepResult | None:
        """The latest partial result, if it has estimated scores."""
        partial_result: SweepResult | None = self.job.partial_result
        return partial_result if partial_result and partial_result.sample_size else None

    def add_subscriber(self, subscriber: SweepSubscriber) -> None:
        self._subscribers.add(subscriber)
        subscriber.running_sweep = self

    def remove_subscriber(self, subscriber: SweepSubscriber) -> None:
        self._subscribers.discard(subscriber)
        subscriber.running_sweep = None
        if not self._subscribers:
            self.job.cancel()

    def cancel(self, requester: SweepSubscriber) -> None:
        """Remove `requester` and all disconnected subscribers."""
        for subscriber in list(self._subscribers):
            if subscriber is requester or not subscriber.is_connected:
                self.remove_subscriber(subscriber)

    def _run_sweep(self, grid: GridParts | None, report_progress: ProgressReporter) -> None:
        # Use a separate log, so that a removed subscriber does not receive the result.
        analysis = Analysis.from_resolved(self.analysis.resolved, ResultLog())
        result = None
        error_message = "The sweep failed."
        try:
            result = analysis.sweep(
                grid,
                auto=self.is_auto_tune,
                progress=report_progress,
                scheduler=os.environ.get("KNN_LAB_SCHEDULER"),
                with_estimates=True,
            )
        except (InputError, MemoryError) as error:
            error_message = format_page_error(error)
        finally:
            while self._subscribers:
                self._subscribers.pop().finish_sweep(self, result, error_message)


def start_sweep(
    subscriber: SweepSubscriber, grid: GridParts | None = None, auto_tune: bool = False
) -> None:
    """Start a sweep of `subscriber.analysis`, replacing the subscriber's running sweep."""
    if subscriber.running_sweep:
        subscriber.running_sweep.cancel(subscriber)
    subscriber.prepare_sweep()
    sweep = RunningSweep(subscriber, grid, is_auto_tune=auto_tune)
    sweep.job.wait_until_done(_BLOCKING_TIMEOUT_SECONDS)
