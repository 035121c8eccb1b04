"""A seeded random walk in Chromium: an action changes no recipe parameter other than its target.

The recipe is read from the autosave. KNN_LAB_WALK sets the step count, KNN_LAB_WALK_SEED the seed.
"""

import json
import os
import random
from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple

import pytest

from knn_core.recipe.recipe import Recipe
from knn_core.render.messages.metrics import format_metric
from knn_core.validation.metrics import METRICS
from tests.browser.driver import DashboardDriver, run_dashboard

type Action = Callable[[DashboardDriver, Any], None]


class Step(NamedTuple):
    """Call `action(driver, value)` on the page `page_title`, with a random one of `values`."""

    page_title: str
    parameter: str | None  # The only recipe parameter that `action` may change.
    action: Action
    values: list[Any]


def wrap_in_grid_popover(action):
    def run_action(driver, value):
        driver.click_text("Choose the grid")
        action(driver, value)
        driver.page.keyboard.press("Escape")

    return run_action


def wrap_in_more_menu(action):
    return lambda driver, value: driver.run_in_more_menu(action, driver, value)


def wrap_in_errors_view(action):
    def run_action(driver, value):
        if "Positive class" not in driver.get_page_text():
            driver.click_text("Errors")
        action(driver, value)

    return run_action


def wrap_in_tab(tab_title, action):
    def run_action(driver, value):
        driver.click_text(tab_title)
        action(driver, value)

    return run_action


def wrap_in_validation_tab(action):
    return wrap_in_tab("Missing values and validation", action)


def make_text_action(label):
    return lambda driver, value: driver.enter_text(label, str(value))


def make_slider_action(label):
    return lambda driver, step_count: driver.step_slider(label, step_count)


def click_text(driver, text):
    driver.click_text(text)


def select_target(driver, column_name):
    driver.select_option("Target", column_name)


def select_encoding(driver, encoding):
    driver.select_option("Encoding", encoding)


def select_metric(driver, metric_name):
    driver.select_option("Metric", format_metric(METRICS[metric_name]))


def hover_surface_diagonal(driver, coordinate):
    driver.hover_surface(coordinate, coordinate)


def open_ranked_table(driver, _):
    driver.click_text("Run sweep")
    driver.assert_text_visible("Best of")
    driver.click_text("Ranked table")


# After one of these steps, `parameter` must equal the value that was entered.
ABSOLUTE_STEPS = [
    Step("Data", "seed", wrap_in_validation_tab(make_text_action("Seed")), [1, 2, 3]),
    Step("Data", "folds", wrap_in_validation_tab(make_text_action("Folds")), [3, 4, 6]),
    Step("Data", "target", select_target, ["Sex", "Survived"]),
    Step("Data", "encoding", wrap_in_tab("How it was read", select_encoding), ["cp1252", "cp1251"]),
    Step("Tune", "metric", wrap_in_more_menu(select_metric), ["roc_auc", "f1_macro"]),
    Step("Sweep", "metric", wrap_in_grid_popover(select_metric), ["balanced_accuracy", "roc_auc"]),
    Step("Sweep", "folds", wrap_in_grid_popover(make_text_action("Folds")), [3, 4, 6]),
    Step("Sweep", "highest_k", wrap_in_grid_popover(make_text_action("Highest k")), [7, 20]),
]
# These steps toggle or increment `parameter`, so its new value is not checked.
RELATIVE_STEPS = [
    Step("Data", "drop_gaps", wrap_in_validation_tab(click_text), ["Drop their rows", "Fill them"]),
    Step("Tune", "k", make_slider_action("Neighbours (k)"), [1, -1]),
    Step("Tune", "p", make_slider_action("Distance power (p)"), [1, -1]),
    Step("Tune", "scaling", click_text, ["Standardize"]),
    Step("Sweep", "weightings", wrap_in_grid_popover(click_text), ["smooth"]),
    Step("Sweep", "every_k", wrap_in_grid_popover(click_text), ["Every k"]),
    Step("Evaluate", "threshold", wrap_in_errors_view(make_slider_action("Threshold")), [1, -1]),
]
DATA_TAB_TITLES = ["How it was read", "Missing values and validation", "Preview", "Recent work"]
READ_ONLY_STEPS = [
    Step("Data", None, click_text, DATA_TAB_TITLES),
    Step("Tune", None, click_text, ["Link"]),
    Step("Tune", None, wrap_in_more_menu(click_text), ["Show the training score"]),
    Step("Tune", None, hover_surface_diagonal, [0.3, 0.6]),
    Step("Sweep", None, wrap_in_grid_popover(lambda *_: None), [None]),
    Step("Sweep", None, open_ranked_table, [None]),
    Step("Predict", None, click_text, ["Score this table", "What if"]),
    Step("Export", None, click_text, ["Read the script", "Include individual rows"]),
]
HISTORY_STEPS = ["reload", "back", "Undo", "Undo", "Redo"]
ALL_STEPS = [*ABSOLUTE_STEPS, *RELATIVE_STEPS, *READ_ONLY_STEPS, *HISTORY_STEPS]


def generate_steps(rng):
    """Yield permutations of `ALL_STEPS` indefinitely, so that a short walk covers every step."""
    while True:
        yield from rng.sample(ALL_STEPS, len(ALL_STEPS))


def read_autosaved_parameters(home_directory):
    latest_path = max(home_directory.rglob("*.json"), key=lambda path: path.stat().st_mtime_ns)
    entry = json.loads(latest_path.read_bytes())
    return Recipe.from_dict(entry["analysis"]["recipe"]).get_parameters()


@pytest.mark.parametrize("seed", [int(os.environ.get("KNN_LAB_WALK_SEED", "0"))])
def test_action_changes_only_its_recipe_parameter(create_driver, tmp_path, monkeypatch, seed):
    monkeypatch.setenv("KNN_LAB_HOME", str(tmp_path))
    rng = random.Random(seed)
    step_count = int(os.environ.get("KNN_LAB_WALK", len(ALL_STEPS)))
    step_log = []
    undo_stack = []
    redo_stack = []
    undo_redo_count = 0
    with run_dashboard() as server:
        driver = create_driver(server.url)
        driver.open_page("Tune")
        driver.step_slider("Neighbours (k)", 4)
        expected = read_autosaved_parameters(tmp_path)
        for step in islice(generate_steps(rng), step_count):
            log_entry = step
            if step == "reload":
                driver.page.reload()
                driver.page.locator(".st-key-corner").wait_for()
            elif step == "back":
                # Only a `Step` navigates, so only then is there a previous page to return to.
                if step_log and step_log[-1] not in HISTORY_STEPS:
                    driver.page.go_back()
                    driver.page.locator(".st-key-corner").wait_for()
            elif step in ("Undo", "Redo"):
                source_stack = undo_stack if step == "Undo" else redo_stack
                destination_stack = redo_stack if step == "Undo" else undo_stack
                if source_stack:
                    driver.click_button(step)
                    destination_stack.append(expected)
                    expected = source_stack.pop()
                    undo_redo_count += 1
            else:
                value = rng.choice(step.values)
                log_entry = (step.page_title, step.parameter, value)
                driver.open_page(step.page_title)
                step.action(driver, value)
                driver.page.keyboard.press("Escape")
                driver.open_page(rng.choice([step.page_title, "Data", "Evaluate"]))
                if step.parameter:
                    saved_value = read_autosaved_parameters(tmp_path)[step.parameter]
                    if saved_value != expected[step.parameter]:
                        undo_stack.append(expected)
                        redo_stack.clear()
                        expected = expected | {step.parameter: saved_value}
                if step in ABSOLUTE_STEPS:
                    assert expected[step.parameter] == value, step_log
            step_log.append(log_entry)
            driver.wait_until_idle()
            assert read_autosaved_parameters(tmp_path) == expected, step_log
    assert undo_redo_count > 0
    assert len(undo_stack) > 5
