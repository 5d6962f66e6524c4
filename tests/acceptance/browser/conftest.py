"""Chromium, and people who are signed in to the console with it."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.acceptance.browser.keyboard import leave
from tests.support.console import Console
from tests.support.deployment import PASSWORD

# Chromium looks for its maker's services unless it is told not to.
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=30_000)


# Playwright's event loop holds the main thread, so it must end before tests that run their own.
@pytest.fixture(scope="package")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=QUIET) as running,
    ):
        yield running


@pytest.fixture
def console(database_url, builder):
    """One that allows webhooks to the test's own servers."""
    with Console(database_url, builder, allowed_networks=["127.0.0.1/32"]) as running:
        yield running


@pytest.fixture
def visit(browser, console):
    """Opens a one-time link in a browser of its own.

    No page may break its script or its security policy, fail on the server, or fetch from anywhere else.
    """
    contexts, faults = [], []

    def note(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    def open_link(name, role="moderator", *, token=None, **options):
        options.setdefault("viewport", {"width": 1366, "height": 768})
        contexts.append(browser.new_context(base_url=console.url, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", note)
        page.on("request", lambda request: request.url.startswith(console.url) or faults.append(request.url))
        page.on("response", lambda response: response.status != 500 or faults.append(response.url))
        page.goto(f"/welcome?token={token or console.invitation(name, role)}")
        if page.locator("[name=name]").is_editable():
            page.fill("[name=name]", name)
        page.fill("[name=password]", PASSWORD)
        leave(page, "Enter")
        return page

    yield open_link
    for context in contexts:
        context.close()
    assert faults == []
