"""Helpers that inspect project files and the results of an opened project."""

import io
import json
import zipfile

import pytest

from knn_core.model import encoding, trainer
from knn_core.project.archive import MANIFEST
from knn_core.project.integrity import encode_with_digest


def read_manifest(data):
    return json.loads(zipfile.ZipFile(io.BytesIO(data)).read(MANIFEST))


def edit_manifest(data, mutate_manifest, update_digest=True):
    """Return the project `data` after `mutate_manifest` has changed its manifest in place."""
    manifest = read_manifest(data)
    mutate_manifest(manifest)
    if update_digest and manifest.pop("digest", None):
        manifest = json.loads(encode_with_digest(manifest))
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(buffer, "w") as destination:
        for name in source.namelist():
            content = json.dumps(manifest) if name == MANIFEST else source.read(name)
            destination.writestr(name, content)
    return buffer.getvalue()


def compute_results(analysis):
    """Return the scores and predictions, under the keys of the JSON files in `released/`."""
    config = analysis.setting
    predictions, _ = analysis.predict_file(analysis.table.frame[:12].to_csv(index=False).encode())
    curve = analysis.curve_scorer.compute_k_curves()[config.weights]
    default_threshold_analysis = analysis.change(threshold=0.5) if analysis.classes else analysis
    return {
        "cross_validated": curve.fold_scores[curve.k_values.index(config.k)].tolist(),
        "test": default_threshold_analysis.evaluator.compute_test_score(),
        "certainty": predictions.select_dtypes(float).to_numpy().ravel().tolist(),
        "sweep": analysis.last_sweep.scores.tolist(),
    }


def forbid_fitting(monkeypatch):
    """Fail the test if it fits an encoder, an adjustment model, a calibration or a threshold."""
    for module, name in (
        (encoding, "fit_column_encoders"),
        (encoding, "fit_learned_encoders"),
        (encoding, "fit_adjustment_model"),
        (trainer, "fit_calibration"),
        (trainer, "find_best_threshold"),
    ):
        monkeypatch.setattr(module, name, lambda *_, name=name: pytest.fail(f"{name} was called."))
