"""Pages in a real browser. A test fails on any error in the console that it did not expect."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.page.browsing import DESKTOP, PHONE, launch

_PATIENCE_MS = 60_000


@pytest.fixture(scope="session")
def browser():
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright, launch(playwright) as chromium:
        yield chromium


@pytest.fixture
def expected_errors():
    """Add a part of each message that the test provokes, such as "status of 404"."""
    return []


@pytest.fixture
def open_page(browser, expected_errors):
    """Opens a browser of its own on a server, whose `goto` then takes "#/search"."""
    contexts, errors = [], []

    def open_page(url, device=DESKTOP):
        contexts.append(context := browser.new_context(base_url=url, locale="en-GB", **device))
        context.set_default_timeout(_PATIENCE_MS)
        # Breaches of the content security policy are reported here too.
        context.on("console", lambda line: line.type == "error" and errors.append(line.text))
        context.on("weberror", lambda thrown: errors.append(str(thrown.error)))
        return context.new_page()

    yield open_page
    seen = list(errors)
    for context in contexts:
        context.close()
    assert [each for each in seen if not any(part in each for part in expected_errors)] == []


@pytest.fixture
def page(open_page, server):
    return open_page(server.url)


@pytest.fixture
def phone(open_page, server):
    return open_page(server.url, PHONE)
