"""Helpers that load the bundled samples and extract an analysis's pipeline and data."""

from dataclasses import replace

from sklearn.pipeline import make_pipeline

from knn_core import Analysis, KNNClassifier, KNNRegressor, Preparer
from knn_core.config import edits
from knn_core.samples import SAMPLES, get_sample_path
from knn_core.validation.saved_split import SavedSplit


def load_sample(name, **parameters):
    return Analysis(get_sample_path(name), **({"target": SAMPLES[name].target} | parameters))


def build_pipeline(analysis):
    """Return the scikit-learn pipeline for `analysis.setting`, built as in the user docs."""
    config = analysis.setting
    estimator_class = KNNClassifier if analysis.classes else KNNRegressor
    preparer = Preparer(config.scaling, (), analysis.task, tuple(config.multipliers.items()))
    return make_pipeline(preparer, estimator_class(config.k, config.weights, config.p))


def get_model_data(analysis, rows=None):
    """Return (X, y) for `rows`, which defaults to the training rows."""
    rows = analysis.train_rows if rows is None else rows
    return analysis.experiment.data(analysis.setting.features, rows)


def override_fold_ids(analysis, fold_ids):
    """Return `analysis` with `fold_ids` (one per table row) as its split, ignoring its groups."""
    split = analysis.experiment.split
    overridden_split = replace(split, fold_ids=fold_ids[split.rows])
    saved_split = SavedSplit(analysis.target, analysis.validation, fold_ids, overridden_split)
    inputs = replace(analysis.resolved.inputs, saved_split=saved_split)
    return analysis.edit(edits.replace_inputs, inputs)
