"""JSON serialization of a `SavedModel`."""

from dataclasses import asdict
from typing import Any, cast

import msgspec

from knn_core.config.resolved import ResolvedConfig
from knn_core.encoders.adjustment_model import AdjustmentModel
from knn_core.encoders.registry import decode_encoder
from knn_core.model.decision import Decision
from knn_core.model.intervals import Calibration
from knn_core.model.partitions import Partition
from knn_core.model.saved_model import SavedModel
from knn_core.recipe.recipe import Recipe


def encode_model(model: SavedModel) -> dict[str, Any]:
    """Omit the hyperparameters, metric and positive class, which the resolved recipe stores."""
    return {
        "encoders": {
            str(partition): {name: encoder.to_dict() for name, encoder in encoders.items()}
            for partition, encoders in model.column_encoders.items()
        },
        "adjustment_models": {
            str(partition): adjustment.to_dict()
            for partition, adjustment in model.adjustment_models.items()
        },
        "calibration": model.calibration and asdict(model.calibration),
        "threshold": model.decision.threshold,
    }


def decode_model(encoded_model: dict[str, Any], resolved: ResolvedConfig) -> SavedModel:
    """`resolved` is the project's configuration."""
    encoders = {
        _decode_partition(key): {name: decode_encoder(state) for name, state in states.items()}
        for key, states in encoded_model["encoders"].items()
    }
    if any(set(columns) != set(resolved.model_config.features) for columns in encoders.values()):
        raise ValueError("The stored encoders do not match the recipe's features.")
    threshold = Recipe(
        threshold=encoded_model["threshold"]
    ).threshold  # `Recipe` validates the value.
    is_inferred = threshold is not None and resolved.decision.threshold is None
    return SavedModel(
        data_fingerprint=resolved.model_experiment.data_fingerprint,
        hyperparameters=resolved.model_config.hyperparameters,
        metric_name=resolved.metric.name,
        column_encoders=encoders,
        adjustment_models={
            _decode_partition(key): AdjustmentModel.from_dict(state)
            for key, state in encoded_model["adjustment_models"].items()
        },
        calibration=msgspec.convert(encoded_model["calibration"], Calibration | None),
        decision=Decision(resolved.decision.positive, threshold, is_inferred),
    )


def _decode_partition(key: str) -> Partition:
    return int(key) if key.isdigit() else cast(Partition, key)
