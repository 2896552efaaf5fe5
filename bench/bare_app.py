"""The yardstick for an application: a Playwright script that takes its steps, and measures nothing.

python bench/bare_app.py BROWSER FLAGS URL STEPS
"""

import json
import sys

from playwright.sync_api import sync_playwright

_ANSWERED = """() => {
  globalThis.answered = new Promise((resolve) => {
    new MutationObserver((_, observer) => resolve(observer.disconnect())).observe(document.querySelector("output"), {
      subtree: true,
      childList: true,
      characterData: true,
    });
  });
}"""


def main(browser: str, flags: str, url: str, steps: str) -> None:
    """Searches on tests/pages/finder, and waits for each answer."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser, args=json.loads(flags)).new_page()
        page.goto(url)
        page.locator("#suggest").wait_for()
        for _ in range(int(steps)):
            page.evaluate(_ANSWERED)
            page.click("#suggest")
            page.evaluate("answered")


if __name__ == "__main__":
    main(*sys.argv[1:])
