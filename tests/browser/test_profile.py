"""`ortmem profile` on real builds."""

import json

import pytest
from pytest import approx

import ortmem
from ortmem.inputs.wasm import allocator
from ortmem.inputs.wasm.module import Export, Id, Kind, Module, sized
from support import PAGES, SILERO, live_between_calls, real_files, said


@pytest.mark.replayed
def test_steady_state_allocates_in_every_run(command, tmp_path):
    done = command("profile", "--scenario", "steady-state", "--ort", "1.31.1", "--steps", 20, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    results = ortmem.load(tmp_path)
    (result,) = results.to_dict()["results"]
    assert (result["allocations_per_step"], result["frees_per_step"], result["residual"]) == (40, 40, 0)
    profile = result["profile"]
    assert [size for _, size in profile["largest_weights"]] == [2**20]
    assert sum(count for _, count in profile["sizes"]) == 40
    assert 0 < profile["latency_ms"]["median"] <= profile["latency_ms"]["p99"] <= profile["latency_ms"]["max"]
    assert profile["remedies"]["preallocated outputs"] < 40 == profile["remedies"]["the arena"]
    # While it is created, the 1 MiB of weights is there three times: as the file, as a tensor, and packed.
    at_rest = live_between_calls(tmp_path)
    assert profile["peak_live"]["create"] - at_rest == approx(2 * 2**20, rel=0.02)
    assert profile["peak_live"]["run"] - at_rest == approx(7000, rel=0.3)

    allocated = results.stacks.query("view == 'allocated'")
    assert allocated["count"].sum() == 40
    assert allocated[allocated["stack"].map(lambda stack: any("~" in frame for frame in stack))]["count"].sum() >= 28
    assert "~MatMulComputeHelper::Compute (matmul_helper.h)" in command("report", tmp_path, "--markdown").stdout
    assert not any("SafeInt" in frame for stack in results.stacks["stack"] for frame in stack)
    assert all(stack[-1].startswith("step (steady-state.mjs:") for stack in allocated["stack"])
    assert any("(wasm-core-impl.ts:" in frame for frame in allocated["stack"].iloc[0])

    speedscope = json.loads((tmp_path / "profile.speedscope.json").read_text())
    first = speedscope["profiles"][0]
    assert (first["endValue"], len(first["samples"])) == (40, len(first["weights"]))
    assert speedscope["shared"]["frames"][first["samples"][0][0]]["name"].startswith("step")


@pytest.mark.slow
def test_the_leaking_stacks_add_up_to_the_leak_in_the_proxy_worker_too(tmp_path):
    results = ortmem.profile(ort="1.20.1", proxy=True, steps=10, warmup=3, heap_text=True, out=tmp_path)
    (result,) = results.to_dict()["results"]
    leaked = results.stacks.query("view == 'leaked'")
    assert leaked["bytes"].sum() == approx(result["leaks"]["wasm_live"], rel=0.1)
    assert leaked["count"].sum() == result["leaks"]["wasm_blocks"] == 6
    assert result["allocations_per_step"] - result["frees_per_step"] == 6
    assert leaked["site"].iloc[0] == "OrtCreateSessionOptions"
    assert "ai.onnx.contrib" in result["survivors"]["strings"]


@pytest.mark.slow
def test_sessions_and_gpu_buffers_get_the_line_of_the_source(tmp_path):
    mappings = "AAAA;AAwCA;AAEA;AACA"  # lines 2 and 3 of the script are 41 and 43 of app.ts
    (tmp_path / "app.mjs.map").write_text(json.dumps({"version": 3, "sources": ["src/app.ts"], "mappings": mappings}))
    (tmp_path / "app.mjs").write_text(
        "const kept = []; export async function step(ctx) {\n"
        "  const session = await ctx.createSession();\n"
        "  kept.push(device.createBuffer({ size: 4096, usage: GPUBufferUsage.STORAGE }));\n"
        "}\nconst device = await (await navigator.gpu.requestAdapter()).requestDevice();\n"
        "//# sourceMappingURL=app.mjs.map\n"
    )
    results = ortmem.profile(scenario=tmp_path / "app.mjs", ort="1.31.1", steps=4, warmup=2, out=tmp_path / "out")
    made = results.stacks.query("view in ('sessions', 'gpu_buffers')")[["view", "site", "count", "bytes"]]
    assert made.to_numpy().tolist() == [
        ["gpu_buffers", "step (app.ts:43)", 1, 4096],
        ["sessions", "step (app.ts:41)", 1, 0],
    ]
    assert "No run()" in results.to_dict()["results"][0]["profile"]["unmeasured"]["latency"]


@pytest.mark.replayed
def test_silero_is_over_a_budget_of_no_allocations(measure, silero):
    (result,) = measure(silero, scenario="steady-state", steps=5, budgets={"allocations": 0}, **SILERO)
    assert (result["verdict"], result["allocations_per_step"], result["frees_per_step"]) == ("over-budget", 216, 216)
    assert result["residual"] == 0


@pytest.mark.slow
def test_rewriting_changes_no_bit_of_the_outputs(measure, silero):
    def hashes(model, versions, **given):
        arguments = {"scenario": PAGES / "digest.mjs", "ort": versions, **given}
        plain, counted = measure(model, **arguments), measure(model, budgets={"allocations": 1}, **arguments)
        assert all(result["residual"] == 0 and "counted_blocks" in result["peak"] for result in counted)
        assert all("counted_blocks" not in result["peak"] and "hash" in result["error"] for result in plain)
        return [[result["error"] for result in results] for results in (plain, counted)]

    for plain, counted in (hashes(None, ["1.9.0", "1.20.1"]), hashes(silero, "1.31.1", **SILERO)):
        assert plain == counted


def test_a_binary_that_is_not_understood_is_unsupported(measure, tmp_path):
    files = real_files("1.20.1")
    module = Module.parse(files["ort-wasm-simd-threaded.wasm"])
    malloc = allocator.find(module).malloc
    twin = {
        Id.FUNCTION: [bytes([module.type_numbers[malloc]])],
        Id.EXPORT: [Export("twin", Kind.FUNCTION, module.count(Kind.FUNCTION)).encode()],
        Id.CODE: [sized(module.bodies[malloc])],
    }
    files["ort-wasm-simd-threaded.wasm"] = module.extended(twin, {}).encode()
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    (result,) = measure(ort=tmp_path, budgets={"allocations": 10**6})
    assert (result["verdict"], result["allocations_per_step"]) == ("unsupported", None)
    assert "no malloc and free that can be recognised" in said(result)


@pytest.mark.slow
@pytest.mark.parametrize("bundle", ["default", "wasm", "webgpu", "all", "jspi"])
def test_every_release_is_counted_exactly(measure, bundle):
    results = measure(
        scenario="steady-state", ort="1.9.0..1.31.1", bundle=bundle, steps=3, budgets={"allocations": 999}
    )
    ran = [result for result in results if 'has no "' not in (result["error"] or "")]
    assert ran[-1]["ort"] == "1.31.1"
    assert len(ran) >= (3 if bundle == "jspi" else 15)
    assert {result["ort"]: (result["verdict"], result["residual"]) for result in ran} == {
        result["ort"]: ("clean", 0) for result in ran
    }


@pytest.mark.slow
def test_a_bisect_follows_allocations(command, tmp_path):
    # A run makes 36, 38 or 40, and a rare one makes one more, which a budget sees.
    flags = ["--scenario", "steady-state", "--budget", "allocations=37", "--json", "--out", tmp_path]
    found = json.loads(command("bisect", "--good", "1.22.0", "--bad", "1.31.1", *flags).stdout)
    counts = {result["ort"]: result["allocations_per_step"] for result in found["results"]}
    assert counts[found["good"]] <= 37 < counts[found["bad"]]
