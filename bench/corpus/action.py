"""The action for `ortmem app`. Its step is that of `--click '#go'`, and its teardown saves what the page noted.

The step does not wait for the answer: ortmem has to find the end of the work by itself.
"""

import json
import os
from pathlib import Path

from playwright.async_api import Page


async def step(page: Page) -> None:
    await page.click("#go")


async def teardown(page: Page) -> None:
    told = await page.evaluate("({ answers: corpus.answers(), runs: corpus.runs() })")
    Path(os.environ["CORPUS_ANSWERS"]).write_text(json.dumps(told))
