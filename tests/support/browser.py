"""Real Chromium, for tests of pages. Import the `open_page` and `browser` fixtures into a test module."""

import shutil

import pytest

from tests.support.outside import missing


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    executable = next(filter(None, map(shutil.which, names)), None)
    if executable is None:
        missing("Chromium is not on the PATH: apt-get install chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def open_page(browser):
    """Opens a file. The test fails if the page logs anything, throws, opens a dialog or makes a request."""
    page, problems = browser.new_page(viewport={"width": 1400, "height": 900}), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda problem: problems.append(problem))

    def visit(path):
        page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))
        page.goto(path.as_uri())
        return page

    yield visit
    page.close()
    assert problems == []
