"""Compare the test error and CPU time of Auto-tune with default CatBoost, on the same rows.

The error is the RMSE or the misclassification rate, averaged over several splits. CatBoost gets the
same features, and uses its built-in handling of missing values and categories.
"""

import argparse
from time import process_time

import numpy as np
from catboost import CatBoostClassifier, CatBoostRegressor
from joblib import Memory

from knn_core import Analysis
from tests.benchmarks.tables import (
    EXCLUDED_COLUMNS,
    HOLDOUT_DATASETS,
    load_development_tables,
    load_r_datasets,
)


def fit_predict_catboost(X_train, y_train, X_test, is_classification):
    """Return the predictions for `X_test`, and the CPU seconds of fitting and predicting."""
    estimator_class = CatBoostClassifier if is_classification else CatBoostRegressor
    categorical_columns = X_train.select_dtypes(exclude="number").columns.tolist()
    start_time = process_time()
    model = estimator_class(
        verbose=False, allow_writing_files=False, cat_features=categorical_columns
    )
    model.fit(X_train, y_train)
    return model.predict(X_test).ravel(), process_time() - start_time


def prepare_catboost_data(analysis, row_indices):
    """Return X and y, with dates as day numbers and missing categories as empty strings."""
    X, y = analysis.experiment.data(analysis.setting.features, row_indices)
    for column in X.select_dtypes("datetime"):
        dates = X.pop(column).dt
        X[f"{column} weekday"] = dates.day_of_week
        X[f"{column} day"] = dates.day_of_year
    for column in X.select_dtypes(exclude="number"):
        X[column] = X[column].astype(object).fillna("").astype(object)
    return X, y


def evaluate_catboost(analysis, fit_predict):
    """Return the test error and the CPU seconds."""
    X_test, y_true = prepare_catboost_data(analysis, analysis.test_rows)
    X_train, y_train = prepare_catboost_data(analysis, analysis.train_rows)
    y_pred, seconds = fit_predict(X_train, y_train, X_test, bool(analysis.classes))
    if analysis.classes:
        return (y_pred != y_true).mean(), seconds
    return ((y_pred - y_true) ** 2).mean() ** 0.5, seconds


def evaluate_auto_tune(analysis):
    """Return the test error and the CPU seconds."""
    start_time = process_time()
    score = analysis.auto_tune().evaluator.compute_test_score()
    error = 1 - score if analysis.classes else score
    return error, process_time() - start_time


def create_analysis(table, target, seed):
    excluded_columns = EXCLUDED_COLUMNS & set(table.schema)
    analysis = Analysis(table, target=target, seed=seed, forward=False, leave_out=excluded_columns)
    return analysis.change(metric="accuracy" if analysis.classes else "rmse")


def format_error(error):
    return f"{error:,.0f}" if error > 1000 else f"{error:.3g}"


def print_comparison(tables, split_count, fit_predict):
    print("| Table | Rows | Auto-tune | CatBoost | Error ratio | Time ratio |\n" + "|---" * 6 + "|")
    ratios = []
    for name, table, target in tables:
        results = []
        for seed in range(1, split_count + 1):
            analysis = create_analysis(table, target, seed)
            results.append(evaluate_auto_tune(analysis) + evaluate_catboost(analysis, fit_predict))
        knn_error, knn_seconds, catboost_error, catboost_seconds = np.mean(results, axis=0)
        error_ratio = knn_error / catboost_error
        time_ratio = knn_seconds / catboost_seconds
        ratios.append([error_ratio, time_ratio])
        print(
            f"| {name} | {len(table.frame):,} | {format_error(knn_error)} | "
            f"{format_error(catboost_error)} | {error_ratio:.2f} | {time_ratio:.2f} |",
            flush=True,
        )
    geometric_means = np.exp(np.log(ratios).mean(axis=0))
    print("| **Geometric mean** | | | | **{:.3f}** | **{:.2f}** |\n".format(*geometric_means))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sets", nargs="*", default=["development", "holdout"], metavar="development|holdout"
    )
    parser.add_argument("--splits", type=int, default=2)
    parser.add_argument(
        "--cache", metavar="DIRECTORY", help="cache CatBoost's results between runs"
    )
    options = parser.parse_args()
    fit_predict = Memory(options.cache, verbose=0).cache(fit_predict_catboost)
    for set_name in options.sets:
        if set_name == "development":
            tables = load_development_tables()
        else:
            tables = load_r_datasets(HOLDOUT_DATASETS)
        print_comparison(tables, options.splits, fit_predict)


if __name__ == "__main__":
    # joblib's cache key includes the function's module name, which must not be `__main__`.
    from tests.benchmarks import accuracy

    accuracy.main()
