"""Dictionary encoding of a column, so that each distinct text is parsed only once."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from knn_core.readers.cell_grid import Cells
from knn_core.readers.cells.missing_values import mask_missing_values
from knn_core.readers.cells.numbers import parse_numbers
from knn_core.runtime.names import INVISIBLE_PATTERN, split_words

SAMPLE_SIZE = 500
_MAX_CODE_COUNT = 300
_REGION_CODES = {"EU", "APAC", "EMEA", "LATAM", "MENA", "AMER", "ANZ", "OC", "OCE", "APJ"}
_REGION_WORDS = {"region", "continent", "country", "market", "territory", "geo"}


@dataclass(frozen=True)
class DistinctValues:
    texts: pa.Array  # Trimmed. Null for a missing value.
    counts: NDArray[np.int64]  # Row count of each text. 0 for a missing value.
    codes: NDArray[np.int32]  # Index into `texts` for each row.

    def sample_texts(self) -> pa.Array:
        """Return the non-missing texts of evenly spaced rows.

        If too few of those rows have a value, return the first distinct texts.
        """
        step = 1 + len(self.codes) // SAMPLE_SIZE
        sample = self.texts.take(self.codes[::step]).drop_null()
        min_sample_size = min(SAMPLE_SIZE / 10, int(self.counts.sum()))
        return sample if len(sample) >= min_sample_size else self.texts[:SAMPLE_SIZE].drop_null()

    def count_rows(self, text_mask: Any) -> int:
        """Return the number of rows whose text is selected by `text_mask`."""
        return int(self.counts[np.asarray(text_mask, bool)].sum())


def find_distinct_values(
    cells: Cells,
    missing_markers: Sequence[str],
    literal_values: Sequence[str],
    name: str | None = None,
) -> DistinctValues:
    """Dictionary-encode `cells`. If `name` is given, infer which missing markers are levels."""
    if _is_probably_unique(cells):
        texts = cells.fill_null("").combine_chunks()
        codes = np.arange(len(cells), dtype=np.int32)
    else:
        encoded_cells = cells.fill_null("").dictionary_encode().combine_chunks()
        texts = encoded_cells.dictionary
        codes = np.asarray(encoded_cells.indices)
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        texts = pc.replace_substring_regex(texts, INVISIBLE_PATTERN, "")
    # Exports write ="value" to disable a spreadsheet's type conversion.
    if pc.any(pc.starts_with(texts, '="')).as_py():
        texts = pc.replace_substring_regex(texts, '^="(.*)"$', r"\1")
    if name is not None and len(texts) < _MAX_CODE_COUNT:
        labels = set(pc.utf8_trim_whitespace(texts).to_pylist()) - {""}
        literal_values = [*literal_values, *_infer_literal_markers(name, labels)]
    texts = mask_missing_values(texts, missing_markers, literal_values)
    if missing_markers:  # Numeric markers match by value, so -200 also matches -200.0.
        marker_values = parse_numbers(pa.array([marker.strip() for marker in missing_markers]), ".")
        texts = pc.if_else(np.isin(parse_numbers(texts, "."), marker_values), None, texts)
    row_counts = np.bincount(codes, minlength=len(texts)) * np.asarray(texts.is_valid())
    return DistinctValues(texts, row_counts, codes)


def _is_probably_unique(cells: Cells) -> bool:
    """Return whether a large column has no duplicate in a sample, so that hashing it is useless.

    If 10% of the rows were duplicates, a sample of 20 * sqrt(row count) would contain about 40.
    """
    if len(cells) < 100_000 or len(pc.unique(cells[:SAMPLE_SIZE])) < SAMPLE_SIZE:
        return False
    sample_size = int(20 * len(cells) ** 0.5)
    row_indices = np.unique(np.random.default_rng(0).integers(len(cells), size=sample_size))
    return len(pc.unique(cells.take(row_indices))) == len(row_indices)


def _infer_literal_markers(name: str, labels: set[str]) -> list[str]:
    """Return the default missing-value markers that are valid levels among `labels`."""
    markers = ["-", "--"] if labels & {"+", "++"} else []
    uppercase_codes = {label for label in labels if re.fullmatch("[A-Z]{2,5}", label)} - {"NA"}
    is_region_column = uppercase_codes & _REGION_CODES or _REGION_WORDS.intersection(
        split_words(name)
    )
    if is_region_column and 2 * len(uppercase_codes) >= len(labels) - 1 > 0:
        markers.append("NA")  # North America, or Namibia.
    return markers
