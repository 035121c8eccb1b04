import threading
from itertools import count

import pytest

from knn_core.runtime.cancellation import CancellationToken, raise_if_cancelled
from knn_core.runtime.errors import CancelledError
from knn_core.runtime.executor import (
    get_thread_limit,
    iterate_parallel,
    limit_threads,
    map_parallel,
    start_background,
)

TIMEOUT_SECONDS = 30


def test_items_run_concurrently_and_return_in_order():
    barrier = threading.Barrier(2, timeout=TIMEOUT_SECONDS)  # Times out if the items run serially.

    def compute_square(number):
        barrier.wait()
        return number**2

    with limit_threads(2):
        assert map_parallel(compute_square, [3, 4]) == [9, 16]


def test_nested_calls_share_one_pool():
    def get_thread_ids(_):
        return set(map_parallel(lambda _: threading.get_ident(), range(50)))

    thread_ids = set().union(*map_parallel(get_thread_ids, range(50)))
    assert len(thread_ids) <= get_thread_limit() + 1  # Pool threads plus the calling thread.
    with limit_threads(1):
        assert map_parallel(get_thread_ids, range(5)) == [{threading.get_ident()}] * 5


def test_an_error_is_raised_and_stops_the_remaining_items():
    call_counter = count()

    def raise_error(_):
        next(call_counter)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        map_parallel(raise_error, range(1000))
    assert next(call_counter) <= get_thread_limit()


def test_closing_the_generator_cancels_running_items():
    caller_thread_id, is_worker_running, errors = threading.get_ident(), threading.Event(), []

    def run_item(_):
        if threading.get_ident() == caller_thread_id:
            return is_worker_running.wait(TIMEOUT_SECONDS)
        is_worker_running.set()
        try:
            while True:
                raise_if_cancelled()
        except CancelledError as error:
            errors.append(error)
            raise

    with limit_threads(2):
        results = iterate_parallel(run_item, range(2))
        assert next(results)[1] is True
    results.close()
    assert len(errors) == 1


def test_cancellation_propagates_to_nested_calls():
    token = CancellationToken()

    def cancel_and_continue():
        with token.activate():
            token.cancel()
            return map_parallel(abs, range(10))

    assert isinstance(
        start_background(cancel_and_continue).exception(TIMEOUT_SECONDS), CancelledError
    )
