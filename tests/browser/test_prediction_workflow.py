"""Predicting, saving and reopening a project, Auto-tune, and the escaping of user text."""

import io

import pandas as pd
import pytest
from playwright.sync_api import expect

from knn_core.runtime.text import truncate_text
from knn_core.samples import get_sample_path
from tests.browser.driver import run_dashboard
from tests.special_characters import CHINESE, CODE, FORMULA, MARKUP, make_special_characters_csv

WORD_JOINER = "\u2060"  # Invisible. `escape_markdown` inserts it to stop automatic formatting.


@pytest.fixture(params=["bundled", "real"])
def titanic_paths(request, tmp_path):
    """Return the paths of a training table and of a table with 418 unlabelled rows."""
    if request.param == "real":
        data_directory = request.getfixturevalue("shared_data_directory")
        return data_directory / "titanic_train.csv", data_directory / "titanic_test.csv"
    unlabelled_rows = pd.read_csv(get_sample_path("titanic")).drop(columns="Survived")[:418]
    unlabelled_rows.to_csv(tmp_path / "new.csv", index=False)
    return get_sample_path("titanic"), tmp_path / "new.csv"


def collect_displayed_results(driver):
    """Return the scores on the Tune page and the summaries on the Sweep and Evaluate pages."""
    driver.open_page("Tune")
    results = [driver.get_metric_text("Cross-validated"), driver.get_metric_text("Pinned")]
    for page_title, expected_text in (("Sweep", "Best of"), ("Evaluate", "never seen")):
        driver.open_page(page_title)
        driver.assert_text_visible(expected_text)
        results.append(driver.page.locator("h5").inner_text())
    return results


def test_predictions_work_and_saved_project_reopens_after_restart(
    create_driver, titanic_paths, tmp_path
):
    train_path, predict_path = titanic_paths
    is_bundled = train_path == get_sample_path("titanic")
    project_path = tmp_path / "saved.knnlab"
    with run_dashboard() as server:
        driver = create_driver(server.url)
        driver.upload_file(train_path)
        driver.open_page("Tune")
        driver.click_text("Pin")
        driver.run_sweep()
        driver.click_text("Use the best setting")
        expected_results = collect_displayed_results(driver)
        driver.click_text("Largest errors")
        driver.click_text("Open row", exact=False)
        driver.assert_text_visible("really is")

        driver.enter_text("Start from row", "2")  # A first-class passenger.
        neighbor_table = driver.page.locator("[role=grid]").first
        initial_probability = driver.get_metric_text("Probability of 1")
        initial_neighbors = neighbor_table.text_content()
        if is_bundled:
            driver.select_option("Pclass", "Third class")
        else:
            driver.enter_text("Pclass", "3")
        expect(neighbor_table).not_to_have_text(initial_neighbors)
        assert driver.get_metric_text("Probability of 1") != initial_probability

        driver.click_text("Predict a file")
        driver.upload_file(predict_path)
        predictions = pd.read_csv(io.BytesIO(driver.download_file("Download as CSV")))
        assert (
            predictions["PassengerId"].tolist() == pd.read_csv(predict_path)["PassengerId"].tolist()
        )
        assert len(predictions) == 418
        assert set(predictions["prediction"]) == {0, 1}
        driver.open_page("Export")
        project_path.write_bytes(driver.download_file("Download the project"))

    # One variant opens the project by upload, the other by command-line argument.
    arguments = [] if is_bundled else [project_path]
    with run_dashboard(*arguments) as server:
        driver = create_driver(server.url)
        if is_bundled:
            driver.upload_file(project_path)
        assert collect_displayed_results(driver) == expected_results


def test_zeroing_learned_feature_weight_increases_error(driver):
    driver.select_option("Or try a sample", "Sacramento houses")
    driver.open_page("Sweep")
    driver.click_text("Auto-tune")
    driver.assert_text_visible("Learning the distance gained")
    driver.open_page("Tune")
    driver.assert_text_visible("Features in use")
    tuned_score = driver.get_metric_text("Cross-validated")
    driver.select_option("Change the weight of", "sqft")
    driver.step_slider("Multiply by", -4)
    driver.assert_text_visible("dropped")
    assert driver.get_metric_text("Cross-validated") > tuned_score


def assert_rendered_literally(driver, *page_texts, chart_texts=()):
    """Assert that the texts appear verbatim, and that none was rendered as HTML or Markdown."""
    for text in page_texts:
        assert text in driver.get_page_text().replace(WORD_JOINER, "")
    labels = driver.page.locator(".js-plotly-plot text, figure text, .legend").all_text_contents()
    for text in chart_texts:
        assert any(text in label or truncate_text(text) == label for label in labels), labels
    assert driver.page.locator("img[src$=x], [data-testid=stMain] :is(b, .katex)").count() == 0


def test_special_characters_are_rendered_literally_on_pages_and_charts(driver, tmp_path):
    (tmp_path / "special.csv").write_bytes(make_special_characters_csv())
    driver.upload_file(tmp_path / "special.csv")
    driver.select_option("Target", MARKUP)
    assert_rendered_literally(driver, f"predicting {MARKUP}", FORMULA, CHINESE, CODE)
    driver.open_page("Tune")
    driver.click_text("Pin")
    driver.run_in_more_menu(driver.select_option, "Y axis", FORMULA)
    assert_rendered_literally(driver, CODE, chart_texts=[MARKUP, FORMULA, CHINESE])
    driver.open_page("Sweep")
    assert_rendered_literally(driver, f"predicts '{MARKUP}' best")
    driver.open_page("Evaluate")
    driver.click_text("Errors")
    driver.assert_text_visible("Positive class")
    assert_rendered_literally(driver, chart_texts=[MARKUP, FORMULA])
    driver.click_text("Which columns matter")
    driver.assert_text_visible("lost when shuffled")
    assert_rendered_literally(driver, chart_texts=[CODE, CHINESE])
    driver.open_page("Predict")
    assert_rendered_literally(
        driver,
        f"The predicted {MARKUP} is",
        f"Probability of {MARKUP}",
        CODE,
        chart_texts=[MARKUP, CHINESE],
    )
    driver.click_text("Score this table")
    predictions = pd.read_csv(io.BytesIO(driver.download_file("Download as CSV")))
    assert set(predictions["prediction"]) == {MARKUP, "'" + FORMULA}
    driver.open_page("Export")
    assert_rendered_literally(driver, MARKUP)
    (tmp_path / "report.html").write_bytes(driver.download_file("Download the report"))
    driver.request_urls.clear()
    driver.page.goto((tmp_path / "report.html").as_uri())
    driver.page.locator("figure .main-svg").first.wait_for()
    assert_rendered_literally(driver, chart_texts=[MARKUP, CODE, CHINESE])
    fetched_urls = [url for url in driver.request_urls if not url.startswith(("data:", "blob:"))]
    assert fetched_urls == [driver.page.url]
