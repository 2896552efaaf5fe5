"""The `memory` fixture, used here as a user would, on leaks and look-alikes under a strict CSP."""

import pytest
from pytest import approx

from support import codes, slow, static

FEW = {"warmup": 2, "steps": 4, "explain": False}
ANY_LEAK = dict.fromkeys(("wasm_live", "js_heap", "array_buffers", "gpu_buffers", "sessions", "workers"), "1 GiB")


@pytest.fixture(scope="module")
def url(site):
    with static(site) as address:
        yield address


@pytest.fixture
def page(page, url):
    """Loads the application before `memory` is made."""
    page.goto(url)
    return page


def click(name):
    def action(page):
        page.click(f"#{name}")
        page.locator("#done").wait_for()

    return action


@pytest.mark.parametrize("name", [slow("clean"), "cache", slow("one-off"), slow("replaced"), slow("noisy")])
def test_a_look_alike_is_clean(memory, name):
    assert memory.assert_no_leak(click(name), steps={"replaced": 3, "clean": None}.get(name, 20))["verdict"] == "clean"


@pytest.mark.parametrize(
    ("name", "meter", "size", "within", "pace"),
    [
        ("unreleased", "wasm_live", 1_081_932, 0.01, FEW),
        ("array", "js_heap", 65_729, 0.05, {"steps": 10, "explain": False}),
        slow("malloc", "wasm_live", 65_543, 0.01, FEW),
        ("gpu", "gpu_buffers", 8192, 0, FEW),
        ("opaque-leak", "wasm_live", 1_081_932, 0.01, FEW),
    ],
)
def test_a_leak_has_its_size(memory, name, meter, size, within, pace):
    judged = [meter] if name == "opaque-leak" else []
    result = memory.assert_no_leak(click(name), allow=ANY_LEAK, meters=judged, **pace)
    assert (result["verdict"], result["leaks"][meter]) == ("leak", approx(size, rel=within))


@pytest.mark.parametrize("name", [slow("frame"), "foreign-frame"])
def test_the_frame_that_grows_is_named(memory, name):
    with pytest.raises(AssertionError, match=r"in frame-1 \(frame.html\)"):
        memory.assert_no_leak(click(name), **FEW)
    assert memory.samples.query("meter == 'wasm_live'")["source"].unique().tolist() == ["frame-1"]


def test_workers_pile_up_and_the_probe_is_first_in_each(memory):
    with pytest.raises(AssertionError, match="14 workers were never ended"):
        memory.assert_no_leak(click("piling"), steps=4, explain=False)
    assert memory.sample()["wasm_size"] == 14 * 2**20


def test_a_module_without_dlmalloc_is_clean_only_if_the_meters_are_named(memory):
    with pytest.raises(AssertionError, match=r"(?s)^inconclusive.*not recognise the allocator.* 10.0 MiB"):
        memory.assert_no_leak(click("opaque"), steps=3)
    result = memory.assert_no_leak(click("opaque"), meters=["wasm_live"], **FEW)
    assert "opaque" in codes(result)
    with pytest.raises(AssertionError, match="wasm_live was not measured"):
        memory.assert_peak(wasm_live="1 GiB")


def test_the_peak_of_a_worker_that_has_gone(page, memory):
    click("passing")(page)
    assert "wasm_size" not in memory.sample()
    memory.assert_peak(wasm_size="16 MiB")
    with pytest.raises(AssertionError, match=r"Linear memory peaked at 16.0 MiB, over its budget"):
        memory.assert_peak(wasm_size="15 MiB")
    with pytest.raises(AssertionError, match="gpu_buffers was not measured"):
        memory.assert_peak(gpu_buffers="1 GiB")


def test_an_allowance_covers_only_what_it_names(memory):
    with pytest.raises(AssertionError, match="never released"):
        memory.assert_no_leak(click("unreleased"), allow={"wasm_live": "2 MB"}, **FEW)
    with pytest.raises(AssertionError, match=r"leak of 64.0 KiB"):
        memory.assert_no_leak(click("malloc"), allow={"wasm_live": "63 KiB"}, **FEW)


def test_an_action_that_reloads_or_fails(page, memory):
    def again():
        page.reload()
        click("unreleased")(page)

    assert memory.assert_no_leak(again, warmup=1, steps=3, meters=["sessions"])["final"]["sessions"] == 1
    with pytest.raises(ZeroDivisionError):
        memory.assert_no_leak(lambda: 1 / 0)
    assert memory.sample()["sessions"] == 1
