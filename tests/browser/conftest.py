import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=20_000)


@pytest.fixture
def browser():
    """For one test only: while Playwright runs, Django takes this thread for an event loop's and refuses queries."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def console_errors():
    errors = []
    yield errors
    assert errors == []


@pytest.fixture
def tab(cluster, browser, console_errors):
    """Signed in to `cluster`, and on the overview."""
    page = browser.new_context(base_url=cluster.url, timezone_id="Asia/Tokyo", locale="en-US").new_page()
    page.on("console", lambda message: message.type == "error" and console_errors.append(message.text))
    page.on("pageerror", lambda error: console_errors.append(str(error)))
    page.goto(cluster.sign_in_link())
    yield page
    page.context.close()
