"""One browser for all tests of the page, and one file for each report."""

from contextlib import ExitStack
from functools import cache
from itertools import count
from unittest.mock import patch

import pytest
from playwright.sync_api import sync_playwright

from auditor.report import formats
from tests.browser import reports
from tests.browser.page import DESKTOP, ready
from tools.install import chromium

_VISITS = count()


@pytest.fixture(scope="package")
def tab():
    """A page with scripts or without, and its errors and requests. A new one is slow to start."""

    @cache
    def start(script):
        clipboard = ["clipboard-read", "clipboard-write"]
        page = browser.new_context(permissions=clipboard, java_script_enabled=script).new_page()
        events = []
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(str(error)))
        page.on("request", lambda request: events.append(request.url))
        return page, events

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium())
        yield start


@pytest.fixture(scope="package")
def rendered(tmp_path_factory):
    @cache
    def url(name, packed):
        file, report = tmp_path_factory.mktemp("page") / "report.html", reports.get(name)
        with ExitStack() as limits:
            if packed:
                limits.enter_context(
                    patch("auditor.report.formats._page.findings.INLINE_FINDINGS", 0)
                )
                limits.enter_context(patch("auditor.report.formats._page.assets.PLAIN_BYTES", 0))
            file.write_text(formats.render("html", report), encoding="utf-8")
        return file.as_uri()

    return url


@pytest.fixture
def show(tab, rendered):
    """Opens a report, and afterwards holds it to no errors and no requests."""
    opened = []

    def open_report(name, fragment="", *, size=DESKTOP, packed=False, script=True):
        url, (page, events) = rendered(name, packed), tab(script)
        opened.append((url, events))
        page.set_viewport_size(size)
        page.emulate_media(media="null", color_scheme="light")
        page.goto(f"{url}?{next(_VISITS)}{fragment}")  # another query, so that it loads anew
        if script:
            ready(page)
        return page, reports.get(name)

    yield open_report
    own = ("blob:", *(url for url, _ in opened))
    complaints = [event for _, events in opened for event in events if not event.startswith(own)]
    for _, events in opened:
        events.clear()
    assert complaints == []
