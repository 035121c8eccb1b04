"""The column types by name. A new type requires a module and an entry in `COLUMN_TYPES`."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from knn_core.encoders.base import ColumnType, Encoder
from knn_core.encoders.categorical import CATEGORY
from knn_core.encoders.date import DATE
from knn_core.encoders.learned import LearnedEncoder
from knn_core.encoders.numeric import NUMBER
from knn_core.encoders.ordinal import ORDINAL
from knn_core.encoders.text import TEXT
from knn_core.encoders.timeline import TIMELINE
from knn_core.runtime.names import find_name

COLUMN_TYPES = {
    column_type.name: column_type
    for column_type in (NUMBER, CATEGORY, ORDINAL, DATE, TIMELINE, TEXT)
}


def find_column_type(name: str) -> ColumnType:
    return COLUMN_TYPES[find_name(name, COLUMN_TYPES, "column type")]


def infer_column_type(column: pd.Series[Any]) -> ColumnType:
    """Infer the type of a column without a schema from its dtype."""
    if column.dtype.kind == "M":
        return DATE
    return NUMBER if column.dtype.kind in "biuf" else CATEGORY


def decode_encoder(state: Mapping[str, Any]) -> Encoder:
    """Deserialize the output of `Encoder.to_dict`."""
    encoder_classes: list[type[Encoder]] = [
        LearnedEncoder,
        *(column_type.encoder_class for column_type in COLUMN_TYPES.values()),
    ]
    encoder_class = {candidate.tag: candidate for candidate in encoder_classes}[state["type"]]
    arguments = {
        name: decode_encoder(value) if isinstance(value, dict) and "type" in value else value
        for name, value in state.items()
        if name != "type"
    }
    return encoder_class(**arguments)
