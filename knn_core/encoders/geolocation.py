"""Latitude and longitude columns, which are scaled together as one geolocation."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from knn_core.encoders.numeric import NumericEncoder
from knn_core.runtime.names import split_words

_LATITUDE_WORDS = {"lat", "latitude"}
_LONGITUDE_WORDS = {"lon", "lng", "long", "longitude"}


def find_geolocations(frame: pd.DataFrame) -> list[tuple[Any, Any]]:
    """Return pairs of names that differ only in the axis, such as pickup_lat and pickup_lon."""
    latitude_columns = _find_axis_columns(frame, _LATITUDE_WORDS, max_degrees=90)
    longitude_columns = _find_axis_columns(frame, _LONGITUDE_WORDS, max_degrees=360)
    return [
        (latitude, longitude_columns[stem])
        for stem, latitude in latitude_columns.items()
        if stem in longitude_columns and latitude != longitude_columns[stem]
    ]


def rescale_geolocations(
    encoders: Mapping[Any, NumericEncoder], frame: pd.DataFrame
) -> dict[Any, NumericEncoder]:
    """Scale both axes equally per unit of ground distance, preserving their total variance."""
    rescaled_encoders = {}
    for latitude, longitude in find_geolocations(frame[list(encoders)]):
        latitude_encoder, longitude_encoder = encoders[latitude], encoders[longitude]
        if latitude_encoder.factor and longitude_encoder.factor:
            longitude_scale = math.cos(math.radians(latitude_encoder.fill_value or 0))
            factor = (
                2
                / (latitude_encoder.factor**-2 + (longitude_scale / longitude_encoder.factor) ** 2)
            ) ** 0.5
            rescaled_encoders[latitude] = replace(latitude_encoder, factor=factor)
            rescaled_encoders[longitude] = replace(
                longitude_encoder, factor=factor * longitude_scale
            )
    return rescaled_encoders


def _find_axis_columns(
    frame: pd.DataFrame, axis_words: set[str], max_degrees: int
) -> dict[tuple[str, ...], Any]:
    """Return the column names, keyed by their words other than `axis_words`."""
    columns = {}
    for name in frame:
        words = split_words(str(name))
        if axis_words.isdisjoint(words) or frame[name].dtype.kind != "f":
            continue
        if frame[name].abs().max() <= max_degrees:
            columns[tuple(word for word in words if word not in axis_words)] = name
    return columns
