"""Run search tasks on the shared thread pool, or on the joblib backend that the user selected."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from itertools import takewhile
from typing import Any

from joblib import Parallel, delayed
from joblib.parallel import ThreadingBackend, get_active_backend
from sklearn import config_context, get_config

from knn_core.runtime.cache import is_cached, memoize, put_result
from knn_core.runtime.cancellation import CancellationToken, raise_if_cancelled
from knn_core.runtime.executor import get_n_jobs, iterate_parallel
from knn_core.scoring.cluster import share_with_workers
from knn_core.scoring.folds import DatasetFolds, Folds
from knn_core.scoring.search_tasks import SearchTask, TaskScores


def run_tasks(
    folds: Folds[Any], tasks: Sequence[SearchTask]
) -> Generator[tuple[SearchTask, TaskScores]]:
    """Yield each task's scores on completion. Closing the generator cancels the other tasks."""
    run_task = partial(_run_task, get_config())  # scikit-learn's configuration is thread-local.
    if isinstance(get_active_backend(prefer="threads")[0], ThreadingBackend):
        with closing(iterate_parallel(partial(run_task, folds), tasks)) as results:
            for index, scores in results:
                raise_if_cancelled()
                yield tasks[index], scores
    else:
        yield from _run_on_joblib(run_task, folds, tasks)


def _run_task(sklearn_config: dict[str, Any], folds: Folds[Any], task: SearchTask) -> TaskScores:
    with config_context(**sklearn_config):
        return _run_cached_task(folds, task) if isinstance(folds, DatasetFolds) else task.run(folds)


@memoize
def _run_cached_task(folds: DatasetFolds, task: SearchTask) -> TaskScores:
    return task.run(folds)


def _run_on_joblib(
    run_task: Callable[..., TaskScores], folds: Folds[Any], tasks: Sequence[SearchTask]
) -> Generator[tuple[SearchTask, TaskScores]]:
    """Run `tasks` through joblib. Cancellation stops dispatch, but not tasks that are running."""
    is_cacheable = isinstance(folds, DatasetFolds)
    pending_tasks = []
    for task in tasks:
        if is_cacheable and is_cached(_run_cached_task, folds, task):
            yield task, run_task(folds, task)
        else:
            pending_tasks.append(task)
    if not pending_tasks:
        return
    token, shared_folds = CancellationToken(), share_with_workers(folds)
    dispatched_tasks = takewhile(lambda _: not token.is_cancelled, enumerate(pending_tasks))
    parallel = Parallel(get_n_jobs(), return_as="generator_unordered", batch_size=1)
    results = parallel(
        delayed(_capture_result)(index, run_task, shared_folds, task)
        for index, task in dispatched_tasks
    )
    try:
        for index, result in results:
            raise_if_cancelled()
            if isinstance(result, Exception):
                raise result
            if is_cacheable:
                put_result(result, _run_cached_task, folds, pending_tasks[index])
            yield pending_tasks[index], result
    finally:
        token.cancel()
        list(results)  # Wait for the running tasks.


def _capture_result(
    index: int, run_task: Callable[..., TaskScores], folds: Folds[Any], task: SearchTask
) -> tuple[int, TaskScores | Exception]:
    """Return an exception as a value: joblib never calls back for a Dask future that failed."""
    try:
        return index, run_task(folds, task)
    except Exception as error:
        return index, error
