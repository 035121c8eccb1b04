"""A project saved with `only_used_columns` omits the unused data, and gives the same results."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from knn_core import Analysis, load_project
from knn_core.config import edits
from knn_core.recipe.bookmarks import Scenario

ROW_COUNT = 400
FILTER_FORMULA = "area < 150"


@pytest.fixture(scope="module")
def homes():
    rng = np.random.default_rng(0)
    area = rng.uniform(20, 200, ROW_COUNT).round(3)
    return pd.DataFrame(
        {
            "area": area,
            "town": np.where(area < 150, rng.choice(["Ely", "Rye", "Wem"], ROW_COUNT), "Hidden"),
            "sold": pd.date_range("2020-01-01", periods=ROW_COUNT).astype(str),
            "customer_id": [f"C{index // 4}" for index in range(ROW_COUNT)],
            "salary": rng.normal(size=ROW_COUNT),
            "price": (area * 4 + rng.normal(200, 80, ROW_COUNT)).round(),
            "grade": np.where(area < 150, rng.choice(["good", "poor"], ROW_COUNT), "Hidden"),
        }
    )


def create_analysis(homes, **parameters):
    defaults = {"target": "price", "features": ["area", "town"], "where": FILTER_FORMULA}
    return Analysis(homes.to_csv(index=False).encode(), **defaults | parameters)


def extract_archive_text(data):
    archive = zipfile.ZipFile(io.BytesIO(data))
    frames = [pd.read_parquet(archive.open(name)) for name in archive.namelist()[1:]]
    return archive.read("project.json").decode() + "".join(frame.to_csv() for frame in frames)


@pytest.mark.parametrize(
    "parameters",
    [
        {"scaling": "learned", "adjust": True, "match": ["town"]},
        {"target": "grade", "group": "customer_id"},
        {"forward": True, "time": "sold", "horizon": 20},
        {"forward": True, "add": {"root": "area ** 0.5"}, "features": ["root", "town"]},
    ],
    ids=["adjusted", "grouped classes", "horizon", "row order"],
)
def test_filtered_out_rows_are_omitted_without_changing_results(homes, parameters):
    saved_analysis = create_analysis(homes, ks=[1, 5], ps=[2], **parameters)
    saved_analysis.change(k=3).evaluate()
    sweep = saved_analysis.sweep()
    data = saved_analysis.to_bytes(only_used_columns=True)
    reduced_analysis = load_project(data)

    assert (
        reduced_analysis.table.frame["area"].tolist()
        == homes.query(FILTER_FORMULA)["area"].tolist()
    )
    assert "Hidden" not in extract_archive_text(data)
    assert reduced_analysis.score() == saved_analysis.score()
    assert reduced_analysis.evaluate().score == saved_analysis.evaluate().score
    assert reduced_analysis.last_sweep.scores.tolist() == sweep.scores.tolist()
    assert reduced_analysis.log.count_evaluations(reduced_analysis.resolved) == 2
    assert reduced_analysis.predict(homes).tolist() == saved_analysis.predict(homes).tolist()
    # A refit on the remaining rows also agrees.
    assert (
        reduced_analysis.change(scaling="min-max").score()
        == saved_analysis.change(scaling="min-max").score()
    )


def test_reduced_project_omits_names_of_unused_columns(homes):
    saved_analysis = create_analysis(
        homes,
        known_subjects=True,
        kinds={"salary": "number"},
        column_gaps={"salary": ["0"]},
        known_before={"salary": True},
        add={"tax": "salary * 0.2"},
    )
    assert "customer_id" in [
        diagnostic.column for diagnostic in saved_analysis.experiment.split.diagnostics
    ]
    saved_analysis = saved_analysis.pin("without Salary").mark(
        scenarios=[Scenario(edits={"salary": 1.0}, unknown=("sold",))],
        report_title="Prices",
        report_note="The customer_id is private.",
    )
    text = extract_archive_text(saved_analysis.to_bytes(only_used_columns=True)).lower()
    assert [
        name for name in ("salary", "customer_id", "sold", "tax", "grade") if name in text
    ] == []
    assert "prices" in text


def test_scenario_row_indices_are_remapped(homes):
    is_kept = (homes["area"] < 150).to_numpy()
    kept_rows, removed_rows = np.flatnonzero(is_kept).tolist(), np.flatnonzero(~is_kept).tolist()
    scenarios = [
        Scenario(removed_rows[0]),
        Scenario(kept_rows[90], excluded_neighbors=(kept_rows[50], removed_rows[1])),
    ]
    saved_analysis = create_analysis(homes).mark(scenarios=scenarios)
    reduced_analysis = load_project(saved_analysis.to_bytes(only_used_columns=True))
    assert reduced_analysis.bookmarks.scenarios == (Scenario(90, excluded_neighbors=(50,)),)


def test_split_of_reduced_project_applies_to_original_file(homes):
    saved_analysis = create_analysis(homes)
    reduced_analysis = load_project(saved_analysis.to_bytes(only_used_columns=True))
    restored_analysis = saved_analysis.change(seed=1).with_split(
        edits.export_split(reduced_analysis.resolved)
    )
    assert set(restored_analysis.test_rows) == set(saved_analysis.test_rows)
