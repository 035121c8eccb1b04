"""The workspace persists across a server crash, a browser restart, Back and a new upload."""

import pandas as pd

from knn_core import Analysis
from knn_core.render.messages.metrics import format_score
from knn_core.render.messages.summaries import summarize_sweep
from knn_core.samples import get_sample_path
from tests.browser.driver import DashboardDriver, run_dashboard


def get_sweep_output(driver):
    """Return the Sweep page's summary text, and its heatmap values as JSON."""
    driver.assert_text_visible("Best of")
    driver.page.locator(".heatmaplayer image").first.wait_for()
    heatmap_json = driver.page.evaluate(
        """() => {
            const traces = document.querySelector('.js-plotly-plot').data;
            const heatmaps = traces.filter(trace => trace.type == 'heatmap');
            return JSON.stringify(heatmaps.map(trace => trace.z));
        }"""
    )
    return driver.get_summary_text(), heatmap_json


def test_workspace_is_restored_after_server_kill_and_browser_restart(
    browser, create_driver, shared_data_directory
):
    features = ["accommodates", "bedrooms", "room_type"]
    parameters = {"scaling": "none", "k": 8, "weights": "distance", "p": 1.5, "highest_k": 30}
    expected = Analysis(
        shared_data_directory / "dc_airbnb.csv",
        target="cleaning_fee",
        features=features,
        **parameters,
    )
    with run_dashboard() as server:
        driver = create_driver(server.url)
        driver.upload_file(shared_data_directory / "dc_airbnb.csv")
        driver.select_option("Target", "cleaning_fee")
        driver.select_features(features)
        driver.open_page("Tune")
        driver.click_text("Pin")
        driver.click_text("Standardize")
        driver.step_slider("Neighbours (k)", 3)
        driver.step_slider("Weights", 1)
        driver.step_slider("Distance power (p)", -1)
        driver.open_page("Sweep")
        driver.click_text("Choose the grid")
        driver.enter_text("Highest k", "30")
        driver.page.keyboard.press("Escape")
        driver.click_text("Run sweep")
        summary_text, heatmap_json = get_sweep_output(driver)
        assert summary_text == summarize_sweep(expected.sweep())
        server.kill()
        server.wait()
    # Simulate a browser restart, which discards the session cookies (`expires` is -1).
    persistent_cookies = [
        cookie for cookie in driver.page.context.cookies() if cookie["expires"] > 0
    ]
    driver.page.context.close()

    with run_dashboard(port=server.port) as server, browser.new_context() as context:
        context.add_cookies(persistent_cookies)
        driver = DashboardDriver(context, server.url + "/sweep")
        assert get_sweep_output(driver) == (summary_text, heatmap_json)
        driver.open_page("Tune")
        expected_text = format_score(expected.metric, expected.score())
        assert driver.get_metric_text("Cross-validated") == expected_text
        driver.assert_text_visible("Return to it")
        create_driver(server.url).assert_text_visible("titanic.csv has")

        driver.open_page("Data")
        driver.select_option("Or try a sample", "Wine")
        driver.click_text("Recent work")
        driver.page.locator("[class*=st-key-open] button:enabled").click()
        driver.assert_text_visible("dc_airbnb.csv has")
        for _ in range(2):
            driver.click_button("Forget")
        assert "Recent work" not in driver.get_page_text()


def test_no_file_is_written_when_autosave_is_disabled(create_driver, tmp_path, monkeypatch):
    monkeypatch.setenv("KNN_LAB_HOME", str(tmp_path))
    # `--allow-host` disables autosave by default.
    with run_dashboard("--allow-host", "knn.test") as server:
        create_driver(server.url).upload_file(get_sample_path("wine"))
    assert list(tmp_path.iterdir()) == []


def test_browser_back_to_sample_link_preserves_upload(server, create_driver, tmp_path):
    pd.read_csv(get_sample_path("sacramento")).to_csv(tmp_path / "uploaded.csv", index=False)
    driver = create_driver(server.url + "/?sample=wine")
    driver.assert_text_visible("wine.csv has")
    driver.upload_file(tmp_path / "uploaded.csv")
    driver.page.go_back()
    driver.wait_until_idle()
    driver.click_button("Undo")
    driver.assert_text_visible("wine.csv has")
    driver.click_button("Redo")
    driver.assert_text_visible("uploaded.csv has")


def test_recipe_transfers_to_new_file_and_missing_feature_is_reported(driver, tmp_path):
    houses = pd.read_csv(get_sample_path("sacramento"))
    houses[:800].to_csv(tmp_path / "may.csv", index=False)
    houses.drop(columns="baths").to_csv(tmp_path / "june.csv", index=False)
    driver.upload_file(tmp_path / "may.csv")
    driver.select_features(["sqft", "baths", "type"])
    driver.upload_file(tmp_path / "june.csv")
    driver.assert_text_visible("Your choices for may.csv were kept")
    driver.assert_text_visible("The table has no 'baths', which you chose as a feature.")
    driver.assert_text_visible("The earlier split is kept for 800 rows.")
