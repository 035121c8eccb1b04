"""A random sample of a table's rows, used to detect subjects and near duplicates."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from knn_core.runtime.arrays import Ints

_MIN_SAMPLE_SIZE = 3_000
# A sample of 18 * sqrt(n) rows contains about 16 pairs if a tenth of the n rows are paired.
_SAMPLE_SIZE_FACTOR = 18
_MAX_COMPARED_COLUMNS = 40
_MIN_PAIR_COUNT = 5
_MAX_PAIR_COUNT = 1_000
_MIN_VARYING_MISMATCH_RATE = 0.05  # A column whose random pairs differ less often is ignored.
_MAX_STABLE_RATIO = 0.12  # Maximum ratio of within-pair variation to random-pair variation.
# If over 98% of random pairs differ, an exact match rate of 35% is significant.
_HIGH_CARDINALITY_MISMATCH_RATE = 0.98
_MAX_HIGH_CARDINALITY_PAIR_MISMATCH_RATE = 0.65


@dataclass(frozen=True, eq=False)
class RowSample:
    rows: Ints  # Positions in the table, in random order.
    full_frame: pd.DataFrame  # The table's `original_frame`.
    content_columns: list[str]  # Sorted column names, excluding the identifiers and the target.
    sampling_fraction: float

    @classmethod
    def from_frame(
        cls, full_frame: pd.DataFrame, content_columns: list[str], canonical_order: Ints
    ) -> Self:
        """Sample from `canonical_order` with a fixed seed, so the file's order has no effect."""
        row_count = len(canonical_order)
        sample_size = min(
            row_count, max(_MIN_SAMPLE_SIZE, int(_SAMPLE_SIZE_FACTOR * row_count**0.5))
        )
        rows = canonical_order[
            np.random.default_rng(0).choice(row_count, sample_size, replace=False)
        ]
        return cls(rows, full_frame, sorted(content_columns), sample_size / row_count)

    def drop_duplicates(self, duplicate_groups: Ints) -> Self:
        """Return the sample with only the first row of each duplicate group."""
        is_duplicate = pd.Series(duplicate_groups[self.rows]).duplicated()
        return replace(self, rows=self.rows[~is_duplicate])

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.full_frame.take(self.rows)

    @cached_property
    def codes(self) -> dict[str, Ints]:
        """The dense ranks of each content column's sampled values, with -1 for a missing value."""
        return {name: pd.factorize(self.frame[name], sort=True)[0] for name in self.content_columns}

    def is_quantitative(self, name: str) -> bool:
        return self.frame[name].dtype.kind in "ifM"

    def has_enough_pairs(self, pair_count: int, min_paired_fraction: float) -> bool:
        """Return whether `pair_count` sampled pairs imply `min_paired_fraction` in the table."""
        min_paired_rows = min_paired_fraction * self.sampling_fraction * len(self.rows)
        return pair_count >= _MIN_PAIR_COUNT and 2 * pair_count >= min_paired_rows

    def find_stable_columns(self, key_column: str, pairs: tuple[Ints, Ints]) -> dict[str, bool]:
        """Return the columns besides `key_column` that are nearly constant within `pairs`.

        Each maps to True if its values match exactly, and to False if they are only close. The
        result is empty unless at least two columns, and half of those that vary, are stable.
        """
        first_rows = pairs[0][:_MAX_PAIR_COUNT]
        second_rows = pairs[1][:_MAX_PAIR_COUNT]
        other_columns = [name for name in self.content_columns if name != key_column]
        stable_columns = {}
        varying_count = 0
        for name in other_columns[:_MAX_COMPARED_COLUMNS]:
            codes = self.codes[name]
            pair_differences = codes[first_rows] - codes[second_rows]
            random_differences = np.diff(codes[:_MAX_PAIR_COUNT])
            random_mismatch_rate = np.mean(random_differences != 0)
            if random_mismatch_rate < _MIN_VARYING_MISMATCH_RATE:
                continue
            varying_count += 1
            if random_mismatch_rate > _HIGH_CARDINALITY_MISMATCH_RATE:
                max_mismatch_rate = _MAX_HIGH_CARDINALITY_PAIR_MISMATCH_RATE
            else:
                max_mismatch_rate = _MAX_STABLE_RATIO * random_mismatch_rate
            if np.mean(pair_differences != 0) < max_mismatch_rate:
                stable_columns[name] = True
            elif (
                self.is_quantitative(name)
                and abs(pair_differences).mean()
                < _MAX_STABLE_RATIO * abs(random_differences).mean()
            ):
                stable_columns[name] = False
        return stable_columns if len(stable_columns) >= max(2, varying_count / 2) else {}
