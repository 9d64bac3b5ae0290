import os
import shutil
from contextlib import ExitStack

import psutil
import pytest
from review_app.browsers import ChromiumTab, FirefoxTab
from review_app.client import ReviewClient
from review_app.examples import build_suggestions

from rolecast.review_app import worker


@pytest.fixture
def open_review(tmp_path):
    """Opens reviews that share one journal."""
    with ExitStack() as stack:

        def open_review(sentences=None, inventory=None, config=None):
            path = tmp_path / "new.jsonl.review.sqlite"
            return ReviewClient(stack, path, sentences or build_suggestions(), inventory, config)

        yield open_review


def require_executable(*names):
    if path := next(filter(None, map(shutil.which, names)), None):
        return path
    abort_test = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return abort_test(f"{names[0]} is not installed")


@pytest.fixture(scope="module")  # Playwright's event loop must stop before other tests run
def chromium():
    from playwright.sync_api import sync_playwright

    executable = require_executable("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=["--disable-gpu"])
        context = browser.new_context()

        def open_tab(url, stack):
            return ChromiumTab(stack.enter_context(context.new_page()), url)

        yield open_tab


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    from marionette_driver.marionette import Marionette

    directory = str(tmp_path_factory.mktemp("firefox"))
    executable = require_executable("firefox-esr", "firefox")
    driver = Marionette(
        bin=executable, port=0, headless=True, workspace=directory, gecko_log=directory
    )
    driver.start_session()
    driver.set_window_rect(width=1280, height=850)

    def open_tab(url, stack):
        tab = FirefoxTab(driver, url)
        stack.callback(tab.close)
        return tab

    yield open_tab
    driver.cleanup()


@pytest.fixture
def browser(request):
    """Chromium, unless the test is parametrized with another browser."""
    return request.getfixturevalue(getattr(request, "param", "chromium"))


@pytest.fixture
def open_tab(browser, open_review):
    """Opens a tab on a review. An uncaught script error fails the test."""
    tabs = []
    with ExitStack() as stack:

        def open_tab(review, query="order=file"):
            tabs.append(browser(f"{review.start_server()}?{query}", stack))
            tabs[-1].wait_until_idle()
            return tabs[-1]

        yield open_tab
    assert not [error for tab in tabs for error in tab.errors]


@pytest.fixture
def normal_priority(monkeypatch):
    """Keeps the workers' priority, since parallel tests would starve one with the lowest."""
    monkeypatch.setattr(worker, "_MAX_NICENESS", psutil.Process().nice())
