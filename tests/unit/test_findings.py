"""Findings say what was measured, and no more."""

import pytest

from ortmem.analysis.causes.remedies import Remedies
from ortmem.analysis.causes.split import lead_of
from ortmem.analysis.verdict.judge import judge
from ortmem.schema.app_trial import App, AppTrial
from ortmem.schema.causes import Retained, SourceLine, Trace
from ortmem.schema.inventory import AppSession, HeapState, Inventory, ModelCopy, SeenRun
from ortmem.schema.meters import leak_meters
from ortmem.schema.record import PROCESS, MemoryReading
from ortmem.util.units import MIB

APP = AppTrial(app=App(address="dist"), scenario="app")
BEFORE = HeapState(at=1, size=16 * MIB)
AFTER = HeapState(at=2, size=16 * MIB)


def session(**fields):
    known = {"model": "model.onnx", "model_bytes": 10 * MIB, "crc32": "0", "provider": "wasm", "source": "page"}
    return AppSession(**known | {"live_bytes": MIB, "before": BEFORE, "after": AFTER} | fields)


def in_a_renderer(observed, size, **fields):
    process = {PROCESS: {"renderer_rss": size}}
    return observed.replace(samples=[each.replace(values=each.values | process, **fields) for each in observed.samples])


def told(observed, code):
    return next((each for each in judge(APP, observed).finding_data if each.code == code), None)


@pytest.mark.parametrize("has_failed", [False, True])
def test_a_known_leak_is_mentioned_only_if_the_application_does_what_triggers_it(make_observed, has_failed):
    run = SeenRun(input_bytes=4, shapes={}, before=AFTER, after=AFTER, has_failed=has_failed)
    facts = {"ort_version:1.22.0": "", "session": ""}
    found = told(make_observed(facts=facts, inventory=Inventory(sessions=[session(runs=[run])])), "ort-version")
    assert "`failed-run`" in found.figures["others"]
    if has_failed:
        assert "That version can leak when a run fails. " in found.sentence
    else:
        assert found.sentence == "The application loads ort-web 1.22.0."


@pytest.mark.parametrize("code", ["mostly-free", "idle-linear-memory"])
@pytest.mark.parametrize("is_opencvs", [False, True])
def test_free_memory_of_another_module_is_said_to_be_that_modules(make_observed, code, is_opencvs):
    levels = {"wasm_size": 210 * MIB, "wasm_heap_span": 205 * MIB, "wasm_free": 201 * MIB}
    observed = make_observed(meters={name: lambda _, size=size: size for name, size in levels.items()})
    of_ort, of_opencv = (MIB, 200 * MIB) if is_opencvs else (200 * MIB, MIB)
    memories = [
        MemoryReading(number=1, module="ort-wasm.wasm", belongs_to_ort=True, values={"wasm_free": of_ort}),
        MemoryReading(number=2, module="opencv.wasm", values={"wasm_free": of_opencv}),
    ]
    observed = in_a_renderer(observed, 400 * MIB, memories=memories).replace(inventory=Inventory(empty=MIB))
    assert ("belongs to opencv.wasm, and only that module can use it" in told(observed, code).sentence) == is_opencvs


@pytest.mark.parametrize(("renderer", "is_explained"), [(150 * MIB, True), (600 * MIB, False)])
def test_buffers_that_were_never_written_explain_the_two_sizes_of_a_leak(make_observed, renderer, is_explained):
    observed = make_observed(meters={"array_buffers": lambda step: 10 * MIB * (step + 1)})
    observed = in_a_renderer(observed, renderer, allocators={})
    result, found = judge(APP, observed), told(observed, "untouched-buffers")
    in_the_tab = sum(part.bytes for part in result.breakdown.parts if part.kind == "array-buffers")
    assert (result.leaks["array_buffers"], in_the_tab < 300 * MIB) == (10 * MIB, is_explained)
    assert (found and found.figures) == ({"allocated": 300 * MIB, "resident": in_the_tab} if is_explained else None)


@pytest.mark.parametrize(
    ("later", "words"),
    [(989, "reached 965 MiB, 97% of its peak, after 22.9 s"), (900, "peaked at 965 MiB after 22.9 s")],
)
def test_a_peak_has_the_size_and_the_time_of_one_moment(make_observed, later, words):
    inventory = Inventory(sessions=[session()], resident=[(0, 100 * MIB), (22.9, 965 * MIB), (166, later * MIB)])
    found = told(make_observed(inventory=inventory), "peak")
    assert (found.figures["peak"], found.figures["at"], words in found.sentence) == (965 * MIB, 22.9, True)


def test_a_worker_that_does_not_answer_is_named_in_place_of_its_meters(make_observed):
    observed = make_observed(sources={"worker-1": "worker.js"})
    failed = dict.fromkeys(leak_meters("browser"), "worker-1 is too busy to answer")
    observed = observed.replace(samples=[each.replace(failed=failed) for each in observed.samples])
    assert told(observed, "blind").sentence.startswith("ortmem could not measure the memory of worker-1, so")


def test_a_saving_says_how_much_then_where_then_what_to_do(make_observed):
    line = SourceLine(file="main.js", line=3, code="window.file = await load();")
    copy = ModelCopy(source="page", bytes=10 * MIB, held_by=["window", "file"], at=line)
    found = told(make_observed(inventory=Inventory(sessions=[session()], copies=[copy])), "model-bytes-kept")
    how_much, where, code, remedy = found.sentence.splitlines()
    assert how_much.startswith("Save 10.0 MiB (measured): ")
    assert ("main.js:3" in where, code, remedy.split()[0]) == (True, f"    {line.code}", "Drop")


def test_a_remedy_names_the_list_and_what_it_keeps():
    line = SourceLine(file="main.js", line=3, code="results.push(buffer);")
    counts = {"meter": "audio_buffers", "source": "page", "steps": frozenset({0}), "count": 1}
    kept = Retained(what="AudioBuffer", held_by=["module", "results", "[]"], kept_at=line, **counts)
    assert Remedies(None, []).for_things(kept).startswith("The list `results` keeps each AudioBuffer. Remove old")


def test_a_large_wasm_block_points_to_the_line_that_made_its_small_owner():
    def blocks(line, size):
        counts = {"meter": "wasm_live", "source": "page", "steps": frozenset({0}), "count": 1, "size": size}
        return Retained(what="wasm block", made_at=[SourceLine(file="main.js", line=line)], **counts)

    pixels, mat = both = [blocks(151, 49152), blocks(20, 128)]
    for_pixels, for_mat = (Remedies(None, []).for_things(each, both) for each in (pixels, mat))
    assert ("main.js:20" in for_pixels, "in the library" in for_pixels, "main.js" in for_mat) == (True, False, False)


@pytest.mark.parametrize(("kept_in_line", "main"), [(8, "listeners"), (13, "dom_nodes")])
def test_a_listener_is_the_leak_only_where_its_own_statement_keeps_it(kept_in_line, main):
    made, kept = (SourceLine(file="main.js", line=line) for line in (8, kept_in_line))
    same = {"source": "page", "steps": frozenset({0}), "count": 1, "group": 0, "is_exact": True, "kept_at": kept}
    both = [Retained(what=meter, meter=meter, made_at=[made], **same) for meter in ("dom_nodes", "listeners")]
    assert lead_of(0, Trace(steps=1, kept=both)).meter == main
