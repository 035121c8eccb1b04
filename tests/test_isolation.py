"""An analysis never receives a result that was computed for another analysis."""

import gc
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from knn_core import Analysis, load_project
from knn_core.config.inputs import AnalysisInputs
from knn_core.config.resolve import resolve_config
from knn_core.dataset.sources import File
from knn_core.recipe.bookmarks import Scenario
from knn_core.recipe.recipe import Recipe
from knn_core.render.payloads.columns import build_columns_payload
from knn_core.render.tables import format_neighbor_table, format_prediction_table
from knn_core.runtime.cache import CacheNamespace, result_cache
from knn_core.samples import get_sample_path
from knn_core.tasks.result_log import ResultLog

ROW_COUNT = 60
BASE_RECIPE = Recipe().change(
    features=["size", "zone", "density"],
    add={"density": "rooms / size"},
    folds=2,
    ks=[2, 4],
    ps=[2],
    scalings=["z-score"],
)
CONTEXTS = {
    "regression": {"target": "price"},
    "classes": {"target": "sold", "metric": "balanced_accuracy"},
    "time series": {"target": "price", "time": "day", "horizon": 4},
    "adjusted": {"target": "price", "scaling": "learned", "adjust": True},
}


def create_houses():
    rng = np.random.default_rng(0)
    sizes = rng.uniform(30, 200, ROW_COUNT).round()
    sizes[3] = np.nan
    return pd.DataFrame(
        {
            "id": [f"alpha-{index}" for index in range(ROW_COUNT)],
            "day": pd.date_range("2024-01-01", periods=ROW_COUNT),
            "size": sizes,
            "rooms": rng.integers(1, 6, ROW_COUNT),
            "zone": rng.choice(["east", "north", "west"], ROW_COUNT),
            "floor": rng.integers(0, 9, ROW_COUNT),
            "sold": np.where(np.arange(ROW_COUNT) % 6 == 0, "yes", "no"),
            "price": (np.nan_to_num(sizes) * 3 + rng.uniform(50, 250, ROW_COUNT)).round(),
        }
    )


TABLE_CHANGES = {
    "identifiers": lambda frame: frame.assign(id=frame["id"].str.replace("alpha", "omega")),
    "unused values": lambda frame: frame.assign(floor=frame["floor"] + 100),
    "unused name": lambda frame: frame.rename(columns={"floor": "storey"}),
    "extra column": lambda frame: frame.assign(office="omega"),
    "column order": lambda frame: frame[frame.columns[::-1]],
    "row order": lambda frame: frame[::-1],
    "level labels": lambda frame: frame.assign(zone=frame["zone"] + " side"),
    "class labels": lambda frame: frame.assign(sold=frame["sold"].replace("no", "not yet")),
    "one feature value": lambda frame: frame.assign(size=frame["size"].mask(frame.index == 7, 90)),
    "one target value": lambda frame: frame.assign(price=frame["price"].mask(frame.index == 7, 9)),
    "feature unit": lambda frame: frame.assign(size=frame["size"].map("{} kg".format, "ignore")),
    "target unit": lambda frame: frame.assign(price=frame["price"].map("${}".format)),
    "dates": lambda frame: frame.assign(day=frame["day"] + pd.Timedelta(days=400)),
}
RECIPE_CHANGES = {
    "k": {"k": 3},
    "weights": {"weights": "distance"},
    "p": {"p": 1},
    "scaling": {"scaling": "min-max"},
    "multipliers": {"multipliers": {"size": 0}},
    "match": {"match": ["zone"]},
    "drop_gaps": {"drop_gaps": True},
    "feature order": {"features": ["density", "zone", "size"]},
    "fewer features": {"features": ["size", "zone"]},
    "equivalent formula": {"add": {"density": "rooms / size + 0 * floor"}},
    "unused formula": {"add": {"density": "rooms / size", "height": "floor * 3"}},
    "unused type": {"kinds": {"floor": "category"}},
    "missing marker": {"column_gaps": {"rooms": ["1"]}},
    "filter": {"where": "rooms > 1"},
    "empty filter": {"where": "rooms > 0"},
    "seed": {"seed": 1},
    "folds": {"folds": 3},
    "group": {"group": "floor"},
    "horizon": {"horizon": 4.5},
}


def create_analysis(frame, recipe, namespace):
    """Create an analysis in the cache `namespace`, which unrelated tables can then share."""

    class SharedFile(File):
        def read(self, options):
            return replace(super().read(options), namespace=namespace)

    source = SharedFile("houses.csv", frame.to_csv(index=False).encode())
    return Analysis.from_resolved(resolve_config(AnalysisInputs(source, recipe), None), ResultLog())


def compute_results(analysis):
    evaluator, predictor = analysis.evaluator, analysis.predictor
    csv_bytes, row = analysis.resolved.inputs.source.data, analysis.table.frame.iloc[5].to_dict()
    scenario_result = predictor.evaluate_scenario(Scenario())
    predictions, diagnostics = analysis.predict_file(csv_bytes, reasons=True)
    columns_payload = build_columns_payload(analysis.overview)
    del columns_payload["data_key"]  # A cache key, which differs between namespaces.
    return {
        "score": analysis.score(),
        "evaluation": asdict(analysis.evaluate()),
        "decision": analysis.decision,
        "sweep": analysis.sweep().ranked(),
        "predict": analysis.predict(row),
        "explain": asdict(analysis.explain(row)),
        "predict_file": (predictions, diagnostics),
        "out of fold": format_prediction_table(predictor.predict_table(with_reasons=True)),
        "baselines": evaluator.compare_baselines(),
        "importance": evaluator.compute_importance(),
        "learning curve": asdict(evaluator.compute_learning_curve()),
        "metric check": evaluator.check_metric(),
        "diagnostics": analysis.overview.get_diagnostics(),
        "columns": columns_payload,
        "levels": analysis.overview.list_levels("zone"),
        "surface": asdict(analysis.create_slider_step("size", "zone").compute_frames()),
        "scenario": (
            scenario_result.fields,
            scenario_result.output,
            scenario_result.interval,
            scenario_result.diagnostics,
        ),
        "neighbours": format_neighbor_table(scenario_result),
        "response": asdict(predictor.compute_response(scenario_result, "size")),
        "comparables": asdict(predictor.create_comparables(scenario_result)),
        "project": load_project(analysis.to_bytes()).predict(row),
    }


def to_text(value):
    """Return an exact representation, in which NaN equals NaN."""
    match value:
        case pd.DataFrame() | pd.Series():
            return value.to_csv()
        case np.ndarray():
            return repr(value.tolist())
        case dict():
            return repr({key: to_text(item) for key, item in value.items()})
        case list() | tuple():
            return repr(list(map(to_text, value)))
    return repr(value)


def add_every_change_as_example(test):
    for change in (*TABLE_CHANGES, *RECIPE_CHANGES):
        context_by_change = {
            "dates": "time series",
            "horizon": "time series",
            "class labels": "classes",
        }
        context_by_change["multipliers"] = "adjusted"
        test = example(context_by_change.get(change, "regression"), change, False)(test)
    return test


@pytest.mark.slow
@settings(max_examples=4)
@given(
    st.sampled_from(list(CONTEXTS)),
    st.sampled_from([*TABLE_CHANGES, *RECIPE_CHANGES]),
    st.booleans(),
)
@add_every_change_as_example
def test_results_are_the_same_with_a_cold_cache_and_after_a_similar_analysis(
    context, change, is_reversed
):
    frame, recipe = create_houses(), BASE_RECIPE.change(**CONTEXTS[context])
    input_pair = [
        (frame, recipe),
        (
            TABLE_CHANGES.get(change, pd.DataFrame)(frame),
            recipe.change(**RECIPE_CHANGES.get(change, {})),
        ),
    ]
    first_inputs, second_inputs = input_pair[::-1] if is_reversed else input_pair
    expected_results = compute_results(create_analysis(*second_inputs, CacheNamespace()))

    namespace = CacheNamespace()
    compute_results(create_analysis(*first_inputs, namespace))
    actual_results = compute_results(create_analysis(*second_inputs, namespace))
    assert [
        name
        for name in expected_results
        if to_text(actual_results[name]) != to_text(expected_results[name])
    ] == []


def test_columns_payload_contains_no_identifier_of_another_table():
    houses = pd.read_csv(get_sample_path("sacramento")).drop_duplicates()
    analyses = {
        id_prefix: Analysis(
            houses.assign(id=[f"{id_prefix}-{index}" for index in range(len(houses))]),
            target="price",
        )
        for id_prefix in ("alpha", "omega")
    }
    alpha_payload, omega_payload = (
        str(build_columns_payload(analysis.overview)) for analysis in analyses.values()
    )
    assert "alpha" in alpha_payload and "alpha" not in omega_payload


def test_columns_payload_reflects_added_and_retyped_columns():
    def get_types(analysis):
        columns = build_columns_payload(analysis.overview)["columns"]
        return {column["name"]: column["column_type"] for column in columns}

    analysis = Analysis(get_sample_path("sacramento"), target="price", features=["sqft"])
    assert get_types(analysis)["beds"] == "number"
    assert get_types(analysis.change(kinds={"beds": "category"}))["beds"] == "category"
    assert get_types(analysis.change(add={"rooms": "beds + baths"}))["rooms"] == "number"
    reduced_analysis = load_project(analysis.to_bytes(only_used_columns=True))
    assert list(get_types(reduced_analysis)) == ["sqft", "price"]


def test_results_are_shared_only_between_derived_analyses():
    first_analysis, second_analysis = (Analysis(create_houses(), target="price") for _ in range(2))
    predictions = first_analysis.evaluate().predictions
    assert second_analysis.evaluate().predictions is not predictions
    assert (
        first_analysis.change(add={"height": "floor * 3"}, leave_out=["height"])
        .evaluate()
        .predictions
        is predictions
    )


def test_cached_arrays_are_read_only():
    analysis = Analysis(create_houses(), target="price")
    arrays = [
        analysis.evaluate().predictions,
        analysis.sweep().fold_scores,
        analysis.experiment.train_rows,
        analysis.experiment.folds[0][0],
        analysis.experiment.target.values,
    ]
    assert [array.flags.writeable for array in arrays] == [False] * len(arrays)


def test_learned_distances_are_freed_with_their_table():
    def count_results():
        gc.collect()
        result_cache.evict_expired()
        return len(result_cache)

    initial_count = count_results()
    analysis = Analysis(create_houses(), target="price", scaling="learned", adjust=True)
    analysis.score()
    assert count_results() > initial_count
    del analysis
    assert count_results() == initial_count
