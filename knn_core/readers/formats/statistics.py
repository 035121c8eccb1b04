"""Reader for Stata and SPSS files, applying their formats, value labels and missing values."""

import io
import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from knn_core.limits import MAX_CELLS, MAX_ROWS
from knn_core.readers.cell_grid import CellGrid, Cells, check_table_size
from knn_core.readers.formats.arrow_types import create_levels
from knn_core.readers.formats.frame import series_to_cells
from knn_core.readers.formats.statistical_dates import convert_spss_times, convert_stata_times
from knn_core.recipe.reading import ReadOptions
from knn_core.runtime.diagnostics import create_diagnostic
from knn_core.runtime.errors import InputError

_SPSS_SIGNATURES = (b"$FL2", b"$FL3")
_STATA_SIGNATURE_PATTERN = re.compile(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\0")


def detect_statistical_format(data: bytes) -> str | None:
    if data.startswith(_SPSS_SIGNATURES):
        return "SPSS"
    return "Stata" if _STATA_SIGNATURE_PATTERN.match(data) else None


def read_statistical_file(data: bytes, format_name: str, options: ReadOptions) -> CellGrid:
    import pyreadstat  # Imported lazily: few files need it.

    read_file: Any = pyreadstat.read_sav if format_name == "SPSS" else pyreadstat.read_dta
    try:
        # `missing_ranges` is filled only with `user_missing`.
        _, header_metadata = read_file(io.BytesIO(data), metadataonly=True, user_missing=True)
        check_table_size(header_metadata.number_rows or 0, header_metadata.number_columns)
        row_limit = min(MAX_ROWS, MAX_CELLS // max(1, header_metadata.number_columns)) + 1
        # pyreadstat converts only a few date formats, and wraps durations at 24 hours.
        frame, metadata = read_file(
            io.BytesIO(data), row_limit=row_limit, disable_datetime_conversion=True
        )
    except pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError:
        raise InputError(
            f"This {format_name} file is damaged or incomplete. Export it again."
        ) from None
    check_table_size(*frame.shape)
    convert_times = convert_spss_times if format_name == "SPSS" else convert_stata_times
    columns = []
    for name, values in frame.items():
        is_text = metadata.readstat_variable_types[name] == "string"
        labels = _select_labels(
            metadata.variable_value_labels.get(name, {}),
            header_metadata.missing_ranges.get(name, []),
            is_text,
        )
        cells = _apply_labels(values, labels, metadata.variable_measure.get(name) == "ordinal")
        if cells is None and not is_text:
            display_format = metadata.original_variable_types.get(name) or ""
            cells = convert_times(values.to_numpy(np.float64, na_value=np.nan), display_format)
        if cells is None:
            # Restore float32, so that `series_to_cells` yields 0.1 and not 0.10000000149.
            is_float32 = metadata.readstat_variable_types[name] == "float"
            cells = series_to_cells(values.astype(np.float32) if is_float32 else values)
        columns.append(cells)
    diagnostics = [create_diagnostic("format", format=format_name)]
    return CellGrid(columns, options, diagnostics, names=list(frame.columns))


def _select_labels(
    labels: dict[Any, str], missing_ranges: list[dict[str, Any]], is_text: bool
) -> dict[Any, str]:
    """Return the non-blank labels of non-missing values, sorted by value.

    Stata's missing values `.a` to `.z` are string keys in the labels of a numeric column.
    """
    return dict(
        sorted(
            (value, label.strip())
            for value, label in labels.items()
            if label.strip()
            and isinstance(value, str) == is_text
            and not any(bounds["lo"] <= value <= bounds["hi"] for bounds in missing_ranges)
        )
    )


def _apply_labels(values: pd.Series[Any], labels: dict[Any, str], is_ordered: bool) -> Cells | None:
    """Return None for a partly labelled column, such as a scale with labelled endpoints."""
    if not labels:
        return None
    codes = pd.Index(list(labels)).get_indexer(pd.Index(values))
    unlabelled_values = values[codes < 0].dropna()
    if (codes < 0).all() or (unlabelled_values != "").any():
        return None
    levels = list(labels.values())
    # Values that share a label stay distinct: the value is appended to it.
    while len(label_counts := Counter(levels)) < len(levels):
        levels = [
            f"{level} ({_format_value(value)})" if label_counts[level] > 1 else level
            for value, level in zip(labels, levels, strict=True)
        ]
    return create_levels(codes, levels, is_ordered)


def _format_value(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
