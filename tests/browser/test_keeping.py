"""What pages keep outside wasm and the JavaScript heap, in any realm and pattern. Each leak has an innocent twin."""

import pytest
from pytest import approx

import ortmem
from ortmem.util.units import KIB, MIB
from support import PAGES, found, replayed, said


@pytest.fixture
def keeping(measure):
    def run(settings, **pace):
        return measure(scenario=PAGES / "keeping" / "workload.mjs", bundle="wasm", params=settings, **pace)[0]

    return run


def places(result, meter):
    return {cause["source"]: cause["bytes_per_step"] for cause in result["causes"] if cause["meter"] == meter}


def keep_together(measure, kinds, **more):
    each = [{"kind": kind, "size": size, **more} for kind, size, _, _ in kinds]
    each = [one if source == "page" else {"worker": one} for one, (*_, source) in zip(each, kinds, strict=True)]
    return measure(scenario=PAGES / "keeping" / "several.mjs", bundle="wasm", params={"each": each}, steps=4)[0]


# In each group, no two kinds add to one meter, and the workers are numbered in their order.
KINDS = [
    [
        ("shared", MIB, "shared_buffers", "worker-1"),
        ("bitmap", MIB, "image_bitmaps", "worker-2"),
        ("canvas", MIB, "canvases", "page"),
        ("video", MIB, "video_frames", "worker-3"),
        ("dom", 1001, "dom_nodes", "page"),
        ("listener", 1, "listeners", "page"),
        ("buffer", 8, "array_buffers", "page"),
        ("blob", MIB, "held_blobs", "page"),
    ],
    [
        ("url", MIB, "blobs", "page"),
        ("audio", MIB, "audio_buffers", "page"),
        ("webgl", MIB, "webgl_textures", "page"),
        ("texture", MIB, "gpu_textures", "page"),
        ("listener", 2, "listeners", "worker-1"),
        ("pinned", MIB, "wasm_size", "page"),
    ],
]


@pytest.mark.parametrize("kinds", KINDS)
def test_a_kind_that_is_kept_leaks_and_one_that_is_ended_does_not(measure, kinds):
    leaking, twin = keep_together(measure, kinds), keep_together(measure, kinds, last=0)
    assert (leaking["verdict"], twin["verdict"]) == ("leak", "clean")
    for _, size, meter, source in kinds:
        assert (meter, leaking["leaks"].get(meter), list(places(leaking, meter))) == (meter, size, [source])
    assert "ort-web" not in said(leaking)


def test_frames_that_pile_up_are_counted_with_their_wasm_memories(keeping):
    leaking, twin = (keeping({"kind": "frame", "size": 4 * MIB, **more}, steps=4) for more in ({}, {"last": 0}))
    assert (leaking["leaks"]["frames"], leaking["leaks"]["wasm_size"], twin["verdict"]) == (1, 4 * MIB, "clean")
    assert leaking["finding_data"][0]["figures"]["things"] == "14 frames"
    assert found(leaking, "pile-up", things="14 wasm memories", size=4 * MIB)


def test_an_element_that_was_just_removed_is_not_counted(tmp_path):
    (tmp_path / "w.mjs").write_text("""export async function step() {
          const dialog = document.body.appendChild(document.createElement("dialog"));
          dialog.innerHTML = "<button>Close</button>";
          dialog.showModal();
          await new Promise(requestAnimationFrame);
          dialog.close();
          dialog.remove();
        }""")
    # With a budget on it, the count is read in every step.
    settings = {"ort": "1.31.1", "bundle": "wasm", "steps": 20, "budgets": {"dom_nodes": 1000}}
    results = ortmem.run(scenario=tmp_path / "w.mjs", out=tmp_path / "out", **settings)
    counts = results.samples.query("meter == 'dom_nodes' and phase == 'step'")["value"]
    assert (len(counts), counts.nunique()) == (30, 1)
    assert results.to_dict()["results"][0]["verdict"] == "clean"


def test_nodes_are_counted_in_a_page_that_renders_no_frame(measure, tmp_path):
    (tmp_path / "w.mjs").write_text("""const never = new Promise(() => {});
        ortmemProbe.render = () => never;
        export const step = () => document.body.append(document.createElement("p"));""")
    (result,) = measure(scenario=tmp_path / "w.mjs", bundle="wasm", steps=4)
    assert (result["verdict"], result["leaks"]) == ("leak", {"dom_nodes": 1})


@pytest.mark.replayed
def test_it_stops_before_chromiums_limit_on_wasm_memories(keeping):
    result = keeping({"kind": "pinned", "size": 128 * KIB})
    assert (result["verdict"], result["error"]) == ("leak", None)
    assert 90 < result["final"]["wasm_memories"] < 124


def test_an_image_that_came_by_message_counts_where_it_is_kept(measure, tmp_path):
    (tmp_path / "inner.js").write_text("const kept = []; onmessage = ({ data }) => postMessage(kept.push(data));")
    (tmp_path / "w.mjs").write_text("""const worker = new Worker("inner.js");
        export async function step() {
          const image = await createImageBitmap(new ImageData(256, 256));
          await new Promise((done) => { worker.onmessage = done; worker.postMessage({ frames: [image] }, [image]); });
        }""")
    (result,) = measure(scenario=tmp_path / "w.mjs", bundle="wasm", steps=4)
    assert places(result, "image_bitmaps") == {"worker-1": 256 * KIB}


@pytest.mark.parametrize(("kind", "process"), [replayed("clone", "browser"), ("message", "renderer")])
def test_what_no_meter_sees_is_left_over_in_the_account(keeping, kind, process):
    leaking, twin = (keeping({"kind": kind, "size": 2 * MIB, **more}, steps=24) for more in ({}, {"last": 0}))
    assert places(leaking, "unexplained") == {process: approx(2 * MIB, rel=0.1)}
    assert found(leaking, "unexplained-leak", source=process)
    assert twin["verdict"] == "clean"


@pytest.mark.replayed
def test_what_a_meter_explains_is_not_left_over_and_the_account_adds_up(keeping):
    result = keeping({"kind": "url", "size": MIB, "jump": [MIB, 1]}, steps=15)
    assert "unexplained" not in result["leaks"]
    assert result["account"]["browser"]["blob_storage"] == approx(50 * MIB, rel=0.02)
    parts = result["account"]["renderer"]
    assert parts.pop("footprint") == approx(sum(parts.values()), rel=0.2)


@pytest.mark.parametrize(
    ("settings", "leaks"),
    [
        ({"size": 256 * KIB, "worker": {"drain": [512 * KIB, 100]}}, {"page": 256 * KIB}),
        ({"size": 64 * KIB, "worker": {"once": [16 * MIB, 15]}}, {"page": 64 * KIB}),
        ({"worker": {"size": 4 * MIB, "thread": True}}, {"worker-1": 4 * MIB}),
        ({"size": 2 * KIB, "results": [4 * MIB, 3]}, {"page": 2 * KIB}),
    ],
)
@pytest.mark.replayed
def test_nothing_else_hides_a_leak_or_takes_its_place(keeping, settings, leaks):
    assert places(keeping(settings, steps=24), "array_buffers") == leaks


@pytest.mark.replayed
def test_results_of_random_size_alone_are_clean(keeping):
    result = keeping({"results": [4 * MIB, 3]}, steps=24)
    assert (result["verdict"], result["floor"] < 4 * KIB) == ("clean", True)


@pytest.mark.replayed
def test_by_default_a_cache_of_100_is_told_from_a_late_leak(keeping):
    cache, late = keeping({"size": 64 * KIB, "last": 100}), keeping({"size": MIB, "from": 32})
    assert (cache["verdict"], late["leaks"]) == ("clean", {"array_buffers": MIB})
    assert found(cache, "clean", floor=1024, steps=256)
    assert found(late, "could-be-a-cache", steps=266)


@pytest.mark.replayed
def test_a_leak_that_is_allowed_exits_with_0_and_another_does_not(command):
    def status(*allowed):
        flags = [word for each in allowed for word in ("--allow", each)]
        scenario = ("--scenario", PAGES / "keeping" / "workload.mjs", "--param", "kind=bitmap", "--param", "size=65536")
        return command("run", "--ort", "1.31.1", "--bundle", "wasm", "--steps", 3, *scenario, *flags).returncode

    assert [status("image-bitmaps=64KiB"), status("image_bitmaps=63KiB"), status("renderer_rss=1")] == [0, 1, 2]
