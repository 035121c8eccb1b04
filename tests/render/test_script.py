"""The exported script reproduces the scores of its analysis."""

import json
import math
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from knn_core import Analysis, InputError, Validation, load_project, read_table
from knn_core.render.messages.metrics import format_score
from knn_core.render.script import render_script
from knn_core.samples import get_sample_path
from tests.benchmarks import honesty
from tests.special_characters import CHINESE, CODE, MARKUP, make_special_characters_csv

RELEASED_DIRECTORY = Path(__file__).parents[1] / "project" / "released"


@pytest.fixture
def run_script(tmp_path, monkeypatch, capsys):
    """Return a function that runs a script on a CSV file's bytes and returns the printed scores."""

    def run_and_get_scores(script, csv_bytes):
        (tmp_path / "table.csv").write_bytes(csv_bytes)
        (tmp_path / "script.py").write_text(script, "utf-8")
        monkeypatch.setattr(sys, "argv", ["script.py", str(tmp_path / "table.csv")])
        runpy.run_path(str(tmp_path / "script.py"))
        return [line.split(": ")[1] for line in capsys.readouterr().out.splitlines()]

    return run_and_get_scores


def read_sample_bytes(name):
    return get_sample_path(name).read_bytes()


def format_evaluation_scores(analysis):
    evaluation = analysis.evaluate()
    scores = evaluation.cv_score, evaluation.score
    return [format_score(analysis.metric, score) for score in scores]


@pytest.mark.parametrize(
    ("csv_bytes", "read_options", "target", "parameters"),
    [
        (read_sample_bytes("titanic"), {}, "Survived", {"metric": "roc_auc", "p": math.inf}),
        (
            read_sample_bytes("sacramento"),
            {"gaps": ["1"]},
            "price",
            {"drop_gaps": True, "validation": Validation(0.3, 3, 9, "zip")},
        ),
        (read_sample_bytes("penguins"), {"header_row": 0}, "column_1", {"scaling": "min-max"}),
        (make_special_characters_csv(), {}, MARKUP, {}),
        (
            make_special_characters_csv(),
            {},
            CHINESE,
            {"scaling": "learned", "weights": "smooth", "multipliers": {CODE: 3.0}},
        ),
    ],
    ids=["roc_auc", "grouped", "no_header", "markup_target", "learned_scaling"],
)
def test_script_prints_evaluation_scores(run_script, csv_bytes, read_options, target, parameters):
    analysis = Analysis(read_table(csv_bytes, CODE, **read_options), target=target, **parameters)
    script = render_script(analysis.summarize())
    assert run_script(script, csv_bytes) == format_evaluation_scores(analysis)


@pytest.mark.parametrize(
    ("make_frame", "parameters"),
    [
        (honesty.make_trend, {"horizon": 30}),
        (honesty.make_customers, {"forward": True, "horizon": 100, "metric": "roc_auc"}),
        (honesty.make_rare_class, {"metric": "f1_macro"}),
        (honesty.make_rare_class, {"metric": "balanced_accuracy", "horizon": 60, "positive": "no"}),
        (honesty.make_ratio_leak, {}),
        (honesty.make_jittered, {}),
    ],
)
def test_script_sets_every_validation_parameter(run_script, make_frame, parameters):
    csv_bytes = make_frame(np.random.default_rng(0), 900).to_csv(index=False).encode()
    analysis = Analysis(csv_bytes, target="y", **parameters)
    script = render_script(analysis.summarize())
    scores = analysis.score(), analysis.evaluate().score
    expected = [format_score(analysis.metric, score) for score in scores]
    assert run_script(script, csv_bytes) == expected
    assert all(repr(name) in script for name in Validation.__struct_fields__)


def test_script_of_release_0_1_0_prints_its_original_scores(run_script):
    script = (RELEASED_DIRECTORY / "script-0.1.0.txt").read_text("utf-8")
    assert run_script(script, read_sample_bytes("penguins")) == ["341.3", "260.2"]


def test_script_of_release_514f8f4_prints_its_original_scores(run_script):
    script = (RELEASED_DIRECTORY / "script-514f8f4.txt").read_text("utf-8")
    scores = json.loads((RELEASED_DIRECTORY / "version-2-complete.json").read_bytes())
    expected = [f"{scores[name]:,.4f}" for name in ("cv_score", "test_score")]
    assert run_script(script, (RELEASED_DIRECTORY / "houses.csv").read_bytes()) == expected


@pytest.mark.parametrize("only_used_columns", [False, True])
def test_script_applies_saved_split_independently_of_row_order(run_script, only_used_columns):
    frame = pd.read_csv(get_sample_path("sacramento"))
    original = Analysis(
        frame[:800].to_csv(index=False).encode(),
        target="price",
        features=["sqft", "zip", "latitude"],
    )
    analysis = load_project(original.on(get_sample_path("sacramento")).to_bytes(only_used_columns))
    script = render_script(analysis.summarize())
    reversed_csv = frame[::-1].to_csv(index=False).encode()
    assert run_script(script, reversed_csv) == format_evaluation_scores(analysis)
    assert "with_split" not in render_script(original.summarize())
    with pytest.raises(InputError, match="made for other rows"):
        run_script(script, frame[1:].to_csv(index=False).encode())


@pytest.mark.parametrize("weights", ["distance", "smooth"])
def test_commented_sklearn_estimator_gives_same_scores(run_script, weights):
    analysis = Analysis(get_sample_path("wine"), target="alcohol", weights=weights)
    script, csv_bytes = render_script(analysis.summarize()), read_sample_bytes("wine")
    sklearn_script = script.replace("# knn = KNeighborsRegressor", "knn = KNeighborsRegressor")
    assert sklearn_script != script
    assert run_script(sklearn_script, csv_bytes) == run_script(script, csv_bytes)
