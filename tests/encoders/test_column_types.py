"""Registration of a custom column type, with a compass angle as the example."""

import pickle
import runpy
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from knn_core import Analysis, InputError, Preparer, load_project
from knn_core.encoders.base import ColumnEncoder, ColumnType
from knn_core.encoders.registry import COLUMN_TYPES
from knn_core.recipe.bookmarks import Scenario
from knn_core.recipe.reading import CellType
from knn_core.render.payloads.columns import build_columns_payload
from knn_core.render.script import render_script


@dataclass(frozen=True, eq=False)
class AngleEncoder(ColumnEncoder):
    tag = "angle"
    width = 2

    radius: float

    @classmethod
    def fit(cls, column, context):
        return cls(radius=2.0)

    def transform(self, column):
        radians = np.radians(column.to_numpy(float))
        return self.radius * np.column_stack([np.cos(radians), np.sin(radians)])

    def describe(self, name):
        return [f"{name}_north", f"{name}_east"]


ANGLE = ColumnType("angle", CellType.NUMBER, AngleEncoder)


@pytest.fixture
def wind_frame(monkeypatch):
    """Register `ANGLE`. Return headings of 0 to 3,600 degrees, with `power` = cos(heading)."""
    monkeypatch.setitem(COLUMN_TYPES, ANGLE.name, ANGLE)
    headings = np.random.default_rng(0).uniform(0, 3600, 200).round(1)
    return pd.DataFrame({"heading": headings, "power": np.cos(np.radians(headings)).round(3)})


@pytest.mark.parametrize(
    "parameters", [{}, {"scaling": "learned", "weights": "smooth", "p": 1}, {"adjust": True}]
)
def test_registered_type_is_supported_by_every_task(wind_frame, parameters, tmp_path):
    numeric_analysis = Analysis(wind_frame, target="power", **parameters)
    analysis = numeric_analysis.change(kinds={"heading": "Angle"})
    assert analysis.score() < numeric_analysis.score() / 3
    assert analysis.evaluate().score < 0.1
    assert analysis.change(ks=[3, 5], ps=[2]).sweep().scores.max() < 0.1

    rows = [{"heading": 1}, {"heading": 361}, {"heading": 180}]
    predictions = analysis.predict(rows)
    assert predictions == pytest.approx([1, 1, -1], abs=0.05)
    assert np.cos(np.radians(analysis.explain(rows[0]).neighbors["heading"])).min() > 0.95
    assert analysis.predictor.evaluate_scenario(Scenario(edits=rows[0])).prediction > 0.9
    assert analysis.create_slider_step().compute_frames().predictions.max() > 0.9
    assert "'angle'" in str(build_columns_payload(analysis.overview))

    analysis.save(tmp_path / "winds.knnlab")
    np.testing.assert_array_equal(
        load_project(tmp_path / "winds.knnlab").predict(rows), predictions
    )


def test_registered_type_is_supported_by_preparer_and_script(wind_frame, tmp_path, monkeypatch):
    preparer = Preparer(column_types=[("heading", "angle")]).fit(wind_frame[["heading"]])
    restored_preparer = pickle.loads(pickle.dumps(preparer))
    assert restored_preparer.get_feature_names_out().tolist() == ["heading_north", "heading_east"]
    np.testing.assert_allclose(
        restored_preparer.transform(pd.DataFrame({"heading": [360]})), [[2, 0]], atol=1e-9
    )

    wind_frame.to_csv(tmp_path / "winds.csv", index=False)
    analysis = Analysis(tmp_path / "winds.csv", target="power", kinds={"heading": "angle"})
    (tmp_path / "script.py").write_text(render_script(analysis.summarize()), "utf-8")
    monkeypatch.setattr(sys, "argv", ["script.py", str(tmp_path / "winds.csv")])
    assert runpy.run_path(tmp_path / "script.py")["cv_score"] == pytest.approx(analysis.score())


def test_unregistered_type_error_lists_registered_types():
    with pytest.raises(InputError, match=r"no column type 'angle'.*'number'"):
        Analysis(pd.DataFrame({"x": range(20), "y": range(20)}), kinds={"x": "angle"})
