"""Measure the latency of the CLI and of the dashboard in Chromium, for every table shape."""

import subprocess
import tempfile
from pathlib import Path
from time import perf_counter

from playwright.sync_api import TimeoutError as PlaywrightTimeoutError
from playwright.sync_api import sync_playwright

from tests.benchmarks.shapes import build_shape_parser, make_csv
from tests.benchmarks.timing import format_seconds, print_table
from tests.browser.driver import (
    LAUNCH_COMMAND,
    ROOT,
    DashboardDriver,
    launch_chromium,
    run_dashboard,
)

# The text that each page shows when its result is ready.
READY_TEXT_BY_PAGE = {
    "Tune": "Baseline",
    "Evaluate": "has never seen",
    "Predict": "The predicted",
    "Export": "Download the project",
}


def benchmark_commands(csv_path, timeout_seconds):
    """Yield each command's label and duration, including process start-up.

    Stop at the first timeout, because later commands need the project that the first one saves.
    """
    project_path = csv_path.with_suffix(".knnlab")
    single_p_sweep = ["sweep", csv_path, "--p", "2", "--scaling", "z-score"]
    transform_flags = ["--target=y", "--where=x0<1", "--add=z=x0*x1", "--adjust"]
    arguments_by_label = {
        "`knn-lab sweep`": ["sweep", csv_path, "--target", "y", "--save", project_path],
        "`knn-lab sweep --like`, one p": [*single_p_sweep, "--like", project_path],
        "`knn-lab sweep --where --add --adjust`, one p": [*single_p_sweep, *transform_flags],
        "`knn-lab predict`": ["predict", project_path, csv_path],
        "`knn-lab predict --reasons`": ["predict", project_path, csv_path, "--reasons"],
    }
    for label, arguments in arguments_by_label.items():
        start_time = perf_counter()
        try:
            subprocess.run(
                [*LAUNCH_COMMAND, *arguments],
                cwd=ROOT,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=timeout_seconds,
                check=True,
            )
        except subprocess.TimeoutExpired:
            yield label, f"over {timeout_seconds:.0f}"
            return
        yield label, format_seconds(perf_counter() - start_time)


def benchmark_pages(browser, csv_path, timeout_seconds):
    """Yield each step's label and duration. A step starts when the previous result is visible."""
    with run_dashboard() as server, browser.new_context() as context:
        driver = DashboardDriver(context, server.url + "/tune")
        driver.assert_text_visible("Baseline")
        driver.open_page("Data")
        page = driver.page
        file_input = page.locator("input[type=file]")

        def time_action(action, expected_text):
            start_time = perf_counter()
            action()
            try:
                page.get_by_text(expected_text).first.wait_for(timeout=timeout_seconds * 1000)
            except PlaywrightTimeoutError:
                return f"over {timeout_seconds:.0f}"
            return format_seconds(perf_counter() - start_time)

        def time_upload(path, expected_text):
            return time_action(lambda: file_input.set_input_files(path), expected_text)

        def click_undo_and_redo():
            page.get_by_role("button", name="Undo").first.click()
            page.get_by_role("button", name="Redo").first.click()

        yield "Upload", time_upload(csv_path, f"{csv_path.name} has")
        yield (
            "Deselect a column",
            time_action(driver.find_column_checkbox("x1").click, "your choice"),
        )
        yield "Undo, until Redo", time_action(click_undo_and_redo, "your choice")
        yield "Reload", time_action(page.reload, f"{csv_path.name} has")
        # The second file is the first one without its last row.
        second_path = csv_path.with_name("second.csv")
        second_path.write_bytes(csv_path.read_bytes().rstrip().rpartition(b"\n")[0])
        yield "Upload a second file", time_upload(second_path, "were kept for this file")
        for title, ready_text in READY_TEXT_BY_PAGE.items():
            yield title, time_action(driver.find_page_link(title).click, ready_text)
        yield "Export, with the report", time_action(lambda: None, "Download the report")


def main():
    options = build_shape_parser(__doc__).parse_args()
    # The steps use the columns x0 and x1, which "flights" does not have.
    shapes = [shape for shape in options.shapes if shape != "flights"]
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as directory:
        browser = launch_chromium(playwright)
        csv_path = Path(directory) / "table.csv"
        for row_count in options.rows:
            columns = {}
            for shape in shapes:
                csv_path.write_bytes(make_csv(shape, row_count))
                columns[shape] = dict(benchmark_pages(browser, csv_path, options.timeout_seconds))
                columns[shape] |= benchmark_commands(csv_path, options.timeout_seconds)
            print_table(f"{row_count:,} rows", columns)


if __name__ == "__main__":
    main()
