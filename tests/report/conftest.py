import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="package")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def open_report(browser):
    """Opens a folder's report offline, and fails the test if the page asks for anything or logs an error."""
    context, complaints = browser.new_context(viewport={"width": 1280, "height": 720}, offline=True), []

    def opened(folder):
        page, address = context.new_page(), (folder / "report.html").as_uri()
        page.on("request", lambda request: request.url == address or complaints.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: complaints.append(what))
        page.goto(address)
        return page

    yield opened
    context.close()
    assert complaints == []
