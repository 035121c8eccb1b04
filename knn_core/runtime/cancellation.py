"""Cooperative cancellation of running computations."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event

from knn_core.runtime.errors import CancelledError

_active_events: ContextVar[tuple[Event, ...]] = ContextVar("cancellation_events", default=())


class CancellationToken:
    """Cancels the code inside `activate`. It inherits the tokens that are active at creation."""

    def __init__(self) -> None:
        self._event = Event()
        self._events = (*_active_events.get(), self._event)

    @property
    def is_cancelled(self) -> bool:
        return self._event.is_set()

    def cancel(self) -> None:
        self._event.set()

    @contextmanager
    def activate(self) -> Iterator[None]:
        reset_token = _active_events.set(self._events)
        try:
            raise_if_cancelled()
            yield
        finally:
            _active_events.reset(reset_token)


def raise_if_cancelled() -> None:
    if any(event.is_set() for event in _active_events.get()):
        raise CancelledError
