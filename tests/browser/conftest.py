import os

import pytest
from playwright.sync_api import sync_playwright

from tests.browser.driver import DashboardDriver, launch_chromium, run_dashboard

VIEWPORT = {"width": 1366, "height": 768}


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        chromium = launch_chromium(playwright)
        if chromium is None:
            message = "Install Chromium to run the browser tests."
            if os.environ.get("CI"):
                pytest.fail(message)
            pytest.skip(message)
        yield chromium
        chromium.close()


@pytest.fixture(scope="module")
def server(browser):
    with run_dashboard() as process:
        yield process


@pytest.fixture
def create_driver(browser):
    """Yield a function that opens `url` in a new tab and returns its `DashboardDriver`.

    The tab gets a new browser context, with separate cookies, unless `context` is passed.
    """
    contexts = []

    def open_url(url, context=None):
        if context is None:
            context = browser.new_context(viewport=VIEWPORT)
            contexts.append(context)
        return DashboardDriver(context, url)

    yield open_url
    for context in contexts:
        context.close()


@pytest.fixture
def driver(server, create_driver):
    return create_driver(server.url)
