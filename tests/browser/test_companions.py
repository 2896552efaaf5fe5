"""Popups, shared workers and service workers, which can start before the probe is in them."""

import pytest

import ortmem
from applications import write_site
from ortmem.measure.engines.chromium.cdp import evaluate
from ortmem.measure.engines.chromium.realms import Realms
from support import codes, found

ONE_STEP = {"warmup": 0, "steps": 1, "explain": False, "timeout": 15}
STARTS = {
    "popup-1": 'open("popup.html"); await new Promise((resolve) => (onmessage = resolve));',
    "shared-worker-1": """self.worker = new SharedWorker("eager.js");
        await new Promise((resolve) => (worker.port.onmessage = resolve));""",
    "service-worker-1": 'await navigator.serviceWorker.register("eager.js"); await navigator.serviceWorker.ready;',
}


def with_the_probe_first(site, folder, **asked):
    """On busy cores, about one such worker in 25 starts before the probe, and the result says so."""
    for attempt in range(4):
        (result,) = ortmem.app(site, out=folder / str(attempt), **asked).to_dict()["results"]
        if not result["unmeasured"].get("js_heap", "").endswith("started before the probe"):
            return result
    pytest.fail("The probe came too late four times in a row.")


def after_starting(source, tmp_path):
    site = write_site(
        tmp_path / "site",
        f"""self.starting = Promise.withResolvers();
        {STARTS[source]}
        starting.resolve();
        go.onclick = () => (go.title = "clicked");
        go.hidden = false;""",
    )
    memory = "self.memory = new WebAssembly.Memory({ initial: 16 });"
    (site / "eager.js").write_text(f"{memory} self.onconnect = (event) => event.ports[0].postMessage(0);")
    (site / "popup.html").write_text(f"<script>{memory} opener.postMessage(0)</script>")
    return ortmem.app(site, click="#go", out=tmp_path / "out", **ONE_STEP).to_dict()["results"][0]


def test_a_popup_and_a_shared_worker_are_read(tmp_path):
    site = write_site(
        tmp_path / "site",
        """const worker = new SharedWorker("shared.js"), popup = open("popup.html");
        await new Promise((resolve) => (onmessage = resolve));
        go.onclick = () => (worker.port.postMessage(0), popup.postMessage(0));
        go.hidden = false;""",
    )
    keeping = "() => kept.push(new ArrayBuffer({}))"
    (site / "shared.js").write_text(f"kept = []; onconnect = (e) => (e.ports[0].onmessage = {keeping.format(4096)});")
    (site / "popup.html").write_text(
        "<script>onmessage = () => void URL.createObjectURL(new Blob([new ArrayBuffer(8192)]));"
        "opener.postMessage(0)</script>"
    )
    result = with_the_probe_first(site, tmp_path, click="#go", steps=3)
    assert [(cause["source"], cause["bytes_per_step"], cause["made_at"][0]["file"]) for cause in result["causes"]] == [
        ("popup-1", 8192, "popup.html"),
        ("shared-worker-1", 4096, "shared.js"),
    ]
    assert "endless-work" not in codes(result)


def test_a_worklet_and_a_service_worker_are_read(site, tmp_path):
    meters = with_the_probe_first(site, tmp_path, click="#helpers", **ONE_STEP)["final"]
    assert (meters["wasm_size"], meters["workers"], "wasm_live" in meters) == (2 * 2**20, 0, False)


@pytest.mark.parametrize("source", STARTS)
def test_what_starts_before_the_probe_is_not_taken_as_read(source, tmp_path, monkeypatch):
    put_probe = Realms._put_probe

    async def too_late(realms, *arguments):
        await evaluate(realms.page.session, "starting.promise")
        await put_probe(realms, *arguments)

    monkeypatch.setattr(Realms, "_put_probe", too_late)
    result = after_starting(source, tmp_path)
    assert found(result, "blind", reason=f"{source} started before the probe")
    assert {"wasm_size", "wasm_live", "js_heap"} <= result["unmeasured"].keys() - result["final"].keys()


def test_a_browser_that_cannot_tell_what_came_first(tmp_path, monkeypatch):
    monkeypatch.setattr("ortmem.measure.engines.chromium.realms._FIRST_TO_TELL", 999)
    result = after_starting("shared-worker-1", tmp_path)
    assert result["unmeasured"]["wasm_size"].startswith("shared-worker-1 ")
    assert "wasm_size" not in result["final"]
