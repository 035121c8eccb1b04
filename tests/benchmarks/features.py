"""Measure the seconds from enabling an option to its exact score, in Python, the CLI and Chromium.

The CLI times include start-up and reading the file. The browser times exclude the driver's idle
waits.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from playwright.sync_api import sync_playwright

from knn_core import Analysis
from knn_core.estimators.warm_up import compile_kernels
from tests.benchmarks.shapes import make_orders
from tests.benchmarks.timing import format_seconds, measure_seconds, print_table
from tests.browser.driver import (
    IDLE_SECONDS,
    LAUNCH_COMMAND,
    ROOT,
    DashboardDriver,
    launch_chromium,
    run_dashboard,
)

SINGLE_CONFIG_FLAGS = ["--k=5", "--p=2", "--weights=uniform", "--scaling=z-score"]
FIRST_FILE_LABEL = "First file"
SECOND_FILE_LABEL = "Transfer the recipe to a second file"
REASONS_LABEL = "Predict the second file, with reasons"


class Case(NamedTuple):
    """One option, as each of the three interfaces enables it."""

    parameters: dict[str, Any]
    cli_flags: list[str]
    browser_action: Callable[[DashboardDriver], None]


def filter_rows(driver):
    driver.click_text("Filter and add")
    driver.select_option("Rows whose", "x0")
    driver.select_option("Test", "is under")
    driver.enter_text("Value", "1")
    driver.click_button("Keep these")


def add_column(driver):
    driver.click_text("Filter and add")
    driver.enter_text("Name", "z")
    driver.enter_text("Formula", "x0 * x1")
    driver.click_text("Add")


def enable_adjustment(driver):
    driver.open_page("Tune")
    driver.run_in_more_menu(driver.click_text, "Adjust for differences")


def select_match_column(driver, column):
    driver.open_page("Tune")
    driver.run_in_more_menu(driver.select_option, "Must match", column, "stMultiSelect")


CASES = {
    "Same period": Case(
        {"forward": False},
        ["--shuffle"],
        lambda driver: driver.click_text("No: rows from the same period"),
    ),
    "30 days ahead": Case(
        {"horizon": 30}, ["--horizon=30"], lambda driver: driver.enter_text("Days ahead", "30")
    ),
    "Known customers": Case(
        {"known_subjects": True},
        ["--known-subjects"],
        lambda driver: driver.click_text("I predict for customers I already know"),
    ),
    "Filter": Case({"where": "x0 < 1"}, ["--where=x0<1"], filter_rows),
    "Add a column": Case({"add": {"z": "x0 * x1"}}, ["--add=z=x0*x1"], add_column),
    "Adjust": Case({"adjust": True}, ["--adjust"], enable_adjustment),
    "Match the shop": Case(
        {"match": "shop"}, ["--match=shop"], partial(select_match_column, column="shop")
    ),
    "Match the day, which is always new": Case(
        {"match": "day"}, ["--match=day"], partial(select_match_column, column="day")
    ),
}


def time_call(function):
    """Call `function` once, and return the formatted seconds."""
    seconds, _ = measure_seconds(function, max_runs=1)
    return format_seconds(seconds)


def benchmark_python(first_path, second_path):
    yield FIRST_FILE_LABEL, time_call(lambda: Analysis(first_path, target="y").score())
    analysis = Analysis(first_path, target="y")
    analysis.score()  # Each option is enabled on an analysis that already has its score.
    for label, case in CASES.items():
        yield label, time_call(lambda case=case: analysis.change(**case.parameters).score())
    yield SECOND_FILE_LABEL, time_call(lambda: analysis.on(second_path).score())
    yield REASONS_LABEL, time_call(lambda: analysis.predict_file(second_path, reasons=True))


def time_command(*arguments):
    command = [*LAUNCH_COMMAND, *arguments]
    return time_call(partial(subprocess.run, command, cwd=ROOT, capture_output=True, check=True))


def benchmark_cli(first_path, second_path):
    project_path = first_path.with_suffix(".knnlab")
    time_sweep = partial(time_command, "sweep", *SINGLE_CONFIG_FLAGS)
    yield FIRST_FILE_LABEL, time_sweep(first_path, "--target=y", "--save", project_path)
    for label, case in CASES.items():
        yield label, time_sweep(first_path, "--target=y", *case.cli_flags)
    yield SECOND_FILE_LABEL, time_sweep(second_path, "--like", project_path)
    yield REASONS_LABEL, time_command("predict", project_path, second_path, "--reasons")


class TimingDriver(DashboardDriver):
    """A driver that measures actions, excluding the fixed delay of each `wait_until_idle`."""

    idle_seconds = 0.0

    def wait_until_idle(self):
        super().wait_until_idle()
        self.idle_seconds += IDLE_SECONDS

    def time_actions(self, *actions):
        self.idle_seconds = 0.0
        start_time = perf_counter()
        for action in actions:
            action()
        return format_seconds(perf_counter() - start_time - self.idle_seconds)

    def time_until_scored(self, action):
        """Measure from `action(self)` on the Data page until Tune shows the exact score."""
        self.open_page("Data")
        return self.time_actions(
            partial(action, self),
            partial(self.open_page, "Tune"),
            partial(self.assert_text_visible, "Cross-validated"),
        )


def benchmark_browser(browser, first_path, second_path):
    with run_dashboard() as server, browser.new_context() as context:
        driver = TimingDriver(context, server.url + "/tune")
        driver.assert_text_visible("Cross-validated")
        yield FIRST_FILE_LABEL, driver.time_until_scored(lambda _: driver.upload_file(first_path))
        for label, case in CASES.items():
            yield label, driver.time_until_scored(case.browser_action)
            driver.click_button("Undo")
        yield SECOND_FILE_LABEL, driver.time_until_scored(lambda _: driver.upload_file(second_path))
        driver.open_page("Predict")
        driver.click_text("Predict a file")
        duration = driver.time_actions(
            partial(driver.upload_file, first_path),
            partial(driver.click_text, "Reasons"),
            partial(driver.download_file, "Download as CSV"),
        )
        yield REASONS_LABEL, duration


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[3_000, 300_000])
    compile_kernels()
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as directory:
        browser = launch_chromium(playwright)
        paths = [Path(directory, "1.csv"), Path(directory, "2.csv")]
        for row_count in parser.parse_args().rows:
            for seed, path in enumerate(paths, start=row_count):
                frame = make_orders(row_count, np.random.default_rng(seed))
                frame.to_csv(path, index=False, float_format="%.4f")
            columns = {
                "Python": dict(benchmark_python(*paths)),
                "Command line": dict(benchmark_cli(*paths)),
                "Browser": dict(benchmark_browser(browser, *paths)),
            }
            print_table(f"{row_count:,} rows", columns)


if __name__ == "__main__":
    main()
