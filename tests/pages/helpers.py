"""Helpers that drive the pages through Streamlit's `AppTest`, without a browser."""

import json
from pathlib import Path

from streamlit.testing.v1 import AppTest

from pages._shell.server import workspace_registry

MAIN_SCRIPT = Path(__file__).parents[2] / "pages" / "_shell" / "main.py"


def create_app():
    return AppTest.from_file(MAIN_SCRIPT, default_timeout=120)


def get_workspace(app):
    """Run `app` and return its workspace, which must be the only registered one."""
    app.run()
    (workspace,) = workspace_registry._workspaces.values()
    return workspace


def has_running_jobs(workspace):
    if workspace.running_sweep:
        return True
    return not all(job.future.done() for job in workspace.jobs.values())


def get_page_text(app, workspace, page):
    """Open `page`, wait for its background jobs, and return its text without Markdown escapes."""
    app.switch_page(f"../{page}.py").run()
    while has_running_jobs(workspace):
        app.run()
    assert not app.run().exception
    elements = [*app.markdown, *app.caption, *app.info, *app.warning, *app.error]
    texts = [element.value for element in elements]
    lesson_headline = get_live_charts_payload(app).get("lesson", {}).get("summary", "")
    return " ".join([*texts, lesson_headline]).replace("\\", "")


def get_live_charts_payload(app):
    """Return the payload of the live charts, or an empty dict if the page has none."""
    for component in app.get("bidi_component"):
        payload = json.loads(component.proto.json)
        if payload.get("component") == "Charts":
            return payload
    return {}


def click_button(app, label):
    next(button for button in app.button if button.label == label).click().run()


def run_sweep(app, workspace):
    get_page_text(app, workspace, "sweep")
    click_button(app, "Run sweep")
    get_page_text(app, workspace, "sweep")
