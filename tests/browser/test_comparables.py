"""The comparables sheet and the call list on the Predict page."""

import io

import pandas as pd

from knn_core import Analysis
from knn_core.recipe.bookmarks import Scenario
from knn_core.render.messages.text import format_number
from knn_core.render.tables import get_neighbor_labels
from knn_core.samples import get_sample_path


def test_comparables_sheet_matches_api_and_prints_on_one_page(server, create_driver):
    analysis = Analysis(get_sample_path("sacramento"), target="price", adjust=True, match="zip")
    predictor = analysis.predictor
    scenario = Scenario(predictor.find_central_row(), {"sqft": 1900})
    comparables = predictor.create_comparables(predictor.evaluate_scenario(scenario))
    reduced_scenario = scenario.change(excluded_neighbors=comparables.rows[:1])
    reduced_comparables = predictor.create_comparables(
        predictor.evaluate_scenario(reduced_scenario)
    )

    driver = create_driver(server.url + "/?sample=sacramento")
    driver.open_page("Tune")
    driver.run_in_more_menu(driver.click_text, "Adjust for differences")
    driver.run_in_more_menu(driver.select_option, "Must match", "zip", "stMultiSelect")
    driver.assert_text_visible("Also active: adjusted, same zip.")
    driver.open_page("Predict")
    driver.enter_text("sqft", "1900")
    assert driver.get_metric_text("Prediction") == format_number(comparables.prediction)
    driver.assert_text_visible("Compared with its neighbours: sqft is")
    driver.click_text("Comparables sheet")
    driver.select_option("Exclude", get_neighbor_labels(comparables)[0], "stMultiSelect")
    driver.assert_text_visible(f"the answer is {format_number(reduced_comparables.prediction)}")
    html = driver.download_file("Download the sheet").decode()
    assert all(url.startswith((server.url, "blob:", "data:")) for url in driver.request_urls)

    driver.page.goto("about:blank")
    driver.page.set_content(html)
    assert format_number(reduced_comparables.prediction) in driver.page.inner_text("table")
    assert driver.page.pdf(prefer_css_page_size=True).count(b"/Type /Page\n") == 1


def test_downloaded_call_list_matches_api(server, create_driver, shared_data_directory):
    path = shared_data_directory / "Telco-Customer-Churn.csv"
    parameters = {"adjust": True, "budget": 500, "catch_value": "MonthlyCharges", "call_cost": 5}
    plan, expected = Analysis(path, target="Churn", **parameters).call_list(True, ["Contract"])

    driver = create_driver(server.url)
    driver.upload_file(path)
    driver.open_page("Tune")
    driver.run_in_more_menu(driver.click_text, "Adjust for differences")
    driver.open_page("Predict")
    driver.run_in_more_menu(driver.enter_text, "Find by customerID", "5575-gnvde")
    driver.assert_text_visible("Row 2 really is")
    driver.click_text("Score this table")
    driver.enter_text("Budget", "500")
    driver.select_option("Value of a true positive", "MonthlyCharges")
    driver.find_option("Cost of a call", "5").click()
    driver.wait_until_idle()
    driver.select_option("Also show", "Contract", "stMultiSelect")
    driver.click_text("Reasons")
    driver.assert_text_visible(f"The profit is {format_number(plan.profits[500])}")
    call_list = pd.read_csv(io.BytesIO(driver.download_file("Download as CSV")))
    for column in ("customerID", "Contract", "reason_1", "neighbor_ids"):
        assert call_list[column].tolist() == expected[column].tolist()
    assert len(call_list) == 500
