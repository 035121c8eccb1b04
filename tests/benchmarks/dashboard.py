"""Measure the dashboard in Chromium. Its start-up is compared with a minimal Streamlit app."""

import argparse
import re
import signal
import sys
import tempfile
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
from playwright.sync_api import sync_playwright

from tests.benchmarks.shapes import make_csv
from tests.browser.driver import DashboardDriver, launch_chromium, run_dashboard

MINIMAL_APP_SOURCE = 'import streamlit as st\nst.markdown("##### Hello")'
# Moves a slider on every animation frame for 2 seconds, and returns the canvas draws per second.
FRAME_RATE_SCRIPT = """async slider => {
    const context = document.querySelector('.surface canvas').getContext('2d');
    const drawImage = context.drawImage;
    let drawCount = 0, index = 0;
    context.drawImage = (...args) => { drawCount += 1; drawImage.apply(context, args); };
    for (const startTime = performance.now(); performance.now() - startTime < 2000; ) {
        slider.value = index++ % Math.min(100, Number(slider.max) + 1);
        slider.dispatchEvent(new Event('input'));
        await new Promise(requestAnimationFrame);
    }
    delete context.drawImage;
    return drawCount / 2;
}"""


def run_minimal_app(directory):
    script_path = directory / "minimal_app.py"
    script_path.write_text(MINIMAL_APP_SOURCE)
    command = [sys.executable, "-m", "streamlit", "run", script_path]
    return run_dashboard(command=command, port_flags=["--server.headless=true", "--server.port"])


def benchmark_first_page(browser, directory):
    """Measure the time from process start until the page's heading is visible."""

    def time_startup(server_context):
        page = browser.new_context().new_page()
        start_time = perf_counter()
        with server_context as server:
            page.goto(server.url)
            page.locator("h5").wait_for()
            return perf_counter() - start_time

    timings = [
        (time_startup(run_dashboard()), time_startup(run_minimal_app(directory))) for _ in range(3)
    ]
    seconds, minimal_app_seconds = np.median(timings, axis=0)
    yield f"First page: {seconds:.2f} s, {seconds / minimal_app_seconds:.2f}x a minimal app"


def measure_frame_rate(driver, slider_label):
    return driver.page.get_by_role("slider", name=slider_label).evaluate(FRAME_RATE_SCRIPT)


def benchmark_sliders(browser, directory):
    csv_path = directory / "table.csv"
    for row_count in (1_000, 50_000):
        csv_path.write_bytes(make_csv("narrow", row_count))
        with run_dashboard(csv_path) as server, browser.new_context() as context:
            driver = DashboardDriver(context, server.url + "/tune")
            for has_query_point in (False, True):
                label = f"Frames per second at {row_count:,} rows"
                if has_query_point:
                    driver.hover_surface(0.5, 0.5)
                    label += ", with a query point's neighbours"
                k_frame_rate = measure_frame_rate(driver, "Neighbours (k)")
                p_frame_rate = measure_frame_rate(driver, "Distance power (p)")
                yield f"{label}: k {k_frame_rate:.0f}, p {p_frame_rate:.0f}"


def benchmark_heatmap(browser, directory):
    """Click Run sweep as soon as it is visible, and measure until every cell has a score."""
    csv_path = directory / "table.csv"
    for row_count in (4_000, 400_000, 1_000_000):
        csv_path.write_bytes(make_csv("mixed", row_count))
        with run_dashboard() as server, browser.new_context() as context:
            driver = DashboardDriver(context, server.url + "/tune")
            driver.open_page("Data")
            driver.upload_file(csv_path)
            page = driver.page
            driver.find_page_link("Sweep").click()
            page.get_by_text("Run sweep").first.click()
            start_time = perf_counter()
            page.wait_for_function("document.querySelectorAll('.hm image').length == 4")
            line = f"The heatmap at {row_count:,} rows: {perf_counter() - start_time:.2f} s"
            if row_count < 1_000_000:
                page.get_by_text("Best of 480").wait_for(timeout=1_000_000)
                line += f", exact after {perf_counter() - start_time:.1f} s"
            yield line


def benchmark_million_rows(browser, directory):
    csv_path = directory / "million.csv"
    csv_path.write_bytes(make_csv("narrow", 1_000_000))
    with run_dashboard() as server:
        driver = DashboardDriver(browser.new_context(), server.url)
        page = driver.page

        def run_until_visible(action, expected_text):
            action()
            page.get_by_text(expected_text).first.wait_for(timeout=600_000)

        def time_step(label, action, expected_text):
            start_time = perf_counter()
            run_until_visible(action, expected_text)
            return f"A million rows, {label}: {perf_counter() - start_time:.1f} s"

        upload_csv = partial(page.locator("input[type=file]").set_input_files, csv_path)
        open_data_page = driver.find_page_link("Data").click
        open_tune_page = driver.find_page_link("Tune").click
        open_sweep_page = driver.find_page_link("Sweep").click
        start_sweep = page.get_by_text("Run sweep").first.click

        yield time_step("upload to Data", upload_csv, "million.csv has")
        yield time_step("Tune's first score", open_tune_page, "Baseline")
        yield time_step("Sweep's time estimate", open_sweep_page, "in about")
        yield page.get_by_text("in about").inner_text()
        run_until_visible(start_sweep, re.compile("Sweeping: [1-9]"))
        yield time_step("Cancel", page.get_by_text("Cancel").first.click, "Cancelled")
        run_until_visible(start_sweep, "Sweeping")
        yield time_step("opening Data during the sweep", open_data_page, "million.csv has")
        run_until_visible(open_sweep_page, "An estimate from")
        run_until_visible(page.get_by_text("Auto-tune", exact=True).first.click, "Sweeping")
        start_time = perf_counter()
        server.send_signal(signal.SIGINT)
        server.wait()
        yield f"Ctrl-C during Auto-tune: {perf_counter() - start_time:.1f} s"


def benchmark_memory(browser, directory):
    """Upload about 4,000 rows and sweep, 50 times. Sample the server's RSS every 10 iterations."""
    csv_path = directory / "iteration.csv"
    rss_megabytes = []
    with run_dashboard() as server:
        driver = DashboardDriver(browser.new_context(), server.url)
        for iteration in range(1, 51):
            csv_path.write_bytes(make_csv("narrow", 4_000 + iteration))
            driver.open_page("Data")
            driver.upload_file(csv_path)
            driver.run_sweep()
            if iteration % 10 == 0:
                process_status = Path(f"/proc/{server.pid}/status").read_text()
                rss_megabytes.append(int(re.search(r"VmRSS:\s*(\d+)", process_status)[1]) // 1000)
    yield f"MB after 10, 20, 30, 40 and 50 iterations: {rss_megabytes}"


# Keyed by command-line name. Each function yields its output lines.
BENCHMARKS = {
    "first_page": benchmark_first_page,
    "slider": benchmark_sliders,
    "heatmap": benchmark_heatmap,
    "million": benchmark_million_rows,
    "memory": benchmark_memory,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(BENCHMARKS), metavar="|".join(BENCHMARKS))
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as directory:
        for name in parser.parse_args().names:
            browser = launch_chromium(playwright)
            for line in BENCHMARKS[name](browser, Path(directory)):
                print(line, flush=True)
            browser.close()


if __name__ == "__main__":
    main()
