"""Detect corrupt JSON in a project or an autosave when it is opened, not on a later use.

A document is written with a digest, which detects any edit. The documents of earlier releases have
no digest, so they get a trial run, in which any exception indicates corruption.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import numpy as np
import xxhash

from knn_core.config.resolved import ResolvedConfig
from knn_core.encoders.table_encoder import TableEncoder
from knn_core.runtime.errors import CancelledError, InputError
from knn_core.runtime.fingerprint import compute_fingerprint
from knn_core.tasks.result_log import ResultLog

_DIGEST_KEY = "digest"
_TRIAL_ROW_COUNT = 50


def encode_with_digest(document: dict[str, Any]) -> bytes:
    content = json.loads(msgspec.json.encode(document, enc_hook=np.generic.item))
    return msgspec.json.encode(content | {_DIGEST_KEY: _compute_digest(content)})


def verify_digest(document: dict[str, Any]) -> bool:
    """Remove the digest, and return whether there was one. Raise `ValueError` for a mismatch."""
    if _DIGEST_KEY not in document:
        return False
    if document.pop(_DIGEST_KEY) != _compute_digest(document):
        raise ValueError("The content does not match its digest.")
    return True


@contextmanager
def translate_errors(message: str) -> Iterator[None]:
    """Raise `InputError(message)` for any exception, since corrupt data can cause any type."""
    try:
        yield
    except MemoryError, CancelledError:
        raise
    except Exception as error:
        raise InputError(message) from error


def run_sweep_trial(log: ResultLog) -> None:
    """Compute the table and the summary of each stored sweep."""
    for sweep in log.sweeps:
        sweep.ranked()
        repr(sweep)


def run_model_trial(resolved: ResolvedConfig) -> None:
    """Apply the saved model's components to `_TRIAL_ROW_COUNT` rows, without the search kernels."""
    if (saved_model := resolved.saved_model) is None:
        return
    data = resolved.model_experiment.labeled_data
    compute_fingerprint(data, saved_model)  # Every memoized call fingerprints its arguments.
    frame = data.get_features(data.split.rows[:_TRIAL_ROW_COUNT])
    for encoders in saved_model.column_encoders.values():
        _require_finite_values(TableEncoder(encoders).transform(frame, data.features.names))
    for adjustment in saved_model.adjustment_models.values():
        _require_finite_values(adjustment.predict(frame, data.features.names))
    if saved_model.calibration:
        _require_finite_values(saved_model.calibration.compute_bounds(np.ones(1), np.ones(1)))


def _require_finite_values(values: Any) -> None:
    if not np.isfinite(values).all():
        raise ValueError("The stored model returns a non-finite value.")


def _compute_digest(content: dict[str, Any]) -> str:
    """The digest depends on the values and their order, but not on whitespace or escapes."""
    return xxhash.xxh3_128_hexdigest(json.dumps(content).encode())
