"""Select the features that are most informative to plot."""

import pandas as pd

from knn_core.encoders.numeric import to_numeric
from knn_core.model.trainer import Trainer
from knn_core.recipe.model_config import Scaling
from knn_core.runtime.cache import memoize
from knn_core.validation.labeled_dataset import LabeledDataset

_SAMPLE_SIZE = 2_000
_BIN_COUNT = 8
_MAX_CLASSES = 20


def select_default_axes(trainer: Trainer) -> set[str]:
    """Return the two top-ranked features, or the first and one that dominates the raw distance.

    A dominant feature explains why standardizing changes the score, so the plot should show it.
    """
    ranked_features, dominant_feature = (
        rank_features(trainer.data),
        _find_dominant_feature(trainer.data),
    )
    eligible_features = (
        ranked_features[2:] if trainer.config.scaling == Scaling.NONE else ranked_features[2:3]
    )
    return (
        {ranked_features[0], dominant_feature}
        if dominant_feature and dominant_feature in eligible_features
        else set(ranked_features[:2])
    )


@memoize
def rank_features(data: LabeledDataset) -> list[str]:
    """Sort the features by the target variance that their bins explain, numeric ones first."""
    rows = data.split.train_rows[:_SAMPLE_SIZE]
    y = pd.Series(data.target.values[rows])
    targets = (
        pd.get_dummies(y.clip(upper=_MAX_CLASSES), dtype=float)
        if data.target.classes
        else y.to_frame()
    )

    def score_feature(name: str) -> float:
        column = data.features[name].take(rows)
        if column.dtype.kind not in "if" or column.nunique() < 2:
            return -1.0
        bins = pd.Series(to_numeric(column)).rank(pct=True).fillna(-1).mul(_BIN_COUNT).round()
        explained_variance = targets.groupby(bins).transform("mean").var().sum() / (
            targets.var().sum() or 1
        )
        return float(explained_variance if column.nunique() > 10 else 0.1 * explained_variance)

    return sorted(data.features.names, key=score_feature, reverse=True)


@memoize
def _find_dominant_feature(data: LabeledDataset) -> str | None:
    """Return the numeric feature whose variance exceeds the sum of all other variances."""
    frame = data.get_features(data.split.train_rows[:_SAMPLE_SIZE])
    variances = frame.select_dtypes("number").var().dropna()
    return str(variances.idxmax()) if variances.max() > variances.sum() / 2 else None
