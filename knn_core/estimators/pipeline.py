"""Export an analysis's model as a scikit-learn `Pipeline`."""

from sklearn.pipeline import Pipeline

from knn_core.encoders.registry import infer_column_type
from knn_core.encoders.timeline import TIMELINE
from knn_core.estimators.knn import KNNClassifier, KNNRegressor
from knn_core.estimators.preparer import Preparer
from knn_core.recipe.model_config import ModelConfig
from knn_core.validation.labeled_dataset import LabeledDataset


def create_pipeline(data: LabeledDataset, config: ModelConfig) -> Pipeline:
    """Return an unfitted pipeline that predicts as `Trainer(data, config).fit()` does."""
    declared_types = {
        name: column_type
        for name, column_type in data.features.schema.get_types().items()
        if column_type.encoder_class is not infer_column_type(data.features[name]).encoder_class
    }
    preparer = Preparer(
        scaling=config.scaling,
        timelines=tuple(
            name for name, declared_type in declared_types.items() if declared_type is TIMELINE
        ),
        task=data.target.task,
        multipliers=tuple(sorted(config.multipliers.items())),
        adjust=config.adjust,
        match=config.match,
        column_types=tuple(
            (name, declared_type.name)
            for name, declared_type in declared_types.items()
            if declared_type is not TIMELINE
        ),
    )
    knn_class = KNNClassifier if data.target.classes else KNNRegressor
    knn = knn_class(config.k, config.weights, config.p, config.adjust, match=len(config.match))
    return Pipeline([("prepare", preparer), ("knn", knn)])
