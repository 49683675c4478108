import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 120_000


@pytest.fixture(scope="module")
def browser(tool):
    program = tool("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def tab(browser):
    """An error, a dialog or a request for anything else fails the test."""
    tab, mishaps = browser.new_page(viewport={"width": 1300, "height": 1200}), []
    tab.on("pageerror", lambda error: mishaps.append(error))
    tab.on("dialog", lambda dialog: mishaps.append(dialog.message))
    tab.on("console", lambda line: line.type == "error" and mishaps.append(line.text))
    tab.on("request", lambda to: to.is_navigation_request() or mishaps.append(to.url))
    expect.set_options(timeout=PATIENCE_MS)
    tab.set_default_timeout(PATIENCE_MS)
    yield tab
    tab.close()
    assert mishaps == []
