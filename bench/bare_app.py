"""The yardstick for an application: a Playwright script that takes its steps, and measures nothing.

    python bench/bare_app.py BROWSER FLAGS URL STEPS BUTTON ANSWER

A step clicks on BUTTON, and waits until the element ANSWER has changed and is shown.
"""

import json
import sys

from playwright.sync_api import sync_playwright

_EXPECT_AN_ANSWER = """(selector) => {
  globalThis.answered = new Promise((resolve) => {
    new MutationObserver((changes, observer) => {
      const answer = document.querySelector(selector);
      const isNew = ({ target, addedNodes }) =>
        answer.contains(target) || [...addedNodes].some((node) => node.contains(answer));
      if (answer && !answer.hidden && changes.some(isNew)) resolve(observer.disconnect());
    }).observe(document.body, { subtree: true, childList: true, characterData: true, attributes: true });
  });
}"""


def main(browser: str, flags: str, url: str, steps: str, button: str, answer: str) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser, args=json.loads(flags)).new_page()
        page.goto(url)
        page.locator(button).wait_for(timeout=120_000)
        for _ in range(int(steps)):
            page.evaluate(_EXPECT_AN_ANSWER, answer)
            page.click(button)
            page.evaluate("answered")


if __name__ == "__main__":
    main(*sys.argv[1:])
