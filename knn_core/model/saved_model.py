"""The fitted state that a project stores. Reading it needs neither numba nor scikit-learn."""

from dataclasses import dataclass

from knn_core.encoders.adjustment_model import AdjustmentModel
from knn_core.encoders.base import Encoder
from knn_core.model.decision import Decision
from knn_core.model.intervals import Calibration
from knn_core.model.partitions import Partition
from knn_core.recipe.model_config import Hyperparameters
from knn_core.runtime.fingerprint import Fingerprinted


@dataclass(frozen=True, eq=False)
class SavedModel(Fingerprinted):
    """The parameters of the `FittedModel` on all rows, on the training rows and on each fold.

    Each field is reused only if the data and parameters that it was fitted with are unchanged.
    """

    data_fingerprint: str
    hyperparameters: Hyperparameters
    metric_name: str
    column_encoders: dict[Partition, dict[str, Encoder]]
    adjustment_models: dict[Partition, AdjustmentModel]  # Empty if `adjust` is False.
    calibration: Calibration | None
    decision: Decision
