"""The process-wide thread pool, and the limit on the thread count."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ContextDecorator, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, cached_property
from threading import Lock, Thread
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController

from knn_core.runtime.cancellation import CancellationToken

_n_jobs: ContextVar[int] = ContextVar("n_jobs", default=-1)


@cache
def _count_cores() -> int:
    import joblib  # Slow to import. Unlike `os`, it respects a container's CPU quota.

    return int(joblib.cpu_count())


@cache
def _get_pool(_process_id: int) -> ThreadPoolExecutor:
    """A forked process inherits no threads, so the pool is cached per process ID."""
    return ThreadPoolExecutor(_count_cores(), "knn-lab")


def get_n_jobs() -> int:
    return _n_jobs.get()


def get_thread_limit() -> int:
    n_jobs = _n_jobs.get()
    return n_jobs if n_jobs > 0 else max(1, _count_cores() + 1 + n_jobs)


@contextmanager
def limit_threads(n_jobs: int | None) -> Iterator[None]:
    """`n_jobs` has joblib's semantics, except that None keeps the current limit."""
    reset_token = _n_jobs.set(n_jobs or _n_jobs.get())
    try:
        yield
    finally:
        _n_jobs.reset(reset_token)


def iterate_parallel[T, R](
    function: Callable[[T], R], items: Iterable[T]
) -> Generator[tuple[int, R]]:
    """Yield each item's index and result in order of completion.

    Closing the generator cancels the remaining items. The calling thread also processes items, so a
    nested call cannot deadlock and one visitor's sweep cannot starve another visitor.
    """
    pending_items, completed_results = deque(enumerate(items)), deque[tuple[int, R]]()
    token = CancellationToken()

    def process_next_item() -> bool:
        try:
            index, item = pending_items.popleft()
        except IndexError:
            return False
        with token.activate():
            completed_results.append((index, function(item)))
        return True

    def process_items() -> None:
        try:
            while process_next_item():
                pass
        finally:
            pending_items.clear()  # After an error, no thread starts another item.

    worker_count = min(len(pending_items), get_thread_limit()) - 1
    pool = _get_pool(os.getpid())
    workers = [pool.submit(copy_context().run, process_items) for _ in range(worker_count)]
    try:
        while process_next_item():
            while completed_results:
                yield completed_results.popleft()
        for worker in workers:
            if not worker.cancel():
                worker.result()
        yield from completed_results
    finally:
        token.cancel()
        wait([worker for worker in workers if not worker.cancel()])


def map_parallel[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    results = dict(iterate_parallel(function, items))
    return [results[index] for index in range(len(results))]


def start_background[R](function: Callable[[], R]) -> Future[R]:
    """Call `function` on a daemon thread, which neither occupies the pool nor delays exit."""
    future = Future[R]()

    def run_function() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run_function, daemon=True).start()
    return future


def create_serial_executor(name: str) -> ThreadPoolExecutor:
    """Return an executor that runs calls in order, and finishes them before the process exits."""
    return ThreadPoolExecutor(1, name)


class _BlasThreadLimit(ContextDecorator):
    """Limits BLAS to one thread while any thread is in the context, to avoid oversubscription.

    threadpoolctl ignores every thread except the one that controls OpenBLAS. The last thread to
    exit may not be the first that entered, so control is released after each change.
    """

    def __init__(self) -> None:
        self._lock, self._entry_count = Lock(), 0

    @cached_property
    def _controller(self) -> Any:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if not self._entry_count:
                self._limiter = self._controller.limit(limits=1)
                OpenBLASController.clear_controlling_thread()
            self._entry_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._entry_count -= 1
            if not self._entry_count:
                self._limiter.restore_original_limits()
                OpenBLASController.clear_controlling_thread()


limit_blas_threads = _BlasThreadLimit()
