"""The line that a leak comes from, and what holds it."""

import json
import shutil

import pytest
from pytest import approx

import ortmem
from applications import line_of, write_site
from ortmem.measure.engines.chromium import snapshots
from support import PAGES, codes, figures, found, npm_files, said, slow, static

SOURCE = PAGES / "search" / "src"
BUGS = {
    "dispose": ("wasm_live", "made_at", "worker.js", "await pipeline("),
    "listener": ("listeners", "made_at", "Search.jsx", "addEventListener"),
    "canvas": ("canvases", "made_at", "Results.jsx", "getContext"),
    "list": ("dom_nodes", "kept_at", "Results.jsx", "earlierLists.push"),
    "url": ("blobs", "made_at", "Results.jsx", "createObjectURL"),
}


def measure_search(search, tmp_path, bugs, **pace):
    with static(search) as url:
        results = ortmem.app(f"{url}?{'&'.join(bugs)}", click="#search", wait_for="#done", out=tmp_path, **pace)
    return results.to_dict()["results"][0]


def first_cause(result, meter):
    return next(cause for cause in result["causes"] if cause["meter"] == meter)


def assert_causes_add_up(result):
    for meter, rate in result["leaks"].items():
        if parts := [cause for cause in result["causes"] if cause["meter"] == meter]:
            assert sum(cause["bytes_per_step"] or cause["count_per_step"] for cause in parts) == approx(rate, rel=0.1)


@pytest.mark.parametrize("bugs", [list(BUGS), *(slow([bug]) for bug in BUGS)], ids="+".join)
def test_each_bug_of_a_react_build_has_its_line(search, tmp_path, bugs):
    result = measure_search(search, tmp_path, bugs, steps=4)
    for meter, key, file, code in map(BUGS.get, bugs):
        line = first_cause(result, meter)[key]
        line = line[0] if key == "made_at" else line
        assert (line["file"], line["line"]) == (f"src/{file}", line_of(SOURCE / file, code))
        assert f"src/{file}:{line['line']}" in said(result)
    assert_causes_add_up(result)
    if len(bugs) > 1:
        assert result["findings"][0].startswith("Each step leaves one InferenceSession behind: 1.50 MiB a step")
        assert "Call dispose() on the pipeline" in result["findings"][0]
        assert first_cause(result, "array_buffers")["held_by"] == [
            "window",
            'listeners["rerank"]',
            "closure",
            "embedding",
        ]
        assert first_cause(result, "wasm_live")["made_at"][0]["function"] == "load"
        assert result["environment"]["ort_version"].startswith("1.22.0-dev.")
        assert "`overlapping-runs`" in figures(result, "ort-version")["others"]


@pytest.mark.replayed
def test_the_react_build_without_them_is_clean(search, tmp_path):
    result = measure_search(search, tmp_path, [], steps=12)
    assert (result["verdict"], result["causes"]) == ("clean", [])


def test_several_holders_are_told_apart_and_tracing_changes_no_figure(measure):
    workload = PAGES / "holders.mjs"
    traced, plain = (measure(scenario=workload, bundle="wasm", steps=12, explain=each)[0] for each in (True, False))
    assert (traced["verdict"], traced["leaks"]) == (plain["verdict"], approx(plain["leaks"], rel=0.05))
    assert (traced["steps"], traced["peak"]["blobs"]) == (12, plain["peak"]["blobs"])
    named = [cause for cause in traced["causes"] if cause["made_at"]]
    assert [(cause["made_at"][0]["function"], cause["held_by"], cause["bytes_per_step"]) for cause in named] == [
        ("speak", [], approx(70_000 / 3, rel=0.01)),
        ("record", ["module", "takes", "[]"], approx(20_000, rel=0.01)),
        ("poll", ["window", "setInterval()", "closure", "frame"], 9000),
        ("poll", ["window", "setInterval()"], approx(100, abs=60)),
        ("link", ["module", "list", "next", "values"], approx(8000, rel=0.1)),
        ("update", ["module", "state", "items", "[]"], approx(5000, rel=0.1)),
        ("remember", ["module", "cache", "[]"], approx(3000, rel=0.1)),
    ]
    assert f"holders.mjs:{line_of(workload, 'setInterval')}" in traced["findings"][2]
    assert named[1]["count_per_step"] == 1  # although its holder also replaces a thing of another kind
    assert_causes_add_up(traced)


def test_a_session_in_the_proxy_worker_is_traced_across_the_message(measure):
    (result,) = measure(scenario="never-released", bundle="wasm", proxy=True, warmup=2, steps=3, explain=True)
    cause = result["causes"][0]
    assert (cause["what"], cause["source"], cause["owner"]) == ("InferenceSession", "worker-1", "application")
    assert cause["made_at"][0]["code"] == "const session = await ctx.createSession();"


def test_another_librarys_blocks_have_the_call_that_left_them(measure, tmp_path):
    shutil.copytree(npm_files("sql.js@1.17.0", "dist/sql-wasm.js", "dist/sql-wasm.wasm"), tmp_path / "w")
    workload = shutil.copy(PAGES / "sessions.mjs", tmp_path / "w")
    (result,) = measure(scenario=workload, params={"how": "sql"}, bundle="wasm", warmup=25, steps=8, explain=True)
    (cause,) = result["causes"]
    assert (cause["owner"], cause["bytes_per_step"]) == ("sql-wasm.wasm", approx(1496, abs=16))
    assert "prepare(" in cause["made_at"][0]["code"]


@pytest.mark.replayed
def test_the_release_that_fixed_a_leak_comes_from_the_table(measure):
    (result,) = measure(ort="1.20.1", steps=5, explain=True)
    (cause,) = result["causes"]
    assert (cause["held_by"], cause["fixed_in"]) == (["a global inside ort-web"], "1.21.0")
    assert found(result, "known-leak", first="1.14.0", last="1.20.1", fixed_in="1.21.0")


@pytest.mark.parametrize(
    ("own", "leaks"), [slow("", {}), ("kept.push(new ArrayBuffer(2048));", {"array_buffers": 2048})]
)
def test_what_an_element_handle_keeps_is_no_leak_and_hides_none(tmp_path, own, leaks):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "index.html").write_text(f"""<button id=go>go</button><div id=out></div><script>
        const kept = [];
        go.onclick = () => {{
          const embedding = new Float32Array(65536);
          out.replaceChildren(Object.assign(document.createElement("p"), {{ id: "done", textContent: "done" }}));
          done.onclick = () => embedding; {own}
        }};</script>""")
    (tmp_path / "act.py").write_text(
        "async def step(page):\n await page.click('#go')\n await page.wait_for_selector('#done')"
    )
    results = ortmem.app(tmp_path / "site", action=tmp_path / "act.py", steps=4, snapshots=True, out=tmp_path / "out")
    (result,) = results.to_dict()["results"]
    assert (result["verdict"], result["leaks"]) == ("leak" if leaks else "clean", leaks)
    assert "inspectors" in codes(result)
    before, after = (
        results.folder / "trials" / result["trial"] / f"page-{each}.heapsnapshot" for each in ("before", "after")
    )
    assert len(snapshots.read(before)) == json.loads(before.read_text())["snapshot"]["node_count"]
    assert json.loads(after.read_text())["trace_tree"]


def test_a_minified_script_without_a_map_gives_its_position(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "index.html").write_text("<button id=go>go</button><script src=app.js></script>")
    script = f"/*{'x' * 500}*/go.onclick=()=>URL.createObjectURL(new Blob(['a']))"
    (tmp_path / "site" / "app.js").write_text(script)
    (result,) = ortmem.app(tmp_path / "site", click="#go", warmup=1, steps=3, out=tmp_path / "out").to_dict()["results"]
    assert f"made at app.js:1:{script.index('createObjectURL') + 1}" in result["findings"][0]
    assert found(result, "no-source-map", file="app.js")


def test_a_failure_while_tracing_leaves_the_verdict(measure, tmp_path):
    (tmp_path / "w.mjs").write_text(
        "const kept = []; export function step(_, i) { if (i > 14) throw 'late'; kept.push(new ArrayBuffer(4096)); }"
    )
    (result,) = measure(scenario=tmp_path / "w.mjs", bundle="wasm", steps=4, explain=True)
    assert (result["verdict"], result["leaks"], result["error"]) == ("leak", {"array_buffers": 4096}, None)
    assert found(result, "untraced", reason="late")


def test_a_profile_of_an_application(site, tmp_path):
    results = ortmem.profile(site, click="#unreleased", wait_for="#done", warmup=2, steps=4, out=tmp_path)
    (result,) = results.to_dict()["results"]
    leaked = results.stacks.query("view == 'leaked'")
    assert (result["residual"], leaked["bytes"].sum()) == (0, approx(result["leaks"]["wasm_live"], rel=0.05))
    assert any("OrtCreateSession" in stack for stack in leaked["stack"])
    assert "session.mjs:" in results.stacks.query("view == 'sessions'")["site"].iloc[0]


@pytest.mark.slow
def test_a_million_objects(measure, tmp_path):
    (tmp_path / "w.mjs").write_text(
        "const old = Array.from({ length: 1e6 }, (_, i) => ({ i }));\n"
        "export function step(_, i) { old[i].scores = new Array(2000).fill(1); }"
    )
    (result,) = measure(scenario=tmp_path / "w.mjs", bundle="wasm", steps=12, explain=True)
    assert result["causes"][0]["held_by"] == ["module", "old", "[]", "scores"]


@pytest.mark.slow
def test_an_object_keeps_its_line_after_many_quick_steps(tmp_path):
    (tmp_path / "index.html").write_text("<button id=go>go</button><script src=a.js></script>")
    (tmp_path / "a.js").write_text(
        "const kept = []; let recent = [];\n"
        "const keep = () => kept.push(new Uint8Array(65536));\n"
        "go.onclick = () => { recent = [recent.at(-1), Array.from({ length: 2e4 }, (_, i) => ({ i }))]; keep(); };"
    )
    (result,) = ortmem.app(tmp_path, click="#go", steps=12, out=tmp_path / "out").to_dict()["results"]
    assert result["findings"][0].startswith("Each step leaves one Uint8Array behind")
    assert first_cause(result, "array_buffers")["made_at"][0]["line"] == 2


def test_nodes_that_replace_kept_ones_in_the_page_are_no_cause_of_their_own(tmp_path):
    site = write_site(
        tmp_path / "site",
        """const results = document.body.appendChild(document.createElement("div"));
        go.onclick = () => {
          results.innerHTML = `<ol>${"<li>row</li>".repeat(8)}</ol>`;
          const list = results.firstChild;
          addEventListener("resize", () => list.remove());
        };
        go.hidden = false;""",
    )
    (result,) = ortmem.app(site, click="#go", steps=4, out=tmp_path / "out").to_dict()["results"]
    nodes = [cause for cause in result["causes"] if cause["meter"] == "dom_nodes"]
    assert [(cause["count_per_step"], cause["held_by"][1]) for cause in nodes] == [(17, 'listeners["resize"]')]
