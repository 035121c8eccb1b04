"""Widgets that the browser mounts only after the script has rerun."""


def test_opening_grid_popover_after_sweep_preserves_grid_and_result(driver):
    driver.open_page("Tune")
    driver.run_in_more_menu(driver.select_option, "Metric", "ROC AUC")
    driver.run_sweep()
    summary_text = driver.page.locator("h5").inner_text()
    driver.click_text("Choose the grid")
    assert driver.page.get_by_label("Highest k", exact=True).input_value() == "100"
    driver.page.keyboard.press("Escape")
    driver.click_text("Run sweep")
    driver.assert_text_visible("480 settings in 5 folds")
    assert driver.page.locator("h5").inner_text() == summary_text


def test_slider_shows_its_value_when_its_script_loads_late(driver):
    pending_routes = []
    driver.page.route("**/Slider*.js", lambda route: pending_routes.append(route))
    driver.find_page_link("Evaluate").click()
    driver.assert_text_visible("is within noise")
    driver.page.get_by_text("Errors", exact=True).click()
    driver.assert_text_visible("Positive class")
    driver.page.get_by_text("Present", exact=True).click(click_count=2, delay=400)
    driver.page.wait_for_timeout(1000)
    assert pending_routes
    for route in pending_routes:
        route.continue_()
    driver.wait_until_idle()
    assert "0.50" in driver.find_widget("stSlider", "Threshold").inner_text()
