"""Record the README's animation: `python -m tests.browser.demo`."""

import io
import os

from PIL import Image
from playwright.sync_api import sync_playwright

from tests.browser.driver import ROOT, DashboardDriver, launch_chromium, run_dashboard

# The slider's label, the indices to drag it to, and the duration of each frame in milliseconds.
SLIDER_DRAGS = (
    ("Neighbours (k)", [3, 1, 0, 0, 2, 6, 11, 19, 29, 44, 64, 84, 99, 74, 54, 39], 170),
    ("Distance power (p)", [1, 0, 0, 1, 2, 3, 5, 7], 300),
)


def run_demo_steps(driver):
    """Operate the dashboard. At each frame to capture, yield its duration in milliseconds."""
    driver.hover_surface(0.42, 0.5)
    yield 900
    for label, indices, duration_ms in SLIDER_DRAGS:
        drag_to_index = driver.start_slider_drag(label)
        for index in indices:
            drag_to_index(index)
            driver.page.wait_for_timeout(400)
            yield duration_ms
        driver.page.mouse.up()
        driver.wait_until_idle()
        yield 500
    driver.click_button("Find the best setting")
    yield 900
    driver.click_text("Run sweep")
    driver.assert_text_visible("Best of")
    driver.wait_until_idle()
    yield 3000


def main():
    os.environ["KNN_LAB_AUTOSAVE"] = "no"
    frames = []
    durations_ms = []
    with sync_playwright() as playwright, run_dashboard() as server:
        context = launch_chromium(playwright).new_context(viewport={"width": 1200, "height": 720})
        driver = DashboardDriver(context, server.url + "/tune?sample=moons")
        for duration_ms in run_demo_steps(driver):
            screenshot = Image.open(io.BytesIO(driver.page.screenshot())).convert("RGB")
            frames.append(screenshot.resize((960, 576)).quantize(128, Image.Quantize.FASTOCTREE))
            durations_ms.append(duration_ms)
    output_path = ROOT / "docs" / "demo.gif"
    frames[0].save(output_path, append_images=frames[1:], duration=durations_ms, loop=0)


if __name__ == "__main__":
    main()
