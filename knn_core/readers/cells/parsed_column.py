"""The result type of the column parsers, and their shared acceptance criteria."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from knn_core.readers.cells.column_format import ColumnFormat
from knn_core.readers.cells.distinct import DistinctValues
from knn_core.readers.cells.missing_values import NUMERIC_MISSING_PATTERN
from knn_core.recipe.reading import CellType
from knn_core.runtime.arrays import Mask
from knn_core.runtime.diagnostics import Diagnostic, create_diagnostic

_MAX_INVALID_FRACTION = 0.05
# Maximum number of distinct placeholders, such as "Ask for price", for which a numeric column
# may exceed `_MAX_INVALID_FRACTION`.
_MAX_PLACEHOLDER_TEXTS = 5
_MAX_CLASS_COUNT = 10
_ALPHANUMERIC_CODE_PATTERN = r"^(?:[A-Z]{1,3}-?\d[\d.]*[A-Z]?|\d+[A-Z]|[A-Z])$"


@dataclass
class ParsedColumn:
    values: Any
    cell_type: CellType
    format: ColumnFormat = field(default_factory=ColumnFormat)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    may_be_list: bool = False  # Whether 1,4 may be two choices and not a decimal number.


def has_only_matches(texts: pa.Array, pattern: str) -> bool:
    """Return whether `texts` has non-null values and all of them match `pattern`."""
    return bool(pc.all(pc.match_substring_regex(texts, pattern)).as_py())


def has_match(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def is_mostly_parsed(sample: pa.Array, values: Any) -> bool:
    """Return whether `values` has a valid entry and most of `sample` is parsed or missing."""
    parsed_count = int(pd.notna(values).sum())
    if not parsed_count:
        return False
    return bool(parsed_count + _find_missing_markers(sample).sum() > len(sample) / 2)


def _find_missing_markers(texts: pa.Array) -> Mask:
    return np.asarray(pc.match_substring_regex(texts, NUMERIC_MISSING_PATTERN).fill_null(False))


def diagnose_unparsed_cells(
    name: str, distinct_values: DistinctValues, is_unparsed: Mask, type_name: str, forced: bool
) -> list[Diagnostic] | None:
    """Report the texts in the mask `is_unparsed`, which become missing values.

    Unless `forced`, return None if there are too many for a column of type `type_name`.
    """
    unparsed_count = distinct_values.count_rows(is_unparsed)
    if not unparsed_count:
        return []
    is_invalid = (
        is_unparsed & ~_find_missing_markers(distinct_values.texts) & (distinct_values.counts > 0)
    )
    invalid_count = distinct_values.count_rows(is_invalid)
    parsed_count = distinct_values.count_rows(~is_unparsed)
    is_within_limit = invalid_count <= max(1, _MAX_INVALID_FRACTION * len(distinct_values.codes))
    is_acceptable = is_within_limit and 4 * invalid_count <= parsed_count
    if type_name == "number" and invalid_count:
        invalid_texts = distinct_values.texts.filter(is_invalid)
        is_code = np.asarray(pc.match_substring_regex(invalid_texts, _ALPHANUMERIC_CODE_PATTERN))
        if len(invalid_texts) > 2 and is_code.mean() > 0.8:
            is_acceptable = False  # The numbers are codes too, as in 250, V45, E88.
        elif np.count_nonzero(distinct_values.counts[~is_unparsed]) < _MAX_CLASS_COUNT:
            # The numbers may be class labels, so a recurring word is an additional class.
            is_acceptable &= bool(distinct_values.counts[is_invalid].max() == 1)
        elif not is_code.all():
            has_only_placeholders = (
                len(invalid_texts) <= _MAX_PLACEHOLDER_TEXTS
                and 3 * invalid_count <= 2 * parsed_count
            )
            is_acceptable |= has_only_placeholders or 9 * invalid_count <= parsed_count
    if not forced and not is_acceptable:
        return None
    examples = sorted(
        set(distinct_values.texts.filter(is_unparsed).drop_null()[:10_000].to_pylist())
    )
    code = "unparsable cells" if is_within_limit else "many unparsable cells"
    return [
        create_diagnostic(code, name, count=unparsed_count, examples=examples[:100], kind=type_name)
    ]
