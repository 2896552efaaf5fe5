"""Growth outside any heap: messages that wait for a worker, WebGPU pipelines, AudioContexts and decoded pictures."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from pytest import approx

import ortmem
from applications import line_of
from ortmem.util.units import MIB
from support import PAGES, said, save_model, serving

SOURCE = PAGES / "queues" / "queues.mjs"


@pytest.fixture
def measured(tmp_path):
    with serving(PAGES / "queues") as url:

        def run(query="", **flags):
            out = tmp_path / f"out-{len(list(tmp_path.glob('out-*')))}"
            return ortmem.app(f"{url}?{query}", out=out, **flags).to_dict()["results"][0]

        yield run


@pytest.mark.replayed
def test_a_backlog_of_messages_has_its_line_and_goes_when_the_page_waits_for_answers(measured):
    result = measured("backlog", duration=8)
    (cause,) = result["causes"]
    assert (result["verdict"], list(result["leaks"])) == ("leak", ["queued_messages"])
    assert cause["made_at"][0]["line"] == line_of(SOURCE, "postMessage")
    assert measured("bursts", duration=8)["verdict"] == "clean"


def test_a_pipeline_for_each_length_has_its_line(measured):
    result = measured(click="#lengths", warmup=2, steps=4)
    assert result["leaks"]["gpu_pipelines"] == 1
    (cause,) = (each for each in result["causes"] if each["meter"] == "gpu_pipelines")
    assert cause["made_at"][0]["line"] == line_of(SOURCE, "createComputePipeline")


@pytest.mark.replayed
def test_pipelines_for_a_few_lengths_are_no_leak(measured):
    result = measured(click="#padded", steps=20)
    assert (result["verdict"], result["final"]["gpu_pipelines"]) == ("clean", 2)


@pytest.mark.replayed
def test_ort_keeps_a_pipeline_for_each_length_and_padding_ends_that(measure, tmp_path):
    resize = helper.make_node("Resize", ["x", "", "scales"], ["y"], mode="linear")
    values = ([(name, TensorProto.FLOAT, [1, 16, length])] for name, length in ("xn", "ym"))
    model = save_model(
        tmp_path / "m.onnx", [resize], *values, [numpy_helper.from_array(np.float32([1, 1, 4]), "scales")]
    )
    flags = {"scenario": PAGES / "lengths.mjs", "provider": "webgpu", "ort": "1.22.0", "steps": 20, "explain": True}
    (growing,), (padded,) = (measure(model, params={"pad": pad}, **flags) for pad in (False, True))
    assert (growing["leaks"]["gpu_pipelines"], "Pad the inputs" in said(growing)) == (1, True)
    assert "one GPUComputePipeline" in growing["findings"][0]
    assert padded["verdict"] == "clean"


@pytest.mark.replayed
def test_decoded_pictures_are_no_part_of_an_empty_tab(measured):
    result = measured(click="#picture", steps=40, explain=False)
    parts = {each["kind"]: each["bytes"] for each in result["breakdown"]["parts"]}
    assert parts["decoded-images"] > 200 * MIB
    assert parts["empty-tab"] == approx(140 * MIB, rel=0.3)


@pytest.mark.replayed
def test_an_audio_context_that_is_never_closed_has_its_line(measured):
    result = measured(click="#listen", steps=20)
    assert result["leaks"] == {"audio_contexts": 1}
    assert result["causes"][0]["made_at"][0]["line"] == line_of(SOURCE, "listen:")
    assert measured(click="#close", steps=20)["verdict"] == "clean"
