"""CSV export that prevents formula injection when a spreadsheet opens the file."""

from typing import Any

import pandas as pd
import pyarrow as pa

from knn_core.runtime.executor import map_parallel

# A spreadsheet evaluates a cell that starts with this pattern.
_FORMULA_PATTERN = r"\s*(?:[=+@＝＋－＠]|-[\d.]*[^\d.])|[\t\r]"
# Many spreadsheets also start a new cell after a semicolon or a tab.
_FORMULA_AFTER_SEPARATOR_PATTERN = r'((?:;|.\t)[ "]*)([=+@＝＋－＠]|-[\d.]*[^\d.,;\s])'
# A signed number or amount, or only dashes, needs no escaping.
_SAFE_VALUE_PATTERN = r"\s*(?:[-+]?[$€£¥]?\s?[\d.,' ]*(?:\d[eE][-+]?\d+)?\s?[%$€£¥]?|--)\s*"


def to_csv(frame: pd.DataFrame) -> str:
    """Prefix an apostrophe to every name and cell that a spreadsheet would evaluate."""
    columns = map_parallel(_serialize_column, [column for _, column in frame.items()])
    header = _serialize_column(pd.Series(frame.columns, dtype="str")).tolist()
    escaped_frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
    return escaped_frame.to_csv(index=False, header=header, lineterminator="\r\n")


def _serialize_column(column: pd.Series[Any]) -> pd.Series[Any]:
    if column.dtype.kind == "f":  # Arrow formats a float several times faster than Python.
        return pd.Series(pa.array(column).cast(pa.string()), column.index, "str")
    if column.dtype.kind in "biuM":
        return column
    texts = column.astype("str")
    if texts.str.contains("[;\t]", na=False).any():
        texts = texts.str.replace(_FORMULA_AFTER_SEPARATOR_PATTERN, r"\1'\2", regex=True)
    is_formula = texts.str.match(_FORMULA_PATTERN, na=False).to_numpy(copy=True)
    is_formula[is_formula] = ~texts[is_formula].str.fullmatch(_SAFE_VALUE_PATTERN).to_numpy(bool)
    return texts.mask(is_formula, "'" + texts) if is_formula.any() else texts
