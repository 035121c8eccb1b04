"""Several users and tabs on one server, presentation mode, and server shutdown."""

import re
import signal

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from knn_core import Analysis
from knn_core.render.messages.summaries import summarize_sweep
from knn_core.samples import get_sample_path
from tests.browser.driver import SHUTDOWN_TIMEOUT_SECONDS, run_dashboard


def write_random_csv(path, seed, row_count=4000, feature_count=6):
    """Write a regression table whose features and target function depend on `seed`."""
    values = np.random.default_rng(seed).normal(size=(row_count, feature_count)).round(3)
    frame = pd.DataFrame(values).add_prefix("x")
    frame["y"] = (frame["x0"] * frame["x1"] + seed * frame["x2"]).round(3)
    frame.to_csv(path, index=False)
    return path


def test_workspace_persists_on_reload_and_is_isolated_by_tab_and_user(
    server, driver, create_driver
):
    driver.upload_file(get_sample_path("wine"))
    driver.open_page("Tune")
    driver.step_slider("Neighbours (k)", 4)
    score = driver.get_metric_text("Cross-validated")
    driver.page.reload()
    assert driver.get_metric_text("Cross-validated") == score
    cookies = driver.page.context.cookies()
    assert [cookie["httpOnly"] for cookie in cookies if "knn" in cookie["name"]] == [True]

    other_user = create_driver(driver.page.url)
    other_user.assert_text_visible("titanic.csv")
    assert "wine" not in other_user.get_page_text()

    second_tab = create_driver(driver.page.url, context=driver.page.context)
    assert second_tab.get_metric_text("Cross-validated") == score
    second_tab.click_text("Standardize")
    assert second_tab.get_metric_text("Cross-validated") != score
    driver.open_page("Data")
    driver.open_page("Tune")
    assert driver.get_metric_text("Cross-validated") == score


def test_column_table_contains_no_data_of_another_user(server, create_driver, tmp_path):
    houses = pd.read_csv(get_sample_path("sacramento")).drop_duplicates()
    html_by_user = {}
    for user in ("alpha", "omega"):
        path = tmp_path / f"{len(html_by_user)}.csv"
        identifiers = [f"{user}-{index:04}" for index in range(len(houses))]
        houses.assign(**{"id": identifiers, f"{user} office": user}).to_csv(path, index=False)
        driver = create_driver(server.url)
        driver.upload_file(path)
        driver.find_column_checkbox(f"{user} office").wait_for()
        html_by_user[user] = driver.page.locator(".columns").inner_html()
    assert "alpha-0" in html_by_user["alpha"] and "omega-0" in html_by_user["omega"]
    assert "omega" not in html_by_user["alpha"] and "alpha" not in html_by_user["omega"]


def test_lesson_can_be_linked_and_fits_viewport_in_presentation_mode(driver, create_driver):
    driver.select_option("Or try a sample", "Wine")
    driver.click_text("Lesson: Standardizing rescues wine")
    assert float(driver.get_metric_text("Cross-validated")) > 0.93
    assert float(driver.get_metric_text("Pinned")) < 0.8
    driver.step_slider("Distance power (p)", 5)
    driver.click_text("Link")
    linked_driver = create_driver(driver.page.locator("code").inner_text())
    linked_score = linked_driver.get_metric_text("Cross-validated")
    assert linked_score == driver.get_metric_text("Cross-validated")
    driver.page.keyboard.press("Escape")
    driver.click_text("Present")
    assert "Neighbours (k)" in driver.get_page_text()
    assert "More" not in driver.get_page_text()
    slider = driver.page.get_by_role("slider", name="Distance power (p)")
    surface_plot = driver.page.locator(".surface .plot")
    for element in (slider, surface_plot):
        bounds = element.bounding_box()
        assert bounds["y"] + bounds["height"] <= driver.page.viewport_size["height"]


def test_concurrent_sweeps_return_correct_result_to_each_user(server, create_driver, tmp_path):
    paths = [write_random_csv(tmp_path / f"table{seed}.csv", seed) for seed in range(8)]
    drivers = [create_driver(server.url) for _ in paths]
    for driver, path in zip(drivers, paths, strict=True):
        driver.page.locator("input[type=file]").set_input_files(path)
    for driver, path in zip(drivers, paths, strict=True):
        driver.assert_text_visible(f"{path.name} has")
        driver.open_page("Sweep")
    for driver in drivers:
        driver.page.get_by_text("Run sweep").first.dispatch_event("click")
    for driver, path in zip(drivers, paths, strict=True):
        driver.assert_text_visible(summarize_sweep(Analysis(path).sweep()))


def test_sigint_during_sweep_shuts_server_down_cleanly(create_driver, tmp_path):
    """The sweep takes minutes, so an exit within the timeout shows that it was cancelled."""
    path = write_random_csv(tmp_path / "large.csv", seed=0, row_count=150_000, feature_count=40)
    with run_dashboard(path) as server:
        driver = create_driver(server.url + "/sweep")
        driver.page.get_by_text("Run sweep").first.click()
        driver.assert_text_visible(re.compile(r"Sweeping: \d{1,2}%"))  # Below 100%.
        expect(driver.page.get_by_role("button", name="Cancel").first).to_be_visible()
        assert "Best of" not in driver.get_page_text()
        assert server.poll() is None

        server.send_signal(signal.SIGINT)
        assert server.wait(SHUTDOWN_TIMEOUT_SECONDS) == 0
