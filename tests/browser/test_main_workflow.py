"""The main workflow: upload a table, tune, sweep, and select a heatmap cell."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from knn_core import Analysis
from knn_core.render.messages.metrics import format_metric, format_score
from knn_core.samples import get_sample_path


@pytest.mark.parametrize(
    ("sample_name", "target", "features"),
    [
        ("sacramento", "sqft", ["beds", "price", "type"]),
        ("penguins", "sex", ["body_mass_g", "bill_depth_mm", "island"]),
    ],
)
def test_displayed_scores_match_api_from_upload_to_heatmap(
    server, driver, sample_name, target, features
):
    analysis = Analysis(get_sample_path(sample_name), target=target, features=features)
    metric = analysis.metric

    def format_cv_score(**parameters):
        return format_score(metric, analysis.change(**parameters).score())

    driver.upload_file(get_sample_path(sample_name))
    driver.select_option("Target", target)
    driver.select_features(features)
    driver.open_page("Tune")
    assert driver.get_metric_text("Cross-validated") == format_cv_score()
    driver.click_text("Pin")
    driver.click_text("Standardize")
    assert (
        driver.get_metric_text("Cross-validated")
        == format_cv_score(scaling="none")
        != format_cv_score()
    )
    driver.step_slider("Neighbours (k)", 3)
    driver.step_slider("Weights", 1)
    driver.step_slider("Distance power (p)", -1)
    assert driver.get_metric_text("Cross-validated") == format_cv_score(
        scaling="none", k=8, weights="distance", p=1.5
    )

    driver.run_sweep()
    # Each k has 6 cells, one for each p. This is the 11th k and the last p.
    driver.click_heatmap_cell(panel_index=3, cell_index=10 * 6 + 5)
    cell_score = format_cv_score(k=12, weights="distance", p=np.inf)
    driver.assert_text_visible(
        f"k = 12, distance weights, p = ∞, z-score · {format_metric(metric)} {cell_score}"
    )
    driver.click_text("Ranked table")
    ranking = pd.read_csv(io.BytesIO(driver.download_file("Download as CSV")))
    assert len(ranking) == 480
    driver.assert_text_visible(
        f"{format_metric(metric)} {format_score(metric, ranking[metric.name][0])} against"
    )
    driver.open_page("Tune")
    assert driver.get_metric_text("Cross-validated") == cell_score
    driver.click_text("Return to it")
    # The component redraws on the next animation frame, so the assertion must wait.
    expect(driver.page.locator(".charts output").first).to_have_text(format_cv_score())
    assert driver.get_metric_text("Pinned") == format_cv_score()
    driver.open_page("Sweep")
    driver.assert_text_visible("Best of 480")
    local_prefixes = (server.url, "data:", "blob:")
    assert [url for url in driver.request_urls if not url.startswith(local_prefixes)] == []


def test_grid_can_be_extended_and_replaced_by_preset(driver):
    driver.open_page("Sweep")
    driver.click_text("Choose the grid")
    driver.enter_text("Highest k", "2")
    driver.click_text("Run sweep")
    driver.assert_text_visible("Best of 48:")
    driver.click_text("extend the grid", exact=False)
    driver.assert_text_visible("Best of 144:")
    driver.click_text("Choose the grid")
    driver.click_text("Titanic tutorial")
    driver.click_text("Run sweep")
    driver.assert_text_visible("Best of 120:")
    active_config_text = driver.page.get_by_text("In use:").inner_text()
    # The preset combines uniform weights with p = 2 only, so this cell is not in the grid.
    driver.click_heatmap_cell(panel_index=0, cell_index=25, trace_index=-2)
    assert driver.page.get_by_text("In use:").inner_text() == active_config_text
    driver.click_heatmap_cell(panel_index=0, cell_index=0)
    driver.assert_text_visible("In use: k = 1, uniform weights, p = 2, not standardized")
    driver.click_text("The GridSearchCV call")
    driver.assert_text_visible("search.best_estimator_")


def test_invalid_file_keeps_table_and_ambiguous_dates_prompt_for_order(driver, tmp_path):
    (tmp_path / "empty.csv").touch()
    driver.upload_file(tmp_path / "empty.csv")
    driver.assert_text_visible("The file is empty.")
    driver.assert_text_visible("titanic.csv has 891 rows")
    lines = [f"01/{index % 12 + 1:02}/{2020 + index // 12},{index**2}\n" for index in range(40)]
    (tmp_path / "monthly.csv").write_text("month,sales\n" + "".join(lines))
    driver.upload_file(tmp_path / "monthly.csv")
    driver.assert_text_visible("In the column 'month', every date fits both")
    driver.click_text("Day first")
    driver.assert_text_visible("monthly.csv has 40 rows")
    driver.click_text("Yes: score on the latest rows")
    driver.assert_text_visible("The latest rows are the test set")
    driver.click_text("How it was read")
    driver.assert_text_visible("dates have the day first")
    driver.select_option("Date order", "Month first")
    driver.assert_text_visible("dates have the month first")
    driver.select_option("Column", "sales")
    driver.select_option("Type", "date")
    driver.assert_text_visible("at least 10 rows with a value in 'sales'")
    driver.enter_text("Header row", "2")
    driver.assert_text_visible("monthly.csv has 39 rows")


def test_running_sweep_continues_after_reload_and_can_be_cancelled(driver, tmp_path):
    values = np.random.default_rng(0).normal(size=(60_000, 30)).round(2)
    pd.DataFrame(values).add_prefix("x").to_csv(tmp_path / "large.csv", index=False)
    driver.upload_file(tmp_path / "large.csv")
    driver.open_page("Sweep")
    driver.page.get_by_text("Run sweep").first.click()
    driver.assert_text_visible(re.compile(r"Sweeping: [1-9]"))
    driver.page.reload()
    driver.assert_text_visible(re.compile(r"Sweeping: [1-9]"))
    driver.assert_text_visible("An estimate from 1,000 rows")
    best_config_text = re.search(r"the best is (.*), with RMSE", driver.get_summary_text())[1]
    driver.page.get_by_role("button", name="Use the best setting").first.click()
    driver.assert_text_visible(f"In use: {best_config_text}")
    driver.click_text("Cancel")
    assert "Sweeping" not in driver.get_page_text()
    assert "Best of" not in driver.get_page_text()
    driver.assert_text_visible("An estimate from")
