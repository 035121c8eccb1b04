"""The result cache: one memory budget for the process, and a namespace for each visitor's table.

The key of a `@memoize` call is the fingerprint of its arguments, including their contents.
The key therefore covers every input of the function.
"""

import inspect
import io
import pickle
import secrets
import weakref
from collections import deque
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import wraps
from threading import Condition
from typing import Any, Self, cast

from cachetools import LRUCache, cached

from knn_core.limits import INDEX_BYTES, RESULT_BYTES
from knn_core.runtime.fingerprint import compute_fingerprint, freeze_arrays

type _Key = tuple[str, Hashable]  # A namespace's token, and a key within that namespace.


def _estimate_bytes(value: object) -> int:
    """Return the pickled size of `value`. Out-of-band buffers avoid copying its arrays."""
    stream, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
    with suppress(Exception):  # A user's pipeline step may not be picklable. It is the last field.
        pickle.Pickler(stream, 5, buffer_callback=buffers.append).dump(value)
    return stream.tell() + sum(memoryview(buffer).nbytes for buffer in buffers)


class ResultCache:
    """Thread-safe: a second caller of one key waits for the first caller's result.

    Large objects, such as search indexes, have a separate budget. They are cheap to rebuild,
    and would otherwise evict scores that take minutes to compute.
    """

    def __init__(self) -> None:
        self._lock = Condition()
        self._expired_tokens: deque[str] = deque()
        self._pools: list[LRUCache[_Key, Any]] = [
            LRUCache(budget, _estimate_bytes) for budget in (RESULT_BYTES, INDEX_BYTES)
        ]
        self._getters = [
            cached(pool, key=lambda key, _: key, condition=self._lock)(lambda _, compute: compute())
            for pool in self._pools
        ]

    def __contains__(self, key: _Key) -> bool:
        return any(key in pool for pool in self._pools)

    def __len__(self) -> int:
        return sum(map(len, self._pools))

    def get_or_compute(self, key: _Key, compute: Callable[[], Any], is_large: bool = False) -> Any:
        self.evict_expired()
        return self._getters[is_large](key, compute)

    def expire_namespace(self, token: str) -> None:
        """Mark `token` for eviction. Lock-free, because a finalizer can run on any thread."""
        self._expired_tokens.append(token)

    def evict_expired(self) -> None:
        with self._lock:
            while self._expired_tokens:
                token = self._expired_tokens.pop()
                for pool in self._pools:
                    for key in [key for key in pool if key[0] == token]:
                        del pool[key]

    def clear(self) -> None:
        for getter in self._getters:
            getter.cache_clear()


result_cache = ResultCache()


@dataclass(frozen=True)
class CacheNamespace:
    """Results that no other namespace can read. They are evicted when this object is freed."""

    token: str = field(default_factory=lambda: secrets.token_hex(8), init=False)

    def __post_init__(self) -> None:
        weakref.finalize(self, result_cache.expire_namespace, self.token)

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()  # An unpickled copy has a new token and no results.

    def __contains__(self, key: Hashable) -> bool:
        return (self.token, key) in result_cache

    def get_result[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the cached result. Its arrays are read-only, because all callers share it."""
        result = result_cache.get_or_compute((self.token, key), lambda: freeze_arrays(compute()))
        return cast(T, result)

    def get_large_object[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return a cached internal structure of the engine. Its arrays remain writable, because
        numba would recompile each kernel for read-only arrays.
        """
        return cast(T, result_cache.get_or_compute((self.token, key), compute, is_large=True))


def memoize[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Cache results in the `namespace` of the first argument.

    A result must not refer to that namespace, or the namespace's finalizer could not run.
    """
    return _memoize_with(CacheNamespace.get_result, function)


def memoize_large[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Like `memoize`, but the results count against `INDEX_BYTES`."""
    return _memoize_with(CacheNamespace.get_large_object, function)


def create_key(function: Callable[..., Any], *args: Any, **kwargs: Any) -> str:
    """Return the key of a call. The instance of a bound method counts as its first argument."""
    if inspect.ismethod(function):
        args = (function.__self__, *args)
    return compute_fingerprint(function.__module__, function.__qualname__, *args, kwargs)


def is_cached(function: Callable[..., Any], *args: Any) -> bool:
    return create_key(function, *args) in args[0].namespace


def put_result(result: object, function: Callable[..., Any], *args: Any) -> None:
    """Cache the result of `function(*args)` that another process computed."""
    args[0].namespace.get_result(create_key(function, *args), lambda: result)


def _memoize_with[**P, T](lookup: Callable[..., T], function: Callable[P, T]) -> Callable[P, T]:
    @wraps(function)
    def get_cached(*args: P.args, **kwargs: P.kwargs) -> T:
        namespace, key = cast(Any, args[0]).namespace, create_key(function, *args, **kwargs)
        return lookup(namespace, key, lambda: function(*args, **kwargs))

    return get_cached
