import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.servers import need


@pytest.fixture(scope="module")
def browser():
    need("chromium")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """The test fails if the console shows an error that it has not taken out of `page.errors`."""
    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.errors = []
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("console", lambda said: said.type == "error" and page.errors.append(said.text))
        yield page
        assert page.errors == []
