"""Renew the README's picture from the sample report."""

from pathlib import Path

from playwright.sync_api import sync_playwright

from tools.install import chromium

_ROOT = Path(__file__).parents[1]


def main() -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium())
        page = browser.new_page(viewport={"width": 1200, "height": 960})
        page.goto((_ROOT / "reports/sample/report.html").resolve().as_uri())
        page.wait_for_selector("body.ready")
        page.screenshot(path=_ROOT / "docs/report.png")


if __name__ == "__main__":
    main()
