"""Where an application's memory went, what would give it back, and the way from there to the model verbs."""

import json
import shlex
import shutil
import zlib

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from pytest import approx

import applications
import ortmem
from ortmem.inputs.models import generated
from ortmem.storage import store
from ortmem.util.units import MIB
from support import PAGES, codes, figures, found, real_files, replayed, save_model, slow, static

MAIN = PAGES / "large" / "main.js"
MINILM_BYTES = 90_387_606
FAULTS = {
    "model-bytes-kept": "bytes",
    "model-loaded-twice": "twice",
    "unused-webgpu-build": "webgpu",
    "long-input": "long",
}
FEW = {"click": "#go", "warmup": 1, "steps": 2, "explain": False}


@pytest.fixture(scope="module")
def url():
    with static(applications.large_site()) as address:
        yield address


@pytest.fixture
def measured(tmp_path):
    def run(address, **flags):
        out = tmp_path / f"out-{len(list(tmp_path.glob('out-*')))}"
        (result,) = ortmem.app(address, out=out, **(flags if "duration" in flags else FEW | flags)).to_dict()["results"]
        parts = {each["kind"]: each["bytes"] for each in result["breakdown"]["parts"]}
        assert sum(each["bytes"] for each in result["breakdown"]["parts"]) == result["breakdown"]["total"]
        assert result["error"] or parts.get("unexplained", 0) < 0.15 * result["breakdown"]["total"]
        return result | {"folder": out}

    return run


def savings(result):
    return {each["code"]: each for each in result["savings"]}


def sizes(result, kind):
    return [each["bytes"] for each in result["breakdown"]["parts"] if each["kind"] == kind]


@pytest.mark.parametrize("flags", [{}, slow({"duration": 3})], ids=["click", "no-step"])
def test_two_sessions_a_copy_free_memory_and_an_unused_build(measured, url, flags):
    result = measured(f"{url}?webgpu&bytes&twice", **flags)
    lines = [applications.line_of(MAIN, code) for code in ("search.indexer =", "return await ort")]
    assert [(each["model"], each["made_at"][0]["line"]) for each in result["sessions"]] == [
        ("model.onnx", n) for n in lines
    ]
    crc32 = f"{zlib.crc32((applications.large_site() / 'model.onnx').read_bytes()):08x}"
    assert {(each["model_bytes"], each["crc32"], each["provider"]) for each in result["sessions"]} == {
        (MINILM_BYTES, crc32, "wasm")
    }
    assert result["sessions"][1]["shapes"].get("input_ids") == (None if flags else [1, 16])
    assert (sizes(result, "session"), sizes(result, "model-copy")) == ([approx(91e6, rel=0.02)] * 2, [MINILM_BYTES])
    assert set(savings(result)) == {"model-bytes-kept", "model-loaded-twice", "load-left-free", "unused-webgpu-build"}
    kept = savings(result)["model-bytes-kept"]
    assert (kept["held_by"], kept["at"]["line"]) == (["window", "search", "file"], applications.line_of(MAIN, "fetch("))
    assert figures(result, "account")["total"] == result["final"]["renderer_rss"]


@pytest.mark.parametrize("pace", [replayed("recorded"), slow("live")])
def test_each_saving_is_what_its_remedy_gives(measured, url, pace):
    plain = measured(url)
    pairs = {code: (measured(f"{url}?{fault}"), plain) for code, fault in FAULTS.items()}
    pairs["load-left-free"] = (plain, measured(f"{url}?external"))
    for code, (before, after) in pairs.items():
        saved = before["breakdown"]["total"] - after["breakdown"]["total"]
        assert (code, savings(before)[code]["bytes"]) == (code, approx(saved, rel=0.2))
        assert code not in savings(after)


@pytest.mark.replayed
def test_the_manuals_example(measured, url, command, documented):
    folder = measured(f"{url}?twice", duration=5)["folder"]
    folder.rename("results")
    documented("large/tabs.md", command("report", "results").stdout.replace(url, "dist"))


@pytest.mark.replayed
def test_a_passed_budget_comes_with_the_peak_and_a_remedy(measured, url):
    result = measured(f"{url}pipeline.html?minilm", budgets={"renderer_rss": "300MiB"})
    assert (result["verdict"], codes(result)[:2]) == ("over-budget", ["over-budget", "account"])
    assert found(result, "peak", during="the create", size=approx(242 * MIB, rel=0.01))
    assert found(result, "load-left-free", bytes=approx(136 * MIB, rel=0.05))
    assert result["sessions"][0]["made_at"][0]["file"] == "pipeline.html"


@pytest.mark.replayed
def test_a_tab_that_is_stopped_while_it_loads_still_has_its_account(measured, url):
    result = measured(url, max_memory="480MiB")
    assert (result["verdict"], result["sessions"][0]["live_bytes"]) == ("over-budget", None)
    assert found(result, "peak", during="the create", model="model.onnx")


@pytest.mark.parametrize("pace", [replayed("recorded"), slow("live")])
def test_which_of_whispers_models_took_what(measured, tmp_path, pace, request):
    is_live = pace == "live" or request.config.getoption("live") or request.config.getoption("record")
    site = applications.with_whisper(applications.large_site(), tmp_path / "site") if is_live else PAGES / "large"
    with static(site) as address:
        result = measured(f"{address}pipeline.html?whisper", budgets={"wasm_size": "400MiB"})
        live = {each["model"]: each["live_bytes"] / MIB for each in result["sessions"] if each["url"]}
        assert live == approx({"encoder_model.onnx": 32.6, "decoder_model_merged.onnx": 269}, rel=0.02)
        assert found(result, "peak", meter="wasm_size", during="the create", model="decoder_model_merged.onnx")
        assert result["sessions"][1]["made_at"][0]["file"] == "pipeline.html"
        if pace == "live":
            assert ortmem.advise(from_results=result["folder"], out=tmp_path / "advice").to_dict()["best"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["minilm", "vad"])
def test_advice_needs_no_other_flag(measured, url, tmp_path, name):
    with static(applications.voice_site(tmp_path)) as voice:
        tone = applications.write_tone(tmp_path / "tone.wav")
        result = (
            measured(f"{voice}?listen", microphone=tone, duration=3, explain=False)
            if name == "vad"
            else measured(f"{url}pipeline.html?minilm")
        )
        assert [each["model"] for each in result["sessions"]] == [
            "silero_vad_v5.onnx" if name == "vad" else "model.onnx"
        ]
        assert ortmem.advise(from_results=result["folder"], out=tmp_path / "advice").to_dict()["best"]


def test_a_model_that_no_url_serves_is_saved_on_request_and_run_again(measured, site, tmp_path):
    folder = shutil.copytree(site / "ort", tmp_path / "site" / "ort").parent
    (folder / "packed.bin").write_bytes(b"head" + generated.path("matmul").read_bytes())
    (folder / "index.html").write_text("""<button id=go hidden>go</button><script type=module>
        import * as ort from "./ort/ort.wasm.min.mjs";
        const bytes = new Uint8Array(await (await fetch("packed.bin")).arrayBuffer()).slice(4);
        const options = { enableCpuMemArena: true, extra: { session: { disable_prepacking: "1" } } };
        const session = await ort.InferenceSession.create(bytes, options);
        go.onclick = () => session.run({ x: new ort.Tensor(new Float32Array(3 * 512).fill(0.4321), [3, 512]) });
        go.hidden = false;</script>""")
    unsaved, saved = (measured(folder, save_models=each) for each in (False, True))
    assert not list(unsaved["folder"].rglob("*.onnx"))
    with pytest.raises(ortmem.InputError, match="--save-models"):
        ortmem.run(from_results=unsaved["folder"])
    with pytest.raises(ortmem.InputError, match="no session 2"):
        ortmem.run(from_results=saved["folder"], session=2)
    (again,) = store.read(
        ortmem.run(from_results=saved["folder"], warmup=0, steps=1, out=tmp_path / "again").folder
    ).records
    assert (again.build.version, again.trial.bundle, again.trial.model.feeds[0].dims) == ("1.22.0", "wasm", [3, 512])
    assert again.trial.options == {"enableCpuMemArena": True, "extra": {"session": {"disable_prepacking": "1"}}}


def with_ort(folder, version, *names, bundle):
    for name, content in real_files(version, *names, bundle=bundle).items():
        (folder / name).write_bytes(content)
    return folder


@pytest.mark.replayed
def test_free_linear_memory_is_told_beside_a_small_leak_and_comes_back_with_its_worker(measured, tmp_path, command):
    work = """const session = await ort.InferenceSession.create("model.onnx");
        await session.release();"""
    site = applications.write_site(
        tmp_path / "site",
        f"""const inThePage = async () => {{ const ort = await import("./ort.wasm.min.mjs"); {work} }};
        const inAWorker = () => new Promise((resolve) => {{
          const worker = new Worker("worker.mjs", {{ type: "module" }});
          worker.onmessage = () => resolve(worker.terminate());
        }});
        go.onclick = location.search ? inAWorker : inThePage;
        go.hidden = false;""",
    )
    (site / "worker.mjs").write_text(f'import * as ort from "./ort.wasm.min.mjs"; {work} postMessage(0);')
    shutil.copy(generated.path("stack"), site / "model.onnx")
    names = ("ort.wasm.min.mjs", "ort-wasm-simd-threaded.mjs", "ort-wasm-simd-threaded.wasm")
    with static(with_ort(site, "1.20.1", *names, bundle="wasm")) as address:
        staying, ending = measured(address, steps=6), measured(f"{address}?worker", steps=6)
    assert staying["verdict"] == "leak"
    assert "do that work in a worker" in command("report", staying["folder"]).stdout
    assert staying["breakdown"]["total"] - ending["breakdown"]["total"] > figures(staying, "idle-linear-memory")["size"]


@pytest.mark.replayed
def test_the_cache_of_gpu_buffers_is_told_and_goes_with_the_mode_that_is_named(measured, tmp_path):
    site = applications.write_site(
        tmp_path / "site",
        """import * as ort from "./ort.webgpu.min.mjs";
        const provider = { name: "webgpu", ...(location.search && { storageBufferCacheMode: "lazyRelease" }) };
        const session = await ort.InferenceSession.create("model.onnx", { executionProviders: [provider] });
        go.onclick = () => session.run({ x: new ort.Tensor(new Float32Array(2 ** 20), [1, 2 ** 20]) });
        go.hidden = false;""",
    )
    nodes = [
        helper.make_node("Tile", ["x", "times"], ["copies"]),
        helper.make_node("Sin", ["copies"], ["waves"]),
        helper.make_node("ReduceMax", ["waves"], ["y"], axes=[0]),
    ]
    x, y = ([(name, TensorProto.FLOAT, [1, 2**20])] for name in "xy")
    save_model(site / "model.onnx", nodes, x, y, [numpy_helper.from_array(np.array([24, 1]), "times")])
    names = ("ort.webgpu.min.mjs", "ort-wasm-simd-threaded.asyncify.mjs", "ort-wasm-simd-threaded.asyncify.wasm")
    with static(with_ort(site, "1.31.1", *names, bundle="webgpu")) as address:
        cached, emptied = measured(address), measured(f"{address}?lazy")
    saved = cached["final"]["gpu_buffers"] - emptied["final"]["gpu_buffers"]
    assert figures(cached, "idle-gpu-buffers")["size"] == approx(saved, rel=0.2)
    assert "idle-gpu-buffers" not in codes(emptied)


@pytest.mark.replayed
def test_a_run_that_does_not_fit_is_named_with_its_line_and_input(measured, too_long):
    result = measured(too_long)
    assert found(result, "death", call="run", model="model.onnx", at="index.html:3", shape="x [40000, 1]")
    assert ("smaller-inputs" in codes(result), "sessions-fitted" in codes(result)) == (True, False)


def suggested(printed, verb):
    (line,) = (line for line in printed.splitlines() if line.strip().startswith(f"ortmem {verb} "))
    return shlex.split(line)[1:]


@pytest.mark.replayed
def test_the_command_that_a_death_suggests_finds_the_input_that_fits(command, too_long):
    died = command("app", too_long, "--click", "#go", "--out", "my results")
    done = command(*suggested(died.stdout, "fit"), "--budget", "wasm_size=64MiB", "--json")
    fitted = json.loads(done.stdout)
    assert (done.returncode, fitted["grow"], 4 * fitted["largest"] ** 2) == (0, "n", approx(52 * MIB, rel=0.25))


@pytest.mark.replayed
def test_the_command_that_a_large_run_suggests_profiles_that_run(command, too_long):
    page = too_long / "index.html"
    page.write_text(page.read_text().replace("40000", "6000"))
    nodes = [
        helper.make_node("Transpose", ["x"], ["row"]),
        helper.make_node("MatMul", ["x", "row"], ["square"], name="outer"),
        helper.make_node("MatMul", ["square", "x"], ["y"]),
    ]
    save_model(too_long / "model.onnx", nodes, *([(name, TensorProto.FLOAT, ["n", 1])] for name in "xy"))
    large = command("app", too_long, "--click", "#go", "--steps", 2, "--out", "my results")
    done = command(*suggested(large.stdout, "profile"))
    assert (done.returncode, "outer" in done.stdout, "137 MiB" in done.stdout) == (0, True, True)


@pytest.mark.slow
def test_the_command_that_a_large_tab_suggests_gives_advice(command, url):
    large = command("app", f"{url}pipeline.html?minilm", "--click", "#go", "--steps", 2, "--out", "my results")
    done = command(*suggested(large.stdout, "advise"), "--json")
    assert (done.returncode, bool(json.loads(done.stdout)["best"])) == (0, True)


@pytest.fixture
def too_long(site, tmp_path):
    """An application whose one run needs 6 GiB."""
    folder = applications.write_site(
        tmp_path / "site",
        """import * as ort from "./ort/ort.wasm.min.mjs";
        const session = await ort.InferenceSession.create("model.onnx");
        go.onclick = async () => { await session.run({ x: new ort.Tensor(new Float32Array(40000), [40000, 1]) }); };
        go.hidden = false;""",
    )
    shutil.copytree(site / "ort", folder / "ort")
    nodes = [helper.make_node("Transpose", ["x"], ["row"]), helper.make_node("MatMul", ["x", "row"], ["y"])]
    save_model(
        folder / "model.onnx", nodes, [("x", TensorProto.FLOAT, ["n", 1])], [("y", TensorProto.FLOAT, ["n", "n"])]
    )
    return folder
