"""Saving and opening projects in the current format."""

import csv
import errno
import io
import json
import math
import os
import zipfile
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from knn_core import Analysis, InputError, Validation, load_project
from knn_core.cli import main
from knn_core.config import edits
from knn_core.project.archive import MANIFEST, VERSION
from knn_core.recipe.bookmarks import Scenario
from knn_core.samples import get_sample_path
from tests.project.helpers import compute_results, edit_manifest, forbid_fitting
from tests.samples import load_sample

MANIFEST_CORRUPTIONS = {
    "no table": lambda manifest: manifest.pop("table"),
    "unknown feature": lambda manifest: manifest["resolved_recipe"].update(features=["absent"]),
    "no encoder": lambda manifest: manifest["model"]["encoders"]["all"].pop("island"),
    "unknown class": lambda manifest: manifest["resolved_recipe"].update(positive="7"),
}


def create_penguin_analysis(target="sex", **parameters):
    """Return an analysis with every kind of state that a project stores.

    It has every cell type, a retyped column, a unit, a pin, a scenario and two sweeps.
    """
    frame = pd.read_csv(get_sample_path("penguins"))[::2]
    frame = frame.assign(
        tag=[f"P-{index}" for index in frame.index],
        observed=pd.Timestamp("2020-01-01") + pd.to_timedelta(frame.index * 5, "D"),
        bill_depth_mm=frame["bill_depth_mm"].map("{} mm".format, na_action="ignore"),
    )
    analysis = Analysis(
        frame.to_csv(index=False).encode(),
        target=target,
        validation=Validation(test_share=0.25, folds=3, seed=4),
        kinds={"year": "category"},
        gaps=["181"],
    )
    non_default_metric = analysis.experiment.labeled_data.metrics[1]
    analysis = analysis.change(metric=non_default_metric.name, ks=[1, 3], ps=[1, math.inf])
    island_analysis = analysis.change(features=["island"], p=math.inf, seed=5)
    island_analysis.sweep()
    scenario = Scenario(3).with_edit("island", "Dream").with_edit("observed", datetime(2021, 2, 3))
    analysis = analysis.change(**parameters)
    analysis = analysis.mark(pins=island_analysis.pin().bookmarks.pins, scenarios=[scenario])
    analysis.sweep()
    return analysis.change(positive="female", threshold=0.3) if target == "sex" else analysis


def describe_sweeps(analysis):
    return [(sweep.grid, repr(sweep)) for sweep in analysis.log.sweeps]


def extract_archive_text(data):
    """Return the manifest followed by every Parquet entry as CSV."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    frames = [pd.read_parquet(archive.open(name)) for name in archive.namelist()[1:]]
    return archive.read(MANIFEST).decode() + "".join(frame.to_csv() for frame in frames)


@pytest.fixture(scope="module")
def project_data():
    return create_penguin_analysis().to_bytes()


@pytest.mark.parametrize("target", ["sex", "body_mass_g"])
@pytest.mark.parametrize(
    "parameters",
    [
        {"p": math.inf, "drop_gaps": True},
        {"scaling": "learned", "weights": "smooth", "multipliers": {"island": 2}},
        {"scaling": "learned", "adjust": True},
    ],
    ids=["complete rows", "learned", "adjusted"],
)
def test_project_restores_all_state_without_fitting(tmp_path, monkeypatch, target, parameters):
    path = tmp_path / "penguins.knnlab"
    saved_analysis = create_penguin_analysis(target, **parameters)
    expected_results = compute_results(saved_analysis)
    saved_analysis.save(path)
    assert {Path(name).suffix for name in zipfile.ZipFile(path).namelist()} == {".json", ".parquet"}

    forbid_fitting(monkeypatch)
    reopened_analysis = load_project(path)
    assert compute_results(reopened_analysis) == expected_results
    assert compute_results(load_project(reopened_analysis.to_bytes())) == expected_results
    for name in ("recipe", "setting", "metric", "decision", "bookmarks"):
        assert getattr(reopened_analysis, name) == getattr(saved_analysis, name), name

    pd.testing.assert_frame_equal(reopened_analysis.table.frame, saved_analysis.table.frame)
    pd.testing.assert_frame_equal(
        reopened_analysis.table.original_frame, saved_analysis.table.original_frame
    )
    assert reopened_analysis.table.schema == saved_analysis.table.schema
    assert reopened_analysis.table.schema["bill_depth_mm"].unit == "mm"
    assert reopened_analysis.table.notes == saved_analysis.table.notes

    assert describe_sweeps(reopened_analysis) == describe_sweeps(saved_analysis)
    first_sweep = reopened_analysis.log.sweeps[0]
    restored_analysis = reopened_analysis.edit(
        edits.restore_sweep_recipe, first_sweep.recipe, first_sweep.base_config
    )
    assert restored_analysis.last_sweep is first_sweep


def test_project_restores_inferred_threshold_without_fitting(monkeypatch):
    rng = np.random.default_rng(0)
    feature = rng.normal(size=300)
    labels = np.where(feature + rng.normal(size=300) > 1.8, "yes", "no")
    saved_analysis = Analysis(pd.DataFrame({"x": feature, "y": labels}), target="y")
    assert saved_analysis.decision.is_inferred
    data = saved_analysis.to_bytes()
    forbid_fitting(monkeypatch)
    assert load_project(data).decision == saved_analysis.decision


@pytest.mark.parametrize(
    "parameters", [{"scaling": "min-max"}, {"seed": 1}, {"features": ["island"]}, {"k": 3}]
)
def test_edited_project_predicts_like_identically_edited_original(parameters):
    saved_analysis = create_penguin_analysis("body_mass_g")
    actual_analysis = load_project(saved_analysis.to_bytes()).change(**parameters)
    expected_analysis = saved_analysis.change(**parameters)
    assert actual_analysis.score() == expected_analysis.score()
    new_rows = saved_analysis.table.frame[:12].to_csv(index=False).encode()
    pd.testing.assert_frame_equal(
        actual_analysis.predict_file(new_rows)[0], expected_analysis.predict_file(new_rows)[0]
    )


@pytest.mark.parametrize(
    "read_options", [{"kinds": {}, "gaps": []}, {"column_gaps": {"body_mass_g": ["3750"]}}]
)
def test_column_types_and_missing_markers_can_be_changed_in_project(read_options):
    saved_analysis = create_penguin_analysis()
    project_analysis = load_project(saved_analysis.to_bytes()).change(**read_options)
    csv_analysis = saved_analysis.change(**read_options)
    pd.testing.assert_frame_equal(project_analysis.table.frame, csv_analysis.table.frame)
    assert project_analysis.score() == csv_analysis.score()
    assert not project_analysis.table.frame.equals(saved_analysis.table.frame)


def test_only_used_columns_omits_names_and_values_of_other_columns():
    saved_analysis = create_penguin_analysis(features=["bill_length_mm", "body_mass_g"])
    reduced_data = saved_analysis.to_bytes(only_used_columns=True)
    full_text = extract_archive_text(saved_analysis.to_bytes())
    reduced_text = extract_archive_text(reduced_data)
    for name_or_value in ("P-12", "tag", "island", "Dream", "bill_depth_mm", "year"):
        assert name_or_value in full_text
        assert name_or_value not in reduced_text
    assert compute_results(load_project(reduced_data)) == compute_results(saved_analysis)


def test_project_omits_other_sheets_of_workbook():
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as workbook:
        pd.read_csv(get_sample_path("wine")).to_excel(workbook, sheet_name="Wines", index=False)
        pd.DataFrame({"wage": ["top secret"]}).to_excel(workbook, sheet_name="Payroll")
    text = extract_archive_text(Analysis(buffer.getvalue()).to_bytes())
    assert "proline" in text
    assert "Payroll" not in text
    assert "top secret" not in text


def test_newer_format_version_raises_input_error(project_data):
    newer_data = edit_manifest(project_data, lambda manifest: manifest.update(version=VERSION + 1))
    with pytest.raises(InputError, match=f"version {VERSION + 1}, from a newer"):
        load_project(newer_data)


@pytest.mark.parametrize("corruption", MANIFEST_CORRUPTIONS)
def test_corrupt_manifest_raises_input_error(project_data, corruption):
    corrupt_data = edit_manifest(project_data, MANIFEST_CORRUPTIONS[corruption])
    with pytest.raises(InputError, match="damaged"):
        load_project(corrupt_data)


def test_corrupt_archive_raises_input_error(project_data):
    bit_flipped_data = bytearray(project_data)
    bit_flipped_data[6000] ^= 1
    for corrupt_data in (b"", b"a,b\n1,2", project_data[:-99], bytes(bit_flipped_data)):
        with pytest.raises(InputError, match="damaged"):
            load_project(corrupt_data)


def test_failed_save_preserves_previous_file(tmp_path, monkeypatch):
    def raise_disk_full(_file_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    project_path = tmp_path / "existing.knnlab"
    previous_data = load_sample("wine").to_bytes()
    project_path.write_bytes(previous_data)
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(InputError, match="No space left"):
        create_penguin_analysis().save(project_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [previous_data]


@pytest.mark.parametrize("extra_options", [[], ["--auto"]], ids=["grid", "auto"])
def test_command_line_saves_project_and_predicts_with_it(tmp_path, capsys, extra_options):
    project_path = str(tmp_path / "houses.knnlab")
    csv_path = tmp_path / "houses.csv"
    csv_path.write_bytes(get_sample_path("sacramento").read_bytes())
    sweep_arguments = ["sweep", str(csv_path), "--target", "price"]
    assert main([*sweep_arguments, "--save", project_path, "--json", *extra_options]) == 0
    project = load_project(project_path)
    assert project.setting.k == json.loads(capsys.readouterr().out)["best"]["k"]

    assert main(["predict", project_path, str(csv_path)]) == 0
    output = capsys.readouterr()
    rows = list(csv.DictReader(io.StringIO(output.out)))
    expected_predictions = project.predict(pd.read_csv(csv_path))
    assert [float(row["prediction"]) for row in rows] == pytest.approx(expected_predictions)
    assert rows[0]["longitude"] == "-121.434879"
    assert rows[0]["in_training_table"] == "True"
    assert "932 of 932 rows equal a row of the training table" in output.err

    # `--save` must not overwrite a file that is not a project.
    assert main([*sweep_arguments, "--save", str(csv_path)]) == 2
