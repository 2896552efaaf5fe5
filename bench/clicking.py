"""The tests that time the `memory` fixture. pytest-playwright's --base-url names a page with a button #tidy."""

from typing import Any

import pytest
from playwright.sync_api import BrowserType, Page

from ortmem.measure.engines.chromium.find import first_that_starts

STEPS, WARMUP = 20, 10


@pytest.fixture(scope="session")
def browser_type_launch_args(browser_type: BrowserType) -> dict[str, Any]:
    """Both tests get the browser that ortmem would start."""
    return {"executable_path": first_that_starts(browser_type)}


def test_bare(page: Page) -> None:
    page.goto("/")
    for _ in range(WARMUP + STEPS):
        page.click("#tidy")


def test_measured(page: Page, memory: Any) -> None:
    page.goto("/")
    memory.assert_no_leak(lambda: page.click("#tidy"), steps=STEPS, warmup=WARMUP)
