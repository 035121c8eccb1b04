"""Measure exact matching on Ames, and the cost of adjustment and reasons at 50,000 rows."""

from time import perf_counter

import numpy as np
import pandas as pd

from knn_core import Analysis
from knn_core.estimators.warm_up import compile_kernels
from knn_core.recipe.bookmarks import Scenario
from knn_core.runtime.cache import result_cache
from tests.benchmarks.tables import R_DATASETS, load_r_datasets


def evaluate_matching(table, target, seed):
    """Auto-tune with `match="Neighborhood"`, and return statistics of the test rows.

    They are k, the fraction of neighbours that match, their fraction of the weight, the interval
    coverage, the RMSE, and the RMSE of the best configuration without matching or adjustment.
    """
    neighborhoods = table.frame["Neighborhood"].to_numpy()
    analysis = Analysis(table, target=target, seed=seed, forward=False)
    sweep = analysis.sweep(auto=True)
    unadjusted_scores = np.where(sweep.cells["adjust"], -np.inf, sweep.selection_scores)
    baseline_analysis = analysis.use(sweep.setting(int(unadjusted_scores.argmax())))
    matched_analysis = analysis.change(match="Neighborhood").auto_tune()

    trainer = matched_analysis.evaluator.trainer
    model = trainer.calibrate(trainer.fit())
    test_rows = matched_analysis.test_rows
    X_test = model.data.get_features(test_rows)
    y_true = model.target.values[test_rows]
    neighbors = model.list_neighbors(X_test)
    is_match = neighborhoods[neighbors.rows] == neighborhoods[test_rows][neighbors.query_indices]
    _, lower_bounds, upper_bounds, _ = model.predict_intervals(X_test)
    is_covered = (lower_bounds <= y_true) & (y_true <= upper_bounds)
    return [
        matched_analysis.setting.k,
        is_match.mean(),
        neighbors.weights @ is_match / len(test_rows),
        is_covered[~np.isnan(lower_bounds)].mean(),
        matched_analysis.evaluator.compute_test_score(),
        baseline_analysis.evaluator.compute_test_score(),
    ]


def benchmark_matching():
    _, table, target = next(load_r_datasets({"Ames": R_DATASETS["Ames houses"]}))
    results = [evaluate_matching(table, target, seed) for seed in range(1, 5)]
    k, match_rate, match_weight, coverage, rmse, baseline_rmse = np.mean(results, axis=0)
    print(
        f"Ames, k {k:.0f}: {match_rate:.1%} of comparables match, "
        f"with {match_weight:.1%} of the vote."
    )
    print(f"Intervals cover {coverage:.1%}. RMSE {rmse:,.0f}; baseline {baseline_rmse:,.0f}.")


def time_call(function, *args):
    """Return the seconds that one call of `function(*args)` takes."""
    start_time = perf_counter()
    function(*args)
    return perf_counter() - start_time


def create_edited_comparables(predictor, x0):
    scenario = Scenario(predictor.find_central_row(), {"x0": x0})
    predictor.create_comparables(predictor.evaluate_scenario(scenario))


def time_prediction(analysis, csv_bytes, reasons):
    return min(time_call(analysis.predict_file, csv_bytes, reasons) for _ in range(2))


def benchmark_adjustment(row_count=50_000):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(2 * row_count, 8))).add_prefix("x").round(3)
    frame["kind"] = rng.choice(list("abcde"), 2 * row_count)
    unlabelled_csv = frame[row_count:].to_csv(index=False).encode()
    frame["y"] = frame.eval("x0 * x1 + 2 * x2 + x3 ** 2") + rng.normal(size=2 * row_count)
    sweep_seconds = {}
    for adjust in (False, True):
        result_cache.clear()
        analysis = Analysis(frame[:row_count], target="y", adjust=adjust, k=10)
        sweep_seconds[adjust] = time_call(analysis.sweep)
        predictor = analysis.predictor
        edit_seconds = np.median(
            [time_call(create_edited_comparables, predictor, index / 10) for index in range(11)]
        )
        predict_seconds = time_prediction(analysis, unlabelled_csv, reasons=False)
        reasons_seconds = time_prediction(analysis, unlabelled_csv, reasons=True)
        print(
            f"adjust={adjust}: edit and comparables table {edit_seconds * 1000:.0f} ms; "
            f"{row_count:,} predictions {predict_seconds:.2f} s, "
            f"and {reasons_seconds / predict_seconds:.1f}x with reasons"
        )
    time_ratio = sweep_seconds[True] / sweep_seconds[False]
    print(f"The default sweep {sweep_seconds[False]:.1f} s, and {time_ratio:.2f}x adjusted")


if __name__ == "__main__":
    compile_kernels()
    benchmark_adjustment()
    benchmark_matching()
