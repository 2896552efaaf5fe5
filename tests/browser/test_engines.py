"""Firefox and WebKit, and what a tab does after its work."""

import json
import threading

import psutil
import pytest

import ortmem
from ortmem.util.units import MIB
from support import (
    PAGES,
    assert_the_leak_of_1_20_1,
    figures,
    found,
    linux_only,
    real_files,
    slow,
    static,
    survivors,
)

pytestmark = linux_only
OTHERS = ["firefox", "webkit"]
PROGRAMS = {"firefox": ("firefox", "Isolated Web"), "webkit": ("MiniBrowser", "WebKitWebProces")}


def test_a_leak_in_the_proxy_worker_and_no_call_in_the_background(measure, mirror, monkeypatch):
    real_files("1.20.1")
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, mirror.url)
    results = measure(ort="1.20.1", engine=OTHERS, proxy=True, steps=6)
    assert [result["engine"] for result in results] == OTHERS
    for result in results:
        assert_the_leak_of_1_20_1(result)
        assert (result["causes"][0]["source"], result["peak"]["renderer_rss"] > 100 * MIB) == ("worker-1", True)
    assert mirror.targets == []


@pytest.mark.slow
@pytest.mark.parametrize("proxy", ["--proxy", "--no-proxy"])
def test_three_engines_in_one_table(command, tmp_path, proxy):
    engines = [word for name in ("chromium", *OTHERS) for word in ("--engine", name)]
    done = command("run", "--ort", "1.20.1", "--ort", "1.21.0", *engines, proxy, "--steps", 20, "--out", "out")
    results = ortmem.load(tmp_path / "out").to_dict()["results"]
    assert [result["leaks"].get("wasm_blocks") for result in results] == [6] * 3 + [None] * 3
    assert [result["verdict"] for result in results] == ["leak"] * 3 + ["clean"] * 3
    assert len(done.stdout.splitlines()) <= 15
    titles = "cycle | cycle (firefox) | cycle (webkit)"
    if proxy == "--proxy":
        titles = "cycle (proxy) | cycle (firefox, proxy) | cycle (webkit, proxy)"
    assert f"| Version | {titles} |" in command("report", "out", "--markdown").stdout


@pytest.mark.parametrize(("engine", "victim"), [("webkit", 0), slow("firefox", 0), *(slow(name, 1) for name in OTHERS)])
def test_a_killed_browser_is_a_crash_and_the_next_trial_runs(measure, mirror, tmp_path, engine, victim):
    (tmp_path / "waiting.mjs").write_text(
        f'export const step = (_, i) => i == 2 && fetch("{mirror.url}/now").finally(() => new Promise(() => {{}}));'
    )
    mirror.files["/now"] = b""
    before, started, drivers, stop = set(psutil.Process().children(recursive=True)), [], [], threading.Event()

    def kill_when_asked():
        while not (mirror.requests or stop.wait(0.05)):
            pass
        started.extend(set(psutil.Process().children(recursive=True)) - before)
        drivers.extend(each for each in started if "run-driver" in each.cmdline())  # Playwright's, which is shared
        for process in [each for each in started if each.name().startswith(PROGRAMS[engine][victim])]:
            process.kill()

    killer = threading.Thread(target=kill_when_asked)
    killer.start()
    try:
        scenarios = [tmp_path / "waiting.mjs", PAGES / "dropping.mjs"]
        killed, next_one = measure(scenario=scenarios, engine=engine, ort="1.21.0", warmup=2, steps=4, timeout=60)
    finally:
        stop.set()
        killer.join()
    assert (killed["verdict"], ["whole browser", "tab's process"][victim] in killed["error"]) == ("crash", True)
    assert (next_one["verdict"], next_one["final"]["wasm_memories"]) == ("clean", 1)
    assert {"wasm_live", "js_heap"} & set(figures(next_one, "clean")["meters"]) == {"wasm_live"}
    assert next_one["unmeasured"]["js_heap"].startswith("ortmem cannot read it in")
    assert started
    assert not survivors([each for each in started if each not in drivers])


@pytest.mark.parametrize(
    ("engine", "how", "verdict"),
    [
        ("webkit", "for (;;) kept.push(new Uint8Array(2 ** 25).fill(1));", "over-budget"),
        slow("firefox", "for (;;) kept.push(new Uint8Array(2 ** 25).fill(1));", "over-budget"),
        slow("webkit", "for (;;);", "timeout"),
        slow("firefox", "for (;;);", "timeout"),
    ],
)
def test_a_runaway_and_a_hang(measure, tmp_path, engine, how, verdict):
    (tmp_path / "w.mjs").write_text(f"const kept = []; export function step() {{ {how} }}")
    (result,) = measure(scenario=tmp_path / "w.mjs", engine=engine, bundle="wasm", max_memory="700MiB", timeout=15)
    assert result["verdict"] == verdict


@pytest.mark.slow
@pytest.mark.parametrize("engine", OTHERS)
@pytest.mark.parametrize(("how", "leak"), [("nested", "sessions"), ("piling", "workers"), ("replaced", None)])
def test_workers(measure, engine, how, leak):
    (result,) = measure(scenario=PAGES / "workers.mjs", params={"how": how}, engine=engine, warmup=2, steps=4)
    assert (result["verdict"], result["leaks"].get(leak)) == (("leak", 1) if leak else ("clean", None))


@pytest.mark.own_browser
def test_a_missing_browser_and_a_verb_for_chromium_alone(command, monkeypatch, tmp_path):
    monkeypatch.setenv("ORTMEM_FIREFOX", "no-such-browser")
    done = command("run", "--engine", "Firefox", "--ort", "1.31.1")
    assert (done.returncode, "(from ORTMEM_FIREFOX)" in done.stderr) == (2, True)
    done = command("profile", "--engine", "webkit")
    assert (done.returncode, "only in Chromium" in done.stderr) == (2, True)


def test_work_that_goes_on_is_measured_while_idle_and_no_compiler_is_blamed(measure, tmp_path):
    (tmp_path / "w.mjs").write_text(
        "export function step() {}\n"
        "export function teardown() { setTimeout(function spin() {"
        "  for (const end = Date.now() + 20; Date.now() < end; ); setTimeout(spin); }); }"
    )
    (result,) = measure(
        scenario=tmp_path / "w.mjs", bundle="wasm", warmup=0, steps=1, idle=2, budgets={"idle_cpu": 200}
    )
    assert (result["verdict"], found(result, "busy-while-idle", is_still_busy=True)) == ("over-budget", True)
    assert found(result, "busy-while-idle", is_compiler=None, compiling=None)


def test_the_padded_file_gives_equal_outputs_and_loads_as_written(page, complaints, tmp_path):
    given = {"ort": "1.22.0", "tried": "padded-wasm", "steps": 3, "out": tmp_path}
    variants = {each["name"]: each for each in ortmem.advise("generated:matmul", **given).to_dict()["variants"]}
    name, site = "ort-wasm-simd-threaded.jsep", tmp_path / "advice"
    stock = real_files("1.22.0", "ort.min.js", f"{name}.mjs", f"{name}.wasm")
    added = variants["padded-wasm"]["download"][0] - len(stock.pop(f"{name}.wasm"))
    assert (variants["padded-wasm"]["outputs"], added) == ("equal", pytest.approx(3.9e6, rel=0.02))
    (site / "ort").mkdir()
    for file, content in stock.items():
        (site / "ort" / file).write_bytes(content)
    (site / "index.html").write_text('<link rel="icon" href="data:,"><script src="ort/ort.min.js"></script>')
    with static(site) as url:
        page.goto(url)
        loading = """async () => {
          (await import("./padded-wasm.mjs")).usePaddedWasm(ort);
          return (await (await import("./load.mjs")).load(ort)).inputNames;
        }"""
        assert (page.evaluate(loading), complaints) == (["x"], [])


@pytest.mark.slow
@pytest.mark.parametrize("version", ["1.22.0", "1.31.1"])
def test_webkits_compiler_works_on_after_the_default_bundle(measure, version):
    default, wasm = measure(scenario="after-work", engine="webkit", ort=version, bundle=["default", "wasm"])
    assert (default["verdict"], wasm["verdict"]) == ("over-budget", "clean")
    assert found(default, "busy-while-idle", is_compiler=True)
    assert default["peak"]["renderer_rss"] > 1.3 * wasm["peak"]["renderer_rss"]


@pytest.mark.slow
def test_the_release_that_brought_it(command):
    done = command(
        "bisect", "--engine", "webkit", "--scenario", "after-work", "--good", "1.20.1", "--bad", "1.22.0", "--json"
    )
    assert json.loads(done.stdout)["bad"] == "1.21.0"


@pytest.mark.slow
def test_padding_halves_the_peak(tmp_path):
    advice = ortmem.advise("generated:decoder", engine="webkit", ort="1.22.0", out=tmp_path).to_dict()
    peaks = {each["name"]: each["peak"]["renderer_rss"] for each in advice["variants"] if each["outputs"] == "equal"}
    assert max(peaks["padded-wasm"], peaks["wasm-bundle"]) <= peaks["baseline"] / 2


def test_a_worklet_that_cannot_be_read_is_not_clean(measure, tmp_path):
    (tmp_path / "kept.js").write_text("globalThis.memory = new WebAssembly.Memory({ initial: 100 });")
    (tmp_path / "w.mjs").write_text(
        "const audio = new OfflineAudioContext(1, 128, 44100);\n"
        'export const setup = () => audio.audioWorklet.addModule("./kept.js");\n'
        "export const step = async (ctx) => ctx.release(await ctx.createSession());"
    )
    (result,) = measure(scenario=tmp_path / "w.mjs", engine="firefox", bundle="wasm", warmup=1, steps=3)
    assert (result["verdict"], "worklet" in result["unmeasured"]["wasm_live"]) == ("inconclusive", True)
