"""A hashable dict that cannot be modified."""

from typing import Any, Self


class FrozenDict[K, V](dict[K, V]):
    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[type[Self], tuple[dict[K, V]]]:
        return type(self), (dict(self),)

    def _reject_modification(self, *_: Any, **__: Any) -> Any:
        raise TypeError("This mapping is read-only. Use `change` to get a modified copy.")

    __setitem__ = __delitem__ = __ior__ = _reject_modification
    clear = pop = popitem = setdefault = update = _reject_modification
