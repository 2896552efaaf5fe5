"""The plugin as it is installed, in a pytest of its own."""

from pathlib import Path

import pytest

from support import ROOT, slow, static

HOME = Path.home()


@pytest.fixture
def pytester(pytester, monkeypatch):
    """With the real home folder, where Playwright's browser and ortmem's cache are."""
    monkeypatch.setenv("HOME", str(HOME))
    return pytester


@pytest.mark.parametrize("pace", ["steps=4", slow("steps=12")])
def test_the_documented_example_under_xdist(pytester, embedder, pace):
    example = ROOT / "examples" / "test_memory.py"
    assert example.read_text() in (ROOT / "docs" / "ci" / "pytest.md").read_text()
    pytester.makepyfile(test_memory=example.read_text().replace("steps=12", pace))
    pytester.makepyfile(
        test_leaky="""
        def test_without_dispose(page, memory):
            page.goto("/")
            embed = lambda: (page.click("#embed"), page.locator("#done").wait_for())
            memory.assert_no_leak(embed, warmup=1, steps=3, explain=False)
        """
    )
    with static(embedder) as url:
        flags = [
            "--base-url",
            url,
            "--ortmem-ort",
            "1.20.1..1.21.0",
            "--ortmem-provider",
            "WASM",
            "--ortmem-out",
            "kept",
        ]
        done = pytester.runpytest_subprocess("-n", "2", *flags)
    done.assert_outcomes(passed=3, failed=1)
    done.stdout.fnmatch_lines(["E *AssertionError: leak of 23.1 MiB per step", "E *in worker-1 (embedder.mjs)."])
    done.stdout.fnmatch_lines(["E *Report: *kept/test_without_dispose-chromium-*/report.html", "*= ortmem =*"])
    done.stdout.fnmatch_lines_random(
        [
            "*test_embedding_leaks_nothing?chromium?: ok, clean. No leak in * steps, each of which ran *.onnx once",
            "*test_embedding_leaks_nothing?chromium?: ok, peak wasm_size * MiB",
            "*test_the_model_leaks_nothing?1.20.1-wasm?: ok, cycle on 1.20.1: leak of 4?? B per step (allowed)",
            "*test_the_model_leaks_nothing?1.21.0-wasm?: ok, cycle on 1.21.0: clean",
        ]
    )
    done.stdout.no_fnmatch_line("*bridge.py*")
    assert len(list(pytester.path.glob("kept/*/report.html"))) == 5


def test_markers_and_mistakes(pytester):
    pytester.makepyfile(
        """
        import pytest

        @pytest.mark.ortmem_budget(wasm_size="1 MiB")
        def test_page_alone(page):
            page.set_content("<script>kept = new WebAssembly.Memory({initial: 32})</script>")

        @pytest.mark.ortmem_budget(wasm_size="1 MiB")
        def test_nothing_to_measure():
            pass

        @pytest.mark.ortmem_budget(wasm_size="1 MiB")
        def test_model(ortmem):
            ortmem.run(ort="1.21.0", steps=1, warmup=0)

        def test_unsupported(ortmem):
            ortmem.assert_no_leak(ort="1.13.1", provider="webgpu")

        def test_misspelt(memory):
            memory.assert_peak(wasm_sise=1)

        class TestOwnPage:
            @pytest.fixture
            def page(self, context):
                page = context.new_page()
                page.goto("data:text/html,<script></script>")
                return page

            def test_too_late(self, page, memory):
                memory.assert_no_leak(lambda: None, warmup=0, steps=3)
        """
    )
    done = pytester.runpytest_subprocess("--strict-markers", "-n", "1")
    done.assert_outcomes(failed=5, skipped=1)
    expected = [
        "Linear memory peaked at 2.00 MiB, over its budget of 1.00 MiB.",
        "ortmem_budget has nothing to measure*",
        "E *Linear memory peaked at 16.0 MiB*",
        '*Unknown meter "wasm_sise". Did you mean "wasm_size"?',
        "E *was loaded before the probe, and has to be loaded again.",
    ]
    done.stdout.fnmatch_lines_random([*expected, "*= ortmem =*", "*test_model: FAILED*"])
    done.stdout.no_fnmatch_line("*pytest_playwright.py*")


def test_a_run_that_does_not_use_it_loads_nothing(pytester):
    pytester.makepyfile(
        """
        import sys
        import pytest

        @pytest.fixture
        def memory():
            return "the user's own"

        def test_it(memory):
            loaded = {name for name in sys.modules if name.partition(".")[0] in ("ortmem", "pandas", "aiohttp")}
            assert loaded == {"ortmem", "ortmem.util", "ortmem.util.errors", "ortmem.pytest_plugin", "ortmem.testing"}
        """
    )
    done = pytester.runpytest_subprocess()
    done.assert_outcomes(passed=1)
    done.stdout.no_fnmatch_line("*= ortmem =*")
