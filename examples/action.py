from playwright.sync_api import Page, expect


def setup(page: Page) -> None:
    expect(page).to_have_title("Sentence embeddings with transformers.js")


def step(page: Page) -> None:
    page.get_by_role("button", name="Embed and dispose").click()
    expect(page.locator("#done")).to_be_visible(timeout=60_000)
