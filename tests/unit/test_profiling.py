"""Names, source maps, and the arithmetic of allocations and survivors."""

import base64
import json

import pytest

from ortmem.analysis.verdict.judge import judge
from ortmem.inputs.source_maps import Position, SourceMap
from ortmem.inputs.wasm.symbols import function_name, infer
from ortmem.util.units import format_milliseconds

RUN = "common::Status onnxruntime::InferenceSession::Run(const RunOptions &, gsl::span<const char *const>)"
DATA = "const T *onnxruntime::Tensor::Data() const [T = %s]"


@pytest.mark.parametrize(
    ("signature", "name"),
    [
        (RUN, "InferenceSession::Run"),
        (DATA % "float", "Tensor::Data"),
        ("onnxruntime::Gemm<float>::Gemm(const OpKernelInfo &) [T = float]", "Gemm::Gemm"),
        ("void onnxruntime::(anonymous namespace)::Fuse(Graph &)", "Fuse"),
        ("auto onnxruntime::Plan::Make(int)::(anonymous class)::operator()() const", "Plan::Make::(lambda)"),
        ("static void SafeIntExceptionHandler<onnxruntime::OnnxRuntimeException>::SafeIntOnOverflow()", None),
        ("utils::HasName(node)", None),
        ("Invalid input shape(s)", None),
    ],
)
def test_a_signature_gives_a_name(signature, name):
    assert function_name(signature) == name


def test_an_inlined_helper_names_no_function():
    helper = ["core/tensor.h", DATA % "float"]
    names = infer(
        {
            1: [*helper, *helper, "core/session.cc", RUN],
            2: helper,
            3: ["core/tensor.h", DATA % "bool"],  # alone in this one, but inlined elsewhere
            4: ["core/shape.h", "void onnxruntime::Shape::Check()", "core/pad.cc"],
            5: ["a/logger.cc", "void onnxruntime::Logger::Make()", *["a/run.cc", "RunImpl"] * 3],
            6: ["a/two.cc", "void onnxruntime::One()", "a/two.cc", "void onnxruntime::Other()"],
        }
    )
    assert {number: symbol[:2] for number, symbol in names.items()} == {
        1: ("InferenceSession::Run", "session.cc"),
        4: (None, "pad.cc"),
        5: ("RunImpl", "run.cc"),
        6: (None, "two.cc"),
    }
    assert all(symbol.inferred for symbol in names.values())


@pytest.mark.parametrize("inline", [False, True])
def test_a_source_map_is_followed(tmp_path, inline):
    # Line 1: column 0 is a.ts:1, column 20 is b.ts:17, column 25 is nothing. Line 3: a.ts:16.
    text = json.dumps({"version": 3, "sources": ["../src/a.ts", "b.ts"], "mappings": "AAAA,oBCgBA,K;;ADDA"})
    (tmp_path / "my app.js.map").write_text(text)
    address = (
        f"data:application/json;base64,{base64.b64encode(text.encode()).decode()}" if inline else "my%20app.js.map"
    )
    (tmp_path / "app.js").write_text(f"code\n//# sourceMappingURL={address}\n")
    found = SourceMap.for_script(tmp_path / "app.js", tmp_path)
    places = [found.find(*position) for position in [(1, 20), (1, 21), (1, 26), (2, 1), (3, 9), (9, 1)]]
    assert places == [Position("../src/a.ts", 1), Position("b.ts", 17), None, None, Position("../src/a.ts", 16), None]


@pytest.mark.parametrize("text", ["", "{", '{"mappings": "AEAA", "sources": []}', '{"mappings": "!"}', "[]"])
def test_a_broken_source_map_is_no_map(tmp_path, text):
    (tmp_path / "app.js").write_text("//# sourceMappingURL=map")
    (tmp_path / "map").write_text(text)
    assert SourceMap.for_script(tmp_path / "app.js", tmp_path) is None


def counters(allocations, counted=90_000):
    return {"allocations": allocations, "frees": allocations, "allocated_bytes": allocations} | {
        "counted_blocks": lambda _: counted
    }


def test_warm_up_is_left_out_and_the_budget_holds_for_the_busiest_step(make_trial, make_observed):
    observed = make_observed(meters=counters(lambda step: 5000 if step < 10 else 60 if step == 20 else 40))
    within, over = (judge(make_trial(budgets={"allocations": most}), observed) for most in (60, 59))
    assert (within.verdict, over.verdict) == ("clean", "over-budget")
    assert (within.allocations_per_step, within.peak["allocations"], within.residual) == (41, 60, 0)


def test_steps_between_samples_are_shared_out(make_trial, make_observed):
    observed = make_observed(1024, meters=counters(lambda step: 40 * (1 << (step // 256).bit_length())))
    result = judge(make_trial(), observed)
    assert (result.allocations_per_step, result.peak["allocations"]) == (40, 40)


@pytest.mark.parametrize(("counted", "verdict", "per_step"), [(89_900, "clean", 40), (89_000, "inconclusive", None)])
def test_counters_that_disagree_with_the_walk_are_not_believed(make_trial, make_observed, counted, verdict, per_step):
    result = judge(make_trial(budgets={"allocations": 99}), make_observed(meters=counters(lambda _: 40, counted)))
    assert (result.verdict, result.allocations_per_step, result.residual) == (verdict, per_step, 90_000 - counted)


def test_a_budget_on_allocations_that_were_not_counted_is_not_met(make_trial, make_observed):
    result = judge(make_trial(budgets={"allocations": 99}), make_observed())
    assert (result.verdict, result.allocations_per_step) == ("inconclusive", None)


def test_only_strings_that_recur_with_the_leak_are_told(make_trial, make_observed):
    leak = {"wasm_live": lambda step: 4_000_000 + 96 * step, "wasm_blocks": lambda step: 90_000 + 3 * step}
    heap = {
        "name": "survivors",
        "source": "page",
        "sizes": [[24, 40], [48, 20]],
        "strings": [["owner", 20], ["old", 3]],
    }
    result = judge(make_trial(), make_observed(meters=leak, details=[heap]))
    assert (result.survivors.sizes, result.survivors.strings) == ([(24, 2), (48, 1)], ["owner"])
    assert judge(make_trial(), make_observed(details=[heap])).survivors is None


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["profile", "--threads", "2"], "--threads 1"),
        (["run", "--budget", "allocations=1", "--threads", "2"], "--threads 1"),
    ],
)
def test_what_cannot_be_counted_is_refused(command, tmp_path, arguments, said):
    done = command(*arguments, "--ort", "1.31.1")
    assert (done.returncode, said in done.stderr, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.parametrize(
    ("milliseconds", "text"),
    [(0.00004, "0.000 ms"), (0.25, "0.250 ms"), (12.34, "12.3 ms"), (999.7, "1.00 s"), (1060, "1.06 s")],
)
def test_a_latency_has_no_exponent(milliseconds, text):
    assert format_milliseconds(milliseconds) == text
