"""The live sliders, the query point, the course, the column table and the report's summary."""

import math
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from knn_core import Analysis
from knn_core.course import COURSE_STEPS
from knn_core.render.messages.metrics import format_score
from tests.browser.driver import DashboardDriver
from tests.samples import load_sample

PIXELS_PER_MM = 96 / 25.4
# The printable area that fits both paper sizes: Letter's height and A4's width, less the margins.
PRINTABLE_HEIGHT_MM = 279.4 - 32
PRINTABLE_WIDTH_MM = 210 - 32


def find_score_output(driver):
    return driver.page.locator(".charts output").first


def test_score_and_surface_update_during_slider_drag(server, create_driver):
    analysis = load_sample("sacramento")
    driver = create_driver(server.url + "/tune?sample=sacramento")
    expect(driver.page.locator(".marks .pending")).to_have_count(0)
    canvas_images = set()

    def assert_score_and_capture_canvas(**parameters):
        expected_score = format_score(analysis.metric, analysis.change(**parameters).score())
        expect(find_score_output(driver)).to_have_text(expected_score)
        canvas_images.add(driver.page.locator("canvas").evaluate("canvas => canvas.toDataURL()"))

    drag_to_index = driver.start_slider_drag("Neighbours (k)")
    for k in (1, 2, 9, 40, 100, 12):
        drag_to_index(k - 1)
        assert_score_and_capture_canvas(k=k)

    driver.page.mouse.up()
    driver.wait_until_idle()
    drag_to_index = driver.start_slider_drag("Distance power (p)")
    for index, p in ((0, 1), (7, math.inf), (3, 3)):
        drag_to_index(index)
        assert_score_and_capture_canvas(k=12, p=p)
    driver.page.mouse.up()
    driver.wait_until_idle()
    assert len(canvas_images) == 9
    driver.click_button("Undo")  # Each drag creates one history entry.
    assert_score_and_capture_canvas(k=12)
    driver.click_button("Undo")
    assert_score_and_capture_canvas()
    assert all(url.startswith((server.url, "data:", "blob:")) for url in driver.request_urls)


def test_slider_and_checkbox_changes_persist_after_immediate_navigation(driver):
    def open_page_immediately(title):
        driver.page.wait_for_timeout(60)  # Shorter than a user needs to reach the link.
        driver.open_page(title)

    driver.find_column_checkbox("Age").uncheck()
    open_page_immediately("Tune")
    driver.start_slider_drag("Neighbours (k)")(19)
    driver.page.mouse.up()
    open_page_immediately("Data")
    driver.open_page("Tune")
    expected = load_sample("titanic", k=20, leave_out=["Age"])
    expected_text = format_score(expected.metric, expected.score())
    assert driver.get_metric_text("Cross-validated") == expected_text


def test_hover_lists_query_point_neighbors_and_click_opens_what_if(server, create_driver):
    driver = create_driver(server.url + "/tune?sample=wine")
    driver.step_slider("Weights", 1)
    pixel = driver.hover_surface(0.45, 0.35)
    readout = driver.page.locator(".readout").inner_text()
    coordinates = re.findall(r"(\w+) = ([\d.]+\d)", readout)
    query_point = {feature: float(value) for feature, value in coordinates}
    analysis = load_sample("wine", features=list(query_point), weights="distance")
    expected = analysis.evaluator.trainer.fit().list_neighbors(pd.DataFrame([query_point]))
    displayed_neighbors = re.findall(r"Row (\d+): ([\d.]+)%", readout)
    row_indices = [int(row_number) - 1 for row_number, _ in displayed_neighbors]
    weights = [float(percentage) / 100 for _, percentage in displayed_neighbors]
    assert row_indices == expected.rows.tolist()
    assert weights == pytest.approx(expected.weights, abs=0.005)
    assert driver.page.locator(".neighbour").count() == 5
    # With p = 2, the neighbourhood is a circle around the pointer.
    circle_bounds = driver.page.locator(".ball").bounding_box()
    assert circle_bounds["width"] == pytest.approx(circle_bounds["height"], abs=1)
    assert circle_bounds["x"] + circle_bounds["width"] / 2 == pytest.approx(pixel[0], abs=2)

    driver.click_button("Link")
    linked_driver = create_driver(driver.page.locator("code").inner_text())
    expect(linked_driver.page.locator(".readout")).to_have_text(readout, use_inner_text=True)
    driver.page.keyboard.press("Escape")
    driver.page.mouse.click(*pixel)
    driver.assert_text_visible("The predicted cultivar is")
    assert re.search(r"has (\d+%)", readout)[1] in driver.get_summary_text()


def test_touch_input_works_on_tablet_in_dark_mode(server, browser):
    viewport = {"width": 820, "height": 1180}
    with browser.new_context(viewport=viewport, has_touch=True, color_scheme="dark") as context:
        driver = DashboardDriver(context, server.url + "/tune?sample=moons")
        slider = driver.page.get_by_role("slider", name="Neighbours (k)")
        slider.tap()
        expect(slider).not_to_have_attribute("aria-valuetext", "5")
        k = int(slider.get_attribute("aria-valuetext"))
        expect(find_score_output(driver)).to_have_text(f"{load_sample('moons', k=k).score():.3f}")
        assert k > 40
        driver.page.locator(".surface .plot").tap(position={"x": 200, "y": 150})
        driver.assert_text_visible(f"of the vote of {k} neighbours")
        driver.page.get_by_role("button", name="Open in what-if").tap()
        driver.assert_text_visible("The predicted moon is")


def test_large_table_shows_estimated_score_until_slider_release(driver, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(15_000, 3)).round(3)).add_prefix("x")
    frame.to_csv(tmp_path / "large.csv", index=False)
    driver.upload_file(tmp_path / "large.csv")
    driver.open_page("Tune")
    driver.start_slider_drag("Distance power (p)")(0)
    driver.assert_text_visible("Estimated RMSE")
    driver.page.mouse.up()
    driver.assert_text_visible("Cross-validated RMSE")
    expected = Analysis(tmp_path / "large.csv", p=1)
    expected_text = format_score(expected.metric, expected.score())
    assert driver.get_metric_text("Cross-validated") == expected_text


def test_course_is_keyboard_operable_and_preserves_user_recipe(driver, create_driver):
    driver.open_page("Tune")
    driver.step_slider("Neighbours (k)", 2)
    driver.open_page("Data")
    driver.page.get_by_role("button", name="A class in six steps").press("Enter")
    keyboard = driver.page.keyboard
    # The parameter change that ArrowUp causes in each of the first five steps.
    changes = [{"k": 8}, {"k": 2}, {"scaling": "z-score"}, {"p": 1.5}, {"weights": "distance"}]
    next_step_keys = ["ArrowRight", "PageDown"] * 3
    for step, change, next_step_key in zip(COURSE_STEPS, changes, next_step_keys, strict=False):
        driver.assert_text_visible(step.description)
        driver.wait_until_idle()
        assert driver.page.locator(".st-key-class_controls input").count() == 1
        keyboard.press("ArrowUp")
        driver.wait_until_idle()
        expected = load_sample(step.sample_name, **step.parameters | change)
        expected_text = format_score(expected.metric, expected.score())
        assert driver.get_metric_text("Cross-validated") == expected_text
        keyboard.press(next_step_key)
    driver.assert_text_visible("rows that it has never seen")
    keyboard.press("PageUp")
    driver.assert_text_visible("5 of 6")
    driver.wait_until_idle()
    keyboard.press("ArrowUp")
    driver.wait_until_idle()
    driver.click_button("Link")
    linked_driver = create_driver(driver.page.locator("code").inner_text())
    linked_driver.assert_text_visible("5 of 6")
    assert linked_driver.get_metric_text("Cross-validated") == driver.get_metric_text(
        "Cross-validated"
    )
    keyboard.press("Escape")
    driver.open_page("Tune")
    expected_score = load_sample("titanic", k=7).score()
    assert driver.get_metric_text("Cross-validated") == f"{expected_score:.3f}"


def test_column_of_wide_table_can_be_searched_and_deselected(driver, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2000)).round(2)).add_prefix("c")
    frame.to_csv(tmp_path / "wide.csv", index=False)
    driver.upload_file(tmp_path / "wide.csv")
    assert driver.page.locator(".columns tbody tr").count() < 100
    driver.find_column_checkbox("c1234").uncheck()
    driver.assert_text_visible("left out: your choice")
    driver.open_page("Tune")
    driver.assert_text_visible("the score uses all 1,998 features")


def test_user_text_is_escaped_and_report_summary_fits_one_page(driver, tmp_path):
    driver.open_page("Tune")
    driver.click_text("Pin")
    driver.enter_text("Name of pin 1", "Before <b>lunch</b>")
    driver.assert_text_visible("Pinned: Before <b>lunch</b>")
    driver.open_page("Export")
    driver.click_text("Include individual rows")
    driver.enter_text("Title", "Who lived " * 9)
    report_note = "For the <i>board</i>.\n" + "It is a long note. " * 25
    # The download must include the note, although the text area still has the focus.
    driver.page.get_by_label("Note", exact=True).fill(report_note)
    (tmp_path / "report.html").write_bytes(driver.download_file("Download the report"))
    page = driver.page
    page.goto((tmp_path / "report.html").as_uri())
    page.emulate_media(media="print")
    summary = page.locator(".first")
    expected_texts = (
        "Who lived",
        "For the <i>board</i>.",
        "right for 145 of 181 rows",
        "Typical (row",
    )
    for text in expected_texts:
        assert text in summary.inner_text()
    assert summary.bounding_box()["height"] <= PRINTABLE_HEIGHT_MM * PIXELS_PER_MM
    assert summary.bounding_box()["width"] <= PRINTABLE_WIDTH_MM * PIXELS_PER_MM
