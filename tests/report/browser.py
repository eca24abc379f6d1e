"""Headless Chromium, from the system's own package."""

import shutil
from contextlib import contextmanager

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    assert program, "Chromium is missing: run .ci/install/dashboards.sh"
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=QUIET) as browser,
    ):
        yield browser


@contextmanager
def open_report(browser, path, width=1280, height=900):
    """The page once it is drawn. A script error, a blocked load or any request fails the block."""
    errors = []
    with browser.new_context(viewport={"width": width, "height": height}, offline=True) as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.on("pageerror", errors.append)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on(
            "request",
            lambda sent: sent.url.startswith(("file:", "data:", "blob:")) or errors.append(sent.url),
        )
        page.goto(path.as_uri())
        try:
            settle(page)
            yield page
        finally:
            assert not errors, errors


def search(page, text):
    page.fill("#search", text)
    settle(page)


def settle(page):
    page.wait_for_selector("body[aria-busy=false]")
