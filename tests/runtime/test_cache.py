import gc
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest

from knn_core.runtime import cache
from knn_core.runtime.cache import CacheNamespace, ResultCache, memoize, result_cache
from knn_core.runtime.fingerprint import compute_fingerprint


@dataclass(frozen=True)
class Owner:
    value: object
    namespace: CacheNamespace = field(default_factory=CacheNamespace)


@memoize
def create_array(owner):
    return {"nested": [np.zeros(3)]}


def test_the_cache_is_bounded_in_bytes(monkeypatch):
    monkeypatch.setattr(cache, "RESULT_BYTES", 2_500_000)
    bounded_cache = ResultCache()
    for key, byte_count in enumerate([10**6, 10**6, 10**6, 10**7]):
        value = {"nested": np.zeros(byte_count, np.uint8)}
        assert bounded_cache.get_or_compute(key, value.copy)["nested"] is value["nested"]
    assert [key in bounded_cache for key in range(4)] == [False, True, True, False]


def test_large_objects_evict_no_score(monkeypatch):
    monkeypatch.setattr(cache, "INDEX_BYTES", 2_500_000)
    bounded_cache = ResultCache()
    bounded_cache.get_or_compute("score", lambda: 0.8)
    for key in range(3):
        bounded_cache.get_or_compute(key, lambda: np.zeros(10**6, np.uint8), is_large=True)
    assert [key in bounded_cache for key in ("score", 0, 1, 2)] == [True, False, True, True]


def test_a_result_is_shared_only_within_its_namespace_and_is_read_only():
    owner = Owner(1)
    result = create_array(owner)
    assert create_array(Owner(1, owner.namespace)) is result
    assert create_array(Owner(2, owner.namespace)) is not result
    assert create_array(Owner(1)) is not result
    with pytest.raises(ValueError, match="read-only"):
        result["nested"][0][0] = 1


def test_results_are_evicted_when_their_namespace_is_freed():
    def count_results():
        gc.collect()
        result_cache.evict_expired()
        return len(result_cache)

    initial_count, first_owner = count_results(), Owner(1)
    second_owner = Owner(2, first_owner.namespace)
    create_array(first_owner)
    del first_owner
    assert count_results() == initial_count + 1
    del second_owner
    assert count_results() == initial_count


def test_cache_key_includes_every_field_and_rejects_unsupported_types():
    @dataclass(frozen=True)
    class Record:
        ignored_by_equality: int = field(compare=False)

    assert compute_fingerprint(Record(1)) != compute_fingerprint(Record(2))
    for unsupported_value in (object(), len, {1}):
        with pytest.raises(TypeError, match="fingerprint"):
            create_array(Owner(unsupported_value))


def test_a_fingerprint_depends_only_on_content():
    text_series = pd.Series(["ab", "c", None])
    equal_values = [
        text_series,
        pd.concat([text_series[:1], text_series[1:]]),
        pd.Series(["x", "ab", "c", None])[1:],
    ]
    assert len(set(map(compute_fingerprint, equal_values))) == 1
    frame = pd.DataFrame({"a": [1.0, 2.0]})
    distinct_values = [
        text_series,
        pd.Series(["a", "bc", None]),
        pd.Series(["ab", "c", ""]),
        text_series.astype("category"),
        frame,
        frame[::-1],
        frame.rename(columns={"a": "b"}),
        frame.rename_axis("group"),
        frame.set_axis([0, 0]),
        {"a": 1, "b": 2},
        {"b": 2, "a": 1},
    ]
    assert len(set(map(compute_fingerprint, distinct_values))) == len(distinct_values)
