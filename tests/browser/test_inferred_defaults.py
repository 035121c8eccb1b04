"""The Data page shows the inferred validation defaults, and lets the user override them."""

import numpy as np

from tests.benchmarks import honesty


def test_inferred_grouping_leak_and_time_split_are_shown_and_editable(driver, tmp_path):
    rng = np.random.default_rng(0)
    customers = honesty.make_customers(rng, 600)
    customers["reason"] = np.where(customers["y"] == "yes", "moved", None)  # Leaks the target.
    customers.to_csv(tmp_path / "customers.csv", index=False)
    driver.upload_file(tmp_path / "customers.csv")
    driver.assert_text_visible("grouped by customer_id")
    driver.assert_text_visible("Is 'reason' known before the target?")
    driver.click_text("Yes, use it")
    assert driver.find_column_checkbox("reason").is_checked()
    driver.click_text("I predict for customers I already know")
    assert "grouped by" not in driver.get_page_text()

    # The prefix changes every column name, so that the previous recipe is not transferred.
    time_series = honesty.make_trend(rng, 800).drop(columns="c").add_prefix("t_")
    time_series.to_csv(tmp_path / "trend.csv", index=False)
    driver.upload_file(tmp_path / "trend.csv")
    driver.assert_text_visible("forward in time by t_day")
    driver.enter_text("Days ahead", "30")
    driver.open_page("Evaluate")
    driver.assert_text_visible("30 ahead")
    driver.click_text("Over time")
    driver.assert_text_visible("The test period")
