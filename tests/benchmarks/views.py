"""Measure the computation time of each dashboard view, for every table shape."""

from functools import cache
from threading import Timer
from time import perf_counter

from knn_core import Analysis, load_project, read_table
from knn_core.recipe.bookmarks import Scenario
from knn_core.render.csv_file import to_csv
from knn_core.render.payloads.columns import build_columns_payload
from knn_core.render.payloads.frames import build_frames_payload
from knn_core.render.report import render_report
from knn_core.render.tables import format_neighbor_table
from knn_core.runtime.cache import result_cache
from knn_core.runtime.cancellation import CancellationToken
from knn_core.runtime.errors import CancelledError
from tests.benchmarks.shapes import build_shape_parser, make_csv
from tests.benchmarks.timing import format_seconds, print_table


def estimate_k_curves(analysis):
    return analysis.curve_scorer.compute_k_curves(is_estimate=True)


def generate_steps(csv_bytes):
    """Yield each view's label and a function that computes it.

    The caller runs the functions in order. Later functions reuse cached results, as the pages do.
    """
    get_table = cache(lambda: read_table(csv_bytes))
    yield "Read and infer types", get_table
    get_analysis = cache(lambda: Analysis(get_table(), target="y"))
    yield "Data", lambda: build_columns_payload(get_analysis().overview)

    analysis = get_analysis()
    first_feature, second_feature, *_ = analysis.setting.features
    evaluator = analysis.evaluator

    def create_slider_step():
        return analysis.create_slider_step(first_feature, second_feature)

    yield "Tune: estimate", lambda: estimate_k_curves(analysis)
    yield "Tune: exact score", analysis.score
    yield "Tune: change k", lambda: analysis.change(k=9).score()
    yield "Tune: decision surface", lambda: build_frames_payload(create_slider_step())
    yield "Tune: query point", lambda: create_slider_step().create_query_point((0.5, 0.5), k=5)
    yield "Sweep, 480 candidates", analysis.sweep
    yield "Auto-tune", analysis.auto_tune
    yield "Evaluate: test score", analysis.evaluate
    yield "Evaluate: baselines", evaluator.compare_baselines
    yield "Evaluate: importance", evaluator.compute_importance
    yield "Evaluate: learning curve", evaluator.compute_learning_curve

    predictor = analysis.predictor

    def compute_what_if_view(**scenario_fields):
        scenario = Scenario(int(analysis.train_rows[0]), **scenario_fields)
        result = predictor.evaluate_scenario(scenario)
        format_neighbor_table(result)
        predictor.compute_response(result, first_feature)

    yield "What if: first row", compute_what_if_view
    yield "What if: edit a value", lambda: compute_what_if_view(edits={first_feature: 1.5})
    yield "What if: unknown field", lambda: compute_what_if_view(unknown=(second_feature,))
    yield "Score this table", predictor.predict_table
    yield "Predict a file, to CSV", lambda: to_csv(analysis.predict_file(csv_bytes)[0])

    get_project_bytes = cache(analysis.to_bytes)
    yield "Export: project", get_project_bytes
    yield "Export: report", lambda: render_report(analysis.summarize())
    yield "Open the project", lambda: load_project(get_project_bytes())
    yield "Transfer the recipe", lambda: analysis.on(csv_bytes)

    row_filter = f"{first_feature} < 1"
    added_columns = {"both": f"{first_feature} * {second_feature}"}
    last_feature = analysis.setting.features[-1]

    def compute_time_series_score():
        return analysis.change(forward=True, horizon=30).evaluator.compute_test_score()

    yield "Filter, and score", lambda: estimate_k_curves(analysis.change(where=row_filter))
    yield "Add a column", lambda: analysis.change(add=added_columns)
    yield "Change the seed", lambda: analysis.change(seed=1)
    yield "Time series with a horizon", compute_time_series_score
    yield "Adjust, and score", lambda: estimate_k_curves(analysis.change(adjust=True))
    yield "Match, and score", lambda: estimate_k_curves(analysis.change(match=last_feature))
    yield "Predict a file, with reasons", lambda: analysis.predict_file(csv_bytes, reasons=True)


def time_with_timeout(function, timeout_seconds):
    """Return the formatted seconds of `function()`.

    After `timeout_seconds`, cancel it as the Cancel button does. The reported time then includes
    the cancellation latency.
    """
    cancellation_token = CancellationToken()
    start_time = perf_counter()
    timer = Timer(timeout_seconds, cancellation_token.cancel)
    timer.start()
    try:
        with cancellation_token.activate():
            function()
    except CancelledError:
        return f"over {perf_counter() - start_time:.0f}"
    finally:
        timer.cancel()
    return format_seconds(perf_counter() - start_time)


def benchmark_shape(shape, row_count, timeout_seconds):
    result_cache.clear()
    steps = generate_steps(make_csv(shape, row_count))
    return {label: time_with_timeout(function, timeout_seconds) for label, function in steps}


def main():
    options = build_shape_parser(__doc__).parse_args()
    for shape in ("narrow", "classes"):  # Warm-up: import the modules and load the kernels.
        benchmark_shape(shape, row_count=500, timeout_seconds=60)
    for row_count in options.rows:
        columns = {
            shape: benchmark_shape(shape, row_count, options.timeout_seconds)
            for shape in options.shapes
        }
        print_table(f"{row_count:,} rows", columns)


if __name__ == "__main__":
    main()
