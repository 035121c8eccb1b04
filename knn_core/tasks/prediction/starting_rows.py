"""The row that a what-if scenario starts from."""

from typing import Any

import numpy as np
import pandas as pd

from knn_core.dataset.dataset import Dataset
from knn_core.dataset.roles import find_id_column
from knn_core.dataset.table import Table
from knn_core.runtime.arrays import Ints
from knn_core.runtime.cache import memoize
from knn_core.runtime.errors import InputError
from knn_core.runtime.names import normalize_name
from knn_core.validation.labeled_dataset import LabeledDataset

_SAMPLE_SIZE = 5_000


@memoize
def find_central_row(data: LabeledDataset) -> int:
    """Return the training row closest to the medians and modes, with the fewest missing values."""
    rows = data.split.train_rows[:_SAMPLE_SIZE]
    total_deviations = np.zeros(len(rows))
    for name in data.features.names:
        values = data.features[name].take(rows)
        if values.dtype.kind in "ifM":
            deviations = abs(values.rank(pct=True) - 0.5)
        else:
            codes = pd.factorize(values, use_na_sentinel=False)[0]
            deviations = pd.Series(0.5 - np.bincount(codes)[codes] / len(rows) / 2, values.index)
        total_deviations += deviations.where(values.notna(), 1).to_numpy()
    return int(rows[total_deviations.argmin()])


@memoize
def compute_typical_row(dataset: Dataset, rows: Ints) -> dict[str, Any]:
    """Return each column's median or mode over `rows`."""

    def compute_typical_value(values: pd.Series[Any]) -> Any:
        if values.empty:
            return None
        is_ordered = values.dtype.kind in "ifM"
        return values.quantile(0.5, interpolation="lower") if is_ordered else values.mode().iloc[0]

    return {
        name: compute_typical_value(dataset[name].take(rows).dropna()) for name in dataset.names
    }


def find_row_by_id(table: Table, identifier: str) -> int:
    id_column = str(find_id_column(table))
    identifiers = table.frame[id_column].astype("str").str.removesuffix(".0").str.casefold()
    if not len(matching_rows := np.flatnonzero(identifiers == normalize_name(identifier))):
        raise InputError(f"No row has '{identifier}' as its {id_column}.")
    return int(matching_rows[0])
