"""Popups, shared workers and service workers, which Playwright would start before the probe is in them."""

import asyncio

import pytest

import ortmem
from applications import write_site
from ortmem.measure.engines.chromium.cdp import evaluate
from ortmem.measure.engines.chromium.playwright_proxy import PlaywrightProxy
from ortmem.measure.engines.chromium.realms import Realms
from support import codes, found, slow, static

ONE_STEP = {"warmup": 0, "steps": 1, "explain": False, "timeout": 15}
TELLING = 'new BroadcastChannel("started").postMessage("ortmemProbe" in self);'
STARTS = {
    "popup": 'open("popup.html")',
    "popup with no opener": 'open("popup.html", "", "noopener")',
    "written popup": f"open().document.write(`<script>{TELLING}<\\/script>`)",
    "shared worker": 'self.worker = new SharedWorker("eager.js")',
    "service worker": 'navigator.serviceWorker.register("eager.js")',
}
SOURCES = {"popup": "popup-1", "shared worker": "shared-worker-1", "service worker": "service-worker-1"}


def site_that_starts(kinds, tmp_path):
    """Its button appears once each has started. It throws if one had no probe by then."""
    starting = "".join(f"{STARTS[kind]}; hadProbe.push(await started());" for kind in kinds)
    site = write_site(
        tmp_path / "site",
        f"""self.starting = Promise.withResolvers();
        const channel = new BroadcastChannel("started"), hadProbe = [];
        const started = () => new Promise((resolve) => (channel.onmessage = ({{ data }}) => resolve(data)));
        {starting}
        starting.resolve();
        go.onclick = () => (go.title = hadProbe.join());
        go.hidden = false;
        if (hadProbe.includes(false)) throw Error(`had the probe: ${{hadProbe}}`);""",
    )
    memory = f"self.memory = new WebAssembly.Memory({{ initial: 16 }}); {TELLING}"
    (site / "eager.js").write_text(memory)
    (site / "popup.html").write_text(f"<script>{memory}</script>")
    return site


def measure(site, tmp_path, **asked):
    return ortmem.app(site, out=tmp_path / "out", **{"click": "#go", **asked}).to_dict()["results"][0]


@pytest.fixture
def hesitant(monkeypatch):
    """ortmem takes far longer than Playwright to turn to a new realm, as it may on busy cores."""
    send_probe = Realms._send

    async def later(realms, realm, commands):
        await asyncio.sleep(0.3 * (realm is not realms.page))
        return await send_probe(realms, realm, commands)

    monkeypatch.setattr(Realms, "_send", later)


def test_the_probe_is_first_in_each_however_slow_ortmem_is(hesitant, tmp_path):
    result = measure(site_that_starts(STARTS, tmp_path), tmp_path, **ONE_STEP)
    assert (result["error"], result["final"]["wasm_size"]) == (None, 4 * 2**20)
    assert "js_heap" not in result["unmeasured"]


def test_in_a_tests_own_browser_the_probe_is_first_in_popups(hesitant, memory, page, tmp_path):
    with static(site_that_starts([kind for kind in STARTS if "popup" in kind], tmp_path)) as url:
        page.goto(url)
        page.click("#go")
        assert page.get_attribute("#go", "title") == "true,true,true"
        assert memory.sample()["wasm_size"] == 2 * 2**20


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
    result = measure(site, tmp_path, steps=3)
    assert [(cause["source"], cause["bytes_per_step"], cause["made_at"][0]["file"]) for cause in result["causes"]] == [
        ("popup-1", 8192, "popup.html"),
        ("shared-worker-1", 4096, "shared.js"),
    ]
    assert "endless-work" not in codes(result)


def test_a_worklet_and_a_service_worker_are_read(site, tmp_path):
    meters = measure(site, tmp_path, click="#helpers", **ONE_STEP)["final"]
    assert (meters["wasm_size"], meters["workers"], "wasm_live" in meters) == (2 * 2**20, 0, False)


def test_a_service_worker_that_is_unregistered_is_not_kept_alive(tmp_path):
    site = write_site(
        tmp_path / "site",
        """go.onclick = async () => {
          go.hidden = true;
          const registration = await navigator.serviceWorker.register(`eager.js?${Math.random()}`);
          const worker = registration.installing;
          while (worker.state !== "activated") await new Promise((done) => (worker.onstatechange = done));
          await registration.unregister();
          setTimeout(() => (go.hidden = false), 50);
        };
        go.hidden = false;""",
    )
    (site / "eager.js").write_text("self.memory = new WebAssembly.Memory({ initial: 16 });")
    result = measure(site, tmp_path, wait_for="#go", warmup=0, steps=6, explain=False)
    assert result["final"].get("wasm_size", 0) <= 2**20


@pytest.mark.parametrize("kind", [slow("popup"), "shared worker", slow("service worker")])
def test_what_starts_before_the_probe_is_not_taken_as_read(kind, tmp_path, monkeypatch):
    send_probe = Realms._send

    async def too_late(realms, realm, commands):
        if realm is not realms.page:
            await realm.session.ask("Runtime.runIfWaitingForDebugger")
            await evaluate(realms.page.session, "starting.promise")
        return await send_probe(realms, realm, commands)

    monkeypatch.setattr(Realms, "_send", too_late)
    monkeypatch.setattr(PlaywrightProxy, "hold", lambda *_, **__: None)
    result = measure(site_that_starts([kind], tmp_path), tmp_path, ignore_error="had the probe", **ONE_STEP)
    assert found(result, "blind", reason=f"{SOURCES[kind]} started before the probe")
    assert {"wasm_size", "wasm_live", "js_heap"} <= result["unmeasured"].keys() - result["final"].keys()


def test_a_tests_browser_that_cannot_tell_what_came_first(memory, page, tmp_path, monkeypatch):
    monkeypatch.setattr("ortmem.measure.engines.chromium.realms._FIRST_TO_TELL", 999)
    with static(site_that_starts(["shared worker"], tmp_path)) as url:
        page.goto(url)
        page.click("#go")
        assert "wasm_size" not in memory.sample()
