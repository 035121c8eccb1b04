"""A cancellable task on a dedicated thread, which continues across reruns and page changes."""

from collections.abc import Callable
from concurrent.futures import wait
from functools import partial
from time import monotonic
from typing import Any

from knn_core.runtime.cancellation import CancellationToken
from knn_core.runtime.executor import start_background

# Called with the completed fraction (0 to 1) and a partial result.
type ProgressReporter = Callable[[float, Any], None]


class Job[T]:
    def __init__(self, key: object, task: Callable[[ProgressReporter], T]) -> None:
        """Start `task`. `key` identifies all inputs that the result depends on."""
        self.key: Any = key
        self.progress = 0.0
        self.start_time = monotonic()
        self.partial_result: Any = None
        self._cancellation_token = CancellationToken()
        self.future = start_background(partial(self._run_task, task))

    @property
    def is_cancelled(self) -> bool:
        return self._cancellation_token.is_cancelled

    def cancel(self) -> None:
        if not self.future.done():
            self._cancellation_token.cancel()

    def wait_until_done(self, timeout_seconds: float | None = None) -> bool:
        """Return False if the task is still running after the timeout."""
        return bool(wait([self.future], timeout_seconds).done)

    def _report_progress(self, progress: float, partial_result: Any) -> None:
        self.progress, self.partial_result = progress, partial_result

    def _run_task(self, task: Callable[[ProgressReporter], T]) -> T:
        with self._cancellation_token.activate():
            return task(self._report_progress)
