"""Run a sweep's tasks on a Dask cluster, through joblib."""

from collections.abc import Iterator
from concurrent import futures
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from threading import Event
from typing import Any

import joblib

from knn_core.runtime.errors import InputError
from knn_core.runtime.executor import start_background

_TIMEOUT_SECONDS = 5
_POLL_INTERVAL_SECONDS = 0.5
_active_client: ContextVar[Any] = ContextVar("dask_client", default=None)


@contextmanager
def connect_cluster(address: str | None) -> Iterator[None]:
    """Run the enclosed sweeps on the scheduler at `address`, or on threads if it is None."""
    if address is None:
        yield
        return
    client = _create_client(address)
    reset_token, is_finished, has_no_workers = _active_client.set(client), Event(), Event()
    try:
        with client:
            if not _wait_for_workers(client, is_finished):
                has_no_workers.set()
                raise TimeoutError
            start_background(partial(_monitor_workers, client, is_finished, has_no_workers))
            with joblib.parallel_config(backend="dask", client=client):
                yield
    except Exception, futures.CancelledError:
        if not has_no_workers.is_set():
            raise
        raise InputError(
            f"The Dask scheduler at {address} has no workers. Start one with: dask worker {address}"
        ) from None
    finally:
        is_finished.set()
        _active_client.reset(reset_token)


def share_with_workers(data: object) -> Any:
    """Return a future of `data` that each worker fetches once, or `data` without a cluster.

    Dask can recompute a task's result, whereas scattered data is lost with its worker.
    """
    client = _active_client.get()
    return data if client is None else client.submit(_return_argument, data, pure=False)


def _create_client(address: str) -> Any:
    try:
        import dask.config
        from distributed import Client
    except ImportError:
        raise InputError(
            'A cluster needs Dask. In the checkout, run: pip install ".[cluster]"'
        ) from None
    # The dataset is deliberately sent as one large task.
    dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
    try:
        return Client(address, timeout=_TIMEOUT_SECONDS, set_as_default=False)
    except OSError, ValueError:
        raise InputError(f"No Dask scheduler answers at {address}. Check the address.") from None


def _wait_for_workers(client: Any, is_finished: Event) -> bool:
    """Return False if the scheduler has no worker after `_TIMEOUT_SECONDS`."""
    attempts = range(int(_TIMEOUT_SECONDS / _POLL_INTERVAL_SECONDS))
    return any(client.nthreads() or is_finished.wait(_POLL_INTERVAL_SECONDS) for _ in attempts)


def _monitor_workers(client: Any, is_finished: Event, has_no_workers: Event) -> None:
    """Close `client` when the last worker disconnects, because Dask would wait indefinitely."""
    while not is_finished.wait(1):
        if not _wait_for_workers(client, is_finished):
            has_no_workers.set()
            client.close()
            return


def _return_argument(value: object) -> object:
    return value
