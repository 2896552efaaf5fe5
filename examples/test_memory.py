import pytest


def embed(page):
    page.locator("#embed-and-dispose").click()
    page.locator("#done").wait_for()


@pytest.mark.ortmem_budget(wasm_size="256 MiB")
def test_embedding_leaks_nothing(page, memory):
    page.goto("/")
    memory.assert_no_leak(embed, steps=12)
    assert memory.sample()["sessions"] == 0


@pytest.mark.ortmem_allow(wasm_live="1 KiB")  # ort-web 1.14 to 1.20 leak about 500 B a session
def test_the_model_leaks_nothing(ortmem):
    ortmem.assert_no_leak("generated:matmul", steps=12)
