"""Reading the page as a person would."""

import pytest

from tests.browser.reports import KINDS

DESKTOP = {"width": 1200, "height": 800}
PHONE = {"width": 375, "height": 667}
each_kind = pytest.mark.parametrize("kind", KINDS)
each_packing = pytest.mark.parametrize("packed", [False, True], ids=["inline", "packed"])


def ready(page):
    page.wait_for_function("() => document.body.classList.contains('ready')")


def shown(page):
    """The ids of the findings in the list."""
    return page.locator("#list [id]").evaluate_all("found => found.map(each => each.id.slice(2))")


def texts(page, selector):
    """Of the visible elements, each on one line."""
    found = page.locator(selector).evaluate_all(
        "found => found.filter(each => each.checkVisibility()).map(each => each.innerText)"
    )
    return [" ".join(each.split()) for each in found]


def text(page, selector):
    return " ".join(texts(page, selector))


def pods(page):
    return texts(page, "#pods [data-s=Pod]")


def row_of(page, section, name):
    (row,) = (each for each in texts(page, f"#{section} tbody tr") if each.startswith(f"{name} "))
    return row


def start_printing(page):
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
