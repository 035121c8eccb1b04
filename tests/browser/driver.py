"""Start a dashboard server on the loopback interface, and operate its widgets by label."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

ROOT = Path(__file__).parents[2]
LAUNCH_COMMAND = (sys.executable, "-m", "knn_core.cli")
TIMEOUT_MS = int(os.environ.get("KNN_LAB_TIMEOUT_SECONDS", "60")) * 1000
SHUTDOWN_TIMEOUT_SECONDS = 20
# The page counts as idle after this time without any activity.
IDLE_SECONDS = 0.35
expect.set_options(timeout=TIMEOUT_MS)


@contextmanager
def run_dashboard(
    *arguments, command=LAUNCH_COMMAND, cwd=ROOT, port_flags=("--no-browser", "--port"), port=0
):
    """Start a server and yield its `Popen`, with the additional attributes `url` and `port`.

    `port=0` selects a free port. On exit, stop the server and assert that it logged no traceback.
    """
    with socket.socket() as probe_socket:
        probe_socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe_socket.bind(("127.0.0.1", port))
        port = probe_socket.getsockname()[1]
    with tempfile.TemporaryFile("w+") as log_file:
        argv = [*command, *map(str, arguments), *port_flags, str(port)]
        process = subprocess.Popen(argv, cwd=cwd, stdout=log_file, stderr=log_file)
        process.url = f"http://127.0.0.1:{port}"
        process.port = port
        try:
            while process.poll() is None and not _is_listening(port):
                time.sleep(0.02)
            yield process
        finally:
            process.send_signal(signal.SIGTERM if os.name == "nt" else signal.SIGINT)
            try:
                process.wait(SHUTDOWN_TIMEOUT_SECONDS)
            finally:
                process.kill()
                log_file.seek(0)
                output = log_file.read()
                if "Traceback" in output or process.returncode != 0:
                    print(output)
    assert "Traceback" not in output


def _is_listening(port):
    with socket.socket() as probe_socket:
        return probe_socket.connect_ex(("127.0.0.1", port)) == 0


class DashboardDriver:
    """A page object for one browser tab. Its actions wait for the rerun that they trigger."""

    def __init__(self, context, url):
        self.page = context.new_page()
        self.page.set_default_timeout(TIMEOUT_MS)
        self.request_urls = []
        self.page.on("request", lambda request: self.request_urls.append(request.url))
        self.page.goto(url)
        self.page.locator(".st-key-corner").wait_for()
        self.wait_until_idle()

    def wait_until_idle(self):
        """Wait until nothing has run for `IDLE_SECONDS`, and assert that no exception is shown."""
        self.page.wait_for_function(
            """idleSeconds => {
                const app = document.querySelector('[data-testid=stApp]');
                const isBusy = app?.dataset.testScriptState !== 'notRunning'
                    || document.querySelector('[data-stale=true], [data-testid=stSkeleton]')
                    || document.querySelector('[data-testid=stExpanderIconSpinner]')
                    || document.querySelector('.charts[aria-busy=true]');
                if (isBusy || !window.idleSince) window.idleSince = performance.now();
                const isIdle = performance.now() - window.idleSince > idleSeconds * 1000;
                if (isIdle) window.idleSince = 0;
                return isIdle;
            }""",
            arg=IDLE_SECONDS,
            polling=20,
        )
        expect(self.page.get_by_test_id("stException")).to_have_count(0, timeout=100)

    def find_page_link(self, title):
        return self.page.get_by_test_id("stTopNavLink").filter(has_text=title).last

    def open_page(self, title):
        self.find_page_link(title).click()
        self.wait_until_idle()

    def find_widget(self, test_id, label):
        label_locator = self.page.get_by_test_id("stWidgetLabel").get_by_text(label, exact=True)
        return self.page.get_by_test_id(test_id).filter(has=label_locator)

    def upload_file(self, path):
        """Upload `path`, and wait until the page has replaced the file input with an empty one."""
        file_input = self.page.locator("input[type=file]")
        previous_element = file_input.element_handle()
        file_input.set_input_files(path)
        self.page.wait_for_function("element => !element.isConnected", arg=previous_element)
        self.wait_until_idle()

    def select_option(self, label, option, test_id="stSelectbox"):
        self.find_option(label, option, test_id, name=option, exact=True).click()
        if test_id == "stMultiSelect":
            self.page.keyboard.press("Escape")
        self.wait_until_idle()

    def find_option(self, label, search_text, test_id="stSelectbox", **role_filters):
        """Type `search_text` into a select box, and return the first option for `role_filters`."""
        search_input = self.find_widget(test_id, label).locator("input")
        search_input.click()
        # Retry, because opening the dropdown can scroll the page, which closes the dropdown.
        for _ in range(3):
            search_input.fill(search_text)
            self.page.wait_for_timeout(200)
            if search_input.get_attribute("aria-expanded") == "true":
                break
        return self.page.get_by_role("option", **role_filters).first

    def find_column_checkbox(self, column_name):
        """Return the checkbox of `column_name` in the column table of the Data page."""
        search_input = self.page.get_by_label("Find a column")
        if search_input.is_visible():
            search_input.fill(column_name)
        return self.page.locator(".columns").get_by_label(column_name, exact=True)

    def select_features(self, column_names):
        select_all_checkbox = self.page.get_by_label("Use all of these columns")
        select_all_checkbox.check()
        select_all_checkbox.uncheck()
        for column_name in column_names:
            self.find_column_checkbox(column_name).check()
        self.wait_until_idle()

    def enter_text(self, label, text):
        text_input = self.page.get_by_label(label, exact=True)
        text_input.fill(text)
        text_input.press("Enter")
        self.wait_until_idle()

    def step_slider(self, label, step_count):
        """Move a slider with the arrow keys. A negative `step_count` moves it to the left."""
        slider = self.page.get_by_role("slider", name=label)
        for _ in range(abs(step_count)):
            slider.press("ArrowRight" if step_count > 0 else "ArrowLeft")
        self.page.wait_for_timeout(250)  # Sliders debounce key presses.
        self.wait_until_idle()

    def click_text(self, text, exact=True):
        self.page.get_by_text(text, exact=exact).locator("visible=true").first.click()
        self.wait_until_idle()

    def click_button(self, label):
        self.page.get_by_role("button", name=label).locator("visible=true").first.click()
        self.wait_until_idle()

    def get_summary_text(self):
        return self.page.locator("h5:visible").inner_text()

    def download_file(self, label):
        """Click the download button `label`, and return the file's bytes."""
        with self.page.expect_download() as download_info:
            self.page.get_by_text(label, exact=True).click()
        return Path(download_info.value.path()).read_bytes()

    def get_metric_text(self, label_prefix):
        metrics = self.page.locator("[data-testid=stMetric], .charts .scores > div")
        matching_metrics = metrics.filter(has_text=re.compile(f"^{label_prefix}"))
        return matching_metrics.locator("[data-testid=stMetricValue], output").first.inner_text()

    def run_in_more_menu(self, action, *args):
        """Open the More popover, call `action(*args)`, and close the popover."""
        self.click_button("More")
        action(*args)
        self.page.locator("h5").first.dispatch_event("click")
        self.page.keyboard.press("Escape")
        self.wait_until_idle()

    def start_slider_drag(self, label):
        """Press the mouse button on a slider's thumb. Return a function that drags it to an index.

        The caller ends the drag with `page.mouse.up()`.
        """
        slider = self.page.get_by_role("slider", name=label)
        bounds = slider.bounding_box()
        max_index = int(slider.get_attribute("max"))
        thumb_width = slider.evaluate(
            "() => 1.1 * parseFloat(getComputedStyle(document.documentElement).fontSize)"
        )

        def drag_to_index(index):
            x = bounds["x"] + thumb_width / 2 + (bounds["width"] - thumb_width) * index / max_index
            self.page.mouse.move(x, bounds["y"] + bounds["height"] / 2)

        drag_to_index(int(slider.input_value()))
        self.page.mouse.down()
        return drag_to_index

    def hover_surface(self, x, y):
        """Hover over the decision surface at `x` and `y` in [0, 1]. Return the pixel position."""
        bounds = self.page.locator(".surface canvas").bounding_box()
        pixel_x = bounds["x"] + x * bounds["width"]
        pixel_y = bounds["y"] + (1 - y) * bounds["height"]
        self.page.mouse.move(pixel_x, pixel_y)
        # The query point is stored only after the pointer has stopped moving.
        self.page.wait_for_timeout(500)
        self.wait_until_idle()
        return pixel_x, pixel_y

    def get_page_text(self):
        return self.page.get_by_test_id("stMain").inner_text()

    def assert_text_visible(self, text):
        expect(self.page.get_by_test_id("stMain")).to_contain_text(text, use_inner_text=True)

    def run_sweep(self):
        self.open_page("Sweep")
        self.click_text("Run sweep")
        self.assert_text_visible("Best of")
        self.wait_until_idle()

    def click_heatmap_cell(self, panel_index, cell_index, trace_index=-1):
        """Click point `cell_index` of scatter trace `trace_index` in subplot `panel_index`."""
        panel = self.page.locator(".subplot").nth(panel_index)
        trace = panel.locator(".trace.scatter").nth(trace_index)
        bounds = trace.locator(".point").nth(cell_index).bounding_box()
        self.page.mouse.move(bounds["x"] + bounds["width"] / 2, bounds["y"] + bounds["height"] / 2)
        self.page.wait_for_timeout(150)
        self.page.mouse.down()
        self.page.mouse.up()
        self.wait_until_idle()


def launch_chromium(playwright):
    """Launch the Chromium or Chrome on `PATH`. Return None if neither is installed."""
    for executable_name in ("chromium", "chromium-browser", "google-chrome"):
        if executable_path := shutil.which(executable_name):
            return playwright.chromium.launch(executable_path=executable_path)
    return None
