"""A seeded random walk over all widgets. `KNN_LAB_WALK` sets the number of steps."""

import os
import random
import time

import pandas as pd
import pytest
import streamlit as st

from knn_core.dataset.sources import File
from knn_core.render.messages.metrics import format_score
from knn_core.samples import get_sample_path
from knn_core.tasks.sweep import run
from pages._shell.routes import PAGE_TITLES
from pages._shell.state.loading import open_file
from tests.pages.helpers import get_live_charts_payload, get_workspace
from tests.special_characters import make_special_characters_csv

WIDGET_TYPES = (
    "button",
    "selectbox",
    "multiselect",
    "select_slider",
    "slider",
    "toggle",
    "checkbox",
    "radio",
    "number_input",
    "button_group",
)
WIDGETS_WITH_OPTIONS = (
    "selectbox",
    "multiselect",
    "select_slider",
    "radio",
    "pills",
    "segmented_control",
)
UPLOAD_PROBABILITY = 0.04
NAVIGATION_PROBABILITY = 0.26
SWEEP_DELAY_SECONDS = 0.8


@pytest.fixture
def options_by_key(monkeypatch):
    """Record each widget's option values, because `AppTest` exposes only their labels."""
    recorded_options = {}

    def wrap_widget(widget):
        def record_options(label, **kwargs):
            recorded_options[kwargs["key"]] = list(kwargs["options"])
            return widget(label, **kwargs)

        return record_options

    for name in WIDGETS_WITH_OPTIONS:
        monkeypatch.setattr(st, name, wrap_widget(getattr(st, name)))
    return recorded_options


@pytest.fixture(autouse=True)
def delay_sweeps(monkeypatch):
    """Delay each sweep, so that some edits occur while it is running."""
    plan_searches = run.plan_searches

    def plan_searches_after_delay(*args):
        time.sleep(SWEEP_DELAY_SECONDS)
        return plan_searches(*args)

    monkeypatch.setattr(run, "plan_searches", plan_searches_after_delay)


def create_upload_files():
    penguins = pd.read_csv(get_sample_path("penguins"))
    timestamps = pd.date_range("2024-01-01", periods=len(penguins), freq="5h")
    frames = {
        "tiny": penguins[::23],
        "dated": penguins.assign(day=timestamps),
        "two columns": penguins[["sex", "body_mass_g"]],
    }
    files = [File(name, frame.to_csv(index=False).encode()) for name, frame in frames.items()]
    return [*files, File("special characters", make_special_characters_csv()), File("empty", b"")]


def operate_random_widget(app, rng, options_by_key):
    """Click a random enabled widget or assign it a random value, and return its label."""
    widgets = [widget for widget_type in WIDGET_TYPES for widget in app.get(widget_type)]
    widget = rng.choice([widget for widget in widgets if not widget.disabled])
    if widget.type == "button":
        widget.click()
    elif widget.type in ("toggle", "checkbox"):
        widget.set_value(not widget.value)
    elif widget.type in ("number_input", "slider"):
        min_value = max(widget.min or 0, -5)
        max_value = min(widget.max or 300, 300)
        if max_value > 1:
            widget.set_value(rng.randint(int(min_value), int(max_value)))
        else:
            widget.set_value(round(rng.uniform(min_value, max_value), 2))
    else:
        options = options_by_key[widget.key]
        if isinstance(widget.value, list):
            widget.set_value(rng.sample(options, rng.randint(0, len(options))))
        else:
            widget.set_value(rng.choice(options))
    return widget.label


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_random_actions_cause_no_exception_or_stale_score(app, options_by_key, seed):
    rng = random.Random(seed)
    files = create_upload_files()
    workspace = get_workspace(app)
    action_log = []
    verified_score_count = 0
    for _ in range(int(os.environ.get("KNN_LAB_WALK", "100"))):
        random_value = rng.random()
        if random_value < UPLOAD_PROBABILITY:
            file = rng.choice(files)
            open_file(workspace, file)
            action_log.append(file.name)
        elif random_value < UPLOAD_PROBABILITY + NAVIGATION_PROBABILITY:
            title = rng.choice(PAGE_TITLES)
            app.switch_page(f"../{title.lower()}.py")
            action_log.append(title)
        else:
            action_log.append(operate_random_widget(app, rng, options_by_key))

        previous_analysis = workspace.analysis
        app.run()
        analysis = workspace.analysis
        assert not app.exception, (action_log[-8:], analysis.table.name, analysis.recipe)

        # The course page disables `with_finding`, and its frames belong to another analysis.
        payload = get_live_charts_payload(app)
        frames = payload["frames"] if payload.get("with_summary") else None
        if frames and frames["label"].startswith("Cross") and analysis is previous_analysis:
            displayed_score = frames["score_labels"][frames["k_values"].index(analysis.setting.k)]
            assert displayed_score == format_score(analysis.metric, analysis.score())
            verified_score_count += 1
        if sweep := analysis.last_sweep:
            best_analysis = analysis.use(sweep.setting(sweep.best))
            assert sweep.scores[sweep.best] == pytest.approx(best_analysis.score())
    assert verified_score_count > 0
