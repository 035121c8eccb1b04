"""Parsing of categorical columns. Labels merge into one level only if they are clearly variants."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from knn_core.readers.cells.distinct import DistinctValues
from knn_core.runtime.names import normalize_name

_BOOLEAN_KEYS = dict.fromkeys(("yes", "y", "true", "t"), "yes")
_BOOLEAN_KEYS |= dict.fromkeys(("no", "n", "false", "f"), "no")
CHECKED_MARKERS = {"1", "1.0", "x", "yes", "y", "true", "checked", "selected", "✓", "✔", "√", "on"}
# Codes of repeated letters, such as the genotype AaBb or the rating Aaa, depend on their case.
_CASE_SENSITIVE_PATTERN = re.compile(r"(?:([a-z])(?:[\W_]?\1)+[\W\d_]*)+")
_MAX_TYPO_FRACTION = 0.2


def get_level_keys(labels: Sequence[str]) -> list[str]:
    """Return case-insensitive keys. If all `labels` are boolean, the keys are "yes" and "no"."""
    level_keys = list(map(_normalize_label, labels))
    key_set = set(level_keys)
    is_boolean = (
        key_set <= _BOOLEAN_KEYS.keys()
        and {_BOOLEAN_KEYS[key] for key in key_set} == {"yes", "no"}
        and not (key_set & {"y", "n"} and len(key_set & {"t", "f"}) == 1)  # As in Y, N and T.
    )
    return [_BOOLEAN_KEYS[key] for key in level_keys] if is_boolean else level_keys


def parse_categories(distinct_values: DistinctValues) -> tuple[pd.Categorical, list[str]]:
    """Return the values, each level named by its most frequent variant, and the other variants."""
    label_indices = np.flatnonzero(distinct_values.counts)
    labels: list[str] = distinct_values.texts.take(label_indices).to_pylist()
    level_keys = get_level_keys(labels)
    variant_counts_by_key: dict[str, Counter[str]] = defaultdict(Counter)
    for key, label, row_count in zip(
        level_keys, labels, distinct_values.counts[label_indices], strict=True
    ):
        variant_counts_by_key[key][label] += int(row_count)
    ignores_case = set(level_keys) in ({"yes", "no"}, {"m", "f"})

    levels: list[str] = []
    merged_variants = []
    code_by_label: dict[str, int] = {}
    for key, variant_counts in sorted(variant_counts_by_key.items()):
        for variants in _group_variants(key, variant_counts, ignores_case):
            code_by_label |= dict.fromkeys(variants, len(levels))
            levels.append(unicodedata.normalize("NFC", variants[0]))
            merged_variants += variants[1:]
    codes = np.full(len(distinct_values.texts), -1, np.min_scalar_type(-len(levels) - 2))
    codes[label_indices] = [code_by_label[label] for label in labels]
    categories = pd.Index(levels, dtype="str")
    return pd.Categorical.from_codes(codes.take(distinct_values.codes), categories), merged_variants


def _group_variants(key: str, row_counts: Counter[str], ignores_case: bool) -> list[list[str]]:
    """Return the labels of each level that has `key`, with the most frequent label first."""
    # The inner sort breaks frequency ties alphabetically.
    variants = sorted(sorted(row_counts), key=row_counts.__getitem__, reverse=True)
    if len(variants) == 1 or ignores_case:
        return [variants]
    variants_by_spelling = defaultdict(list)
    for variant in variants:
        variants_by_spelling[_normalize_spelling(variant)].append(variant)
    if _CASE_SENSITIVE_PATTERN.fullmatch(key):
        is_one_level = False
    elif sum(map(str.isalpha, key)) == 1:  # One letter may be a code, unless it is a rare variant.
        modal_count = sum(row_counts[label] for label in next(iter(variants_by_spelling.values())))
        is_one_level = modal_count >= (1 - _MAX_TYPO_FRACTION) * row_counts.total()
    else:  # Two irregular spellings of a word, as in mWh and MWh, are deliberate.
        word_lists = [re.findall(r"[^\W\d_]+", label) for label in variants_by_spelling]
        is_one_level = all(
            sum(not _has_regular_case(word) for word in set(spellings)) <= 1
            for spellings in zip(*word_lists, strict=False)
        )
    return [variants] if is_one_level else sorted(variants_by_spelling.values())


def _has_regular_case(word: str) -> bool:
    return word in (word.lower(), word.upper(), word.title())


def parse_declared_levels(cells: pa.ChunkedArray, missing_markers: Sequence[str]) -> pd.Categorical:
    """Return dictionary-encoded `cells` with their declared levels, sorted unless ordered."""
    values = pd.Categorical(cells.to_pandas())
    levels = [level for level in values.categories if level not in missing_markers]
    if not values.ordered:
        used_levels = values.remove_unused_categories().categories.intersection(levels)
        levels = sorted(used_levels, key=lambda level: (_normalize_label(level), level))
    return values.set_categories(pd.Index(levels, dtype="str"))


def match_levels(labels: Iterable[str], levels: Sequence[str]) -> list[str]:
    """Return the level that each label is a variant of, or the label itself if there is none."""
    level_keys = get_level_keys(levels)
    level_by_spelling = {_normalize_spelling(level): level for level in levels}
    level_by_key = _index_unique_keys(level_keys, levels)
    level_by_number = _index_unique_keys(list(map(_strip_zeros, level_keys)), levels)
    if set(level_keys) == {"no", "yes"} == level_by_key.keys():
        aliases = _BOOLEAN_KEYS | {"0": "no", "1": "yes"}
        level_by_number = {alias: level_by_key[key] for alias, key in aliases.items()}
    exact_levels = set(levels)

    def match_level(label: str) -> str:
        if label in exact_levels:
            return label
        if level := level_by_spelling.get(_normalize_spelling(label)):
            return level
        key = _normalize_label(label)
        if _CASE_SENSITIVE_PATTERN.fullmatch(key):
            return label
        return level_by_key.get(key) or level_by_number.get(_strip_zeros(key)) or label

    return list(map(match_level, labels))


def _index_unique_keys(level_keys: list[str], levels: Sequence[str]) -> dict[str, str]:
    key_counts = Counter(level_keys)
    return {
        key: level for key, level in zip(level_keys, levels, strict=True) if key_counts[key] == 1
    }


def _normalize_label(label: str) -> str:
    return normalize_name(label).removesuffix(".")


def _normalize_spelling(label: str) -> str:
    """Like `_normalize_label`, but case-sensitive."""
    return " ".join(unicodedata.normalize("NFKC", label).split()).removesuffix(".")


def _strip_zeros(key: str) -> str:
    """A spreadsheet removes the leading zeros of a postcode, and may append a decimal."""
    return key.removesuffix(".0").lstrip("0") or "0"
