"""Diagnostics for the input rows of a prediction."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from knn_core.dataset.coercion import CoercedRows
from knn_core.dataset.dataset import Dataset
from knn_core.dataset.row_matching import hash_rows
from knn_core.dataset.table import Table
from knn_core.dataset.transforms import find_rows_outside_filter
from knn_core.encoders.categorical import CategoricalEncoder
from knn_core.encoders.learned import LearnedEncoder
from knn_core.encoders.matching import count_matches
from knn_core.encoders.numeric import NumericEncoder
from knn_core.encoders.ordinal import OrdinalEncoder
from knn_core.model.fitted_model import FittedModel
from knn_core.runtime.arrays import Mask
from knn_core.runtime.cache import memoize
from knn_core.runtime.diagnostics import Diagnostic, create_diagnostic

_MAX_LISTED_LEVELS = 100
_MAX_COINCIDENCE_PROBABILITY = 0.05


class RowChecks(NamedTuple):
    is_in_training: Mask
    is_outside_filter: Mask
    diagnostics: list[Diagnostic]


def check_rows(table: Table, model: FittedModel, rows: CoercedRows) -> RowChecks:
    frame, config = rows.frame, model.config
    diagnostics = [
        *model.decision.get_diagnostics(model.target.classes),
        *rows.diagnostics,
        *_check_substitutions(model, frame),
    ]
    for name in config.match:
        match_counts = count_matches(model.data.features[name].take(model.index.rows), frame[name])
        if affected_row_count := (match_counts < config.k).sum():
            diagnostics.append(
                create_diagnostic("few matches", name, affected_row_count, k=config.k)
            )
    if (is_outside_filter := find_rows_outside_filter(table, frame)).any():
        first_row = int(is_outside_filter.argmax()) + 1
        diagnostics.append(
            create_diagnostic(
                "outside filter", count=is_outside_filter.sum(), row=first_row, formula=table.where
            )
        )
    if (is_in_training := _find_training_rows(table, model, frame)).any():
        diagnostics.append(
            create_diagnostic("seen rows", count=is_in_training.sum(), rows=len(frame))
        )
    return RowChecks(is_in_training, is_outside_filter, diagnostics)


def _check_substitutions(model: FittedModel, frame: pd.DataFrame) -> Iterator[Diagnostic]:
    """Report missing values, and known levels that are too rare to have distinct coordinates."""
    for name, encoder in model.index.encoder.columns.items():
        values = frame[name]
        if missing_count := values.isna().sum():
            is_imputed = isinstance(encoder, NumericEncoder | OrdinalEncoder)
            code = "imputed values" if is_imputed else "missing as level"
            yield create_diagnostic(code, name, missing_count)
        if isinstance(encoder, CategoricalEncoder | LearnedEncoder) and encoder.levels:
            pooled_values = values[
                values.isin(set(model.schema[name].levels).difference(encoder.levels))
            ]
            if len(pooled_values):
                yield create_diagnostic(
                    "pooled levels",
                    name,
                    len(pooled_values),
                    sorted(set(pooled_values))[:_MAX_LISTED_LEVELS],
                )


def _find_training_rows(table: Table, model: FittedModel, frame: pd.DataFrame) -> Mask:
    """Return a mask of the rows that equal a labelled row in all shared columns, beyond chance."""
    names = [name for name in frame.columns if name != model.target.name]
    hashes = _hash_dataset(table.dataset.select(names))
    duplicate_groups = model.data.split.duplicate_groups
    is_labelled = np.zeros(len(hashes), bool)
    is_labelled[model.index.rows] = True
    row_by_hash = pd.Series(np.flatnonzero(is_labelled), hashes[is_labelled])
    matched_rows = (
        row_by_hash[~row_by_hash.index.duplicated()].reindex(hash_rows(frame[names])).to_numpy()
    )
    is_match = ~np.isnan(matched_rows)
    if not is_match.any():
        return is_match

    # New rows are expected to match by chance at the same rate as the table's distinct rows.
    distinct_hashes = pd.Series(hashes[~pd.Series(duplicate_groups).duplicated()])
    coincidence_rate = distinct_hashes.duplicated(keep=False).mean()
    expected_count = coincidence_rate * len(frame)
    if coincidence_rate > 0.01 and is_match.sum() <= expected_count + 3 * expected_count**0.5:
        return np.zeros(len(frame), bool)

    # The expected number of rows that would match by chance, if the columns were independent.
    rows = matched_rows[is_match].astype(np.int64)
    expected_matches = np.full(len(rows), float(len(hashes)))
    duplicate_counts = np.bincount(duplicate_groups)[duplicate_groups[rows]]
    for name in names:
        codes = pd.factorize(table.frame[name], use_na_sentinel=False)[0]
        same_value_counts = np.bincount(codes)[codes[rows]] - duplicate_counts
        expected_matches *= same_value_counts.clip(0.1) / len(hashes)
    is_match[is_match] = expected_matches < _MAX_COINCIDENCE_PROBABILITY
    return is_match


@memoize
def _hash_dataset(dataset: Dataset) -> Any:
    return hash_rows(dataset.frame)
