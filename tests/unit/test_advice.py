"""How outputs are compared and variants ranked."""

from base64 import b64encode

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ortmem
from ortmem.render import markdown
from ortmem.util.units import MIB
from ortmem.verbs.advise import ranking, view
from ortmem.verbs.advise.outputs import difference, say_nothing
from ortmem.verbs.advise.ranking import Advice, Times, Variant


def output(values, kind="float32"):
    data = b64encode(np.array(values, kind).tobytes()).decode()
    return [{"output": "y", "type": kind, "dims": [len(values)], "data": data}]


def variant(name, size, outputs="equal", live=10):
    peak = {"wasm_size": size * MIB, "wasm_live": live * MIB}
    remedies = [] if name == "baseline" else name.split("+")
    reason = None if outputs == "equal" else "It differs."
    return Variant(name=name, remedies=remedies, trial="", verdict="clean", peak=peak, outputs=outputs, reason=reason)


@pytest.mark.parametrize(
    ("wanted", "got", "equal"),
    [
        ([1, 2, 3], [1.0005, 2, 3], True),
        ([1, 2, 3], [1.01, 2, 3], False),
        ([1, 1, 1e-9], [1, 1, -1e-9], True),
        ([-1e9, 1, 1], [-1e9, 1, 2], False),
        ([np.nan, 1], [np.nan, 1.0001], True),
        ([1, 1], [np.nan, 1], False),
        ([np.inf, 1], [-np.inf, 1], False),
        ([0, 0], [0, 1e-9], False),
        ([1, 1], [1], False),
    ],
)
def test_floats_within_the_tolerance(wanted, got, equal):
    assert (difference(output(wanted), output(got), 1e-3) is None) == equal


def test_other_types_and_missing_outputs():
    assert difference(output([10**6], "int64"), output([10**6 + 1], "int64"), 1e-3) == '"y" has other values'
    assert difference(output([1], "float16"), output([1.004], "float16"), 1e-3) is None
    assert difference(output([1]), [], 1e-3) == '"y" is missing'
    assert (say_nothing(output([0, np.nan])), say_nothing(output([0, 1]))) == (True, False)


@given(st.lists(st.tuples(st.integers(16, 400), st.sampled_from(["equal", "different", "unchecked"])), min_size=1))
def test_the_best_is_the_smallest_with_equal_outputs(drawn):
    variants = [variant(str(index), *each) for index, each in enumerate(drawn)]
    best = ranking.best_of(variants)
    least = min((size * MIB for size, outputs in drawn if outputs == "equal"), default=None)
    assert (best and best.peak["wasm_size"]) == least
    assert best is None or (best.outputs, ranking.ranked(variants)[0]) == ("equal", best)


def test_the_words_for_each_outcome():
    variants = [
        variant("baseline", 200, live=60),
        variant("arena-off", 200, live=60),
        variant("ort-format", 177, live=17),
        variant("pattern-on", 300, live=60),
        variant("external-data", 50, "different"),
    ]
    names = {"baseline": "baseline", "reference": "baseline", "best": ranking.best_of(variants).name}
    advice = Advice(variants=variants, tolerance=1e-3, budgets={"wasm_size": 100 * MIB, "gpu_buffers": 1}, **names)
    text = markdown.render(view.show(advice, []))
    assert text.startswith("# Use ORT format: linear memory from 200 MiB to 177 MiB")
    for words in ("Did nothing: the arena off.", "Hurts: the memory pattern on", "Rejected: external-data"):
        assert words in text
    assert "is not met: ort-format peaks at 177 MiB. No variant meets it." in text
    assert "for GPU buffers could not be checked" in text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [({"tried": "externl-data"}, 'Did you mean "external-data"'), ({"tolerance": 2}, "--tolerance is a share")],
)
def test_bad_input(tmp_path, registry, arguments, words):
    registry.publish("1.22.0")
    with pytest.raises(ortmem.InputError, match=words):
        ortmem.advise("generated:matmul", ort="1.22.0", out=tmp_path / "out", **arguments)
    assert not (tmp_path / "out").exists()


def in_a_tab(name, size, tab):
    made = variant(name, size)
    return made.replace(peak=made.peak | {"renderer_rss": tab * MIB}, ranked_by="renderer_rss")


def words_for(variants, **more):
    names = {"baseline": "baseline", "reference": "baseline", "best": ranking.best_of(variants).name}
    return markdown.render(view.show(Advice(variants=variants, tolerance=1e-3, **names, **more), []))


def test_the_smallest_tab_wins_and_noise_in_it_adds_no_remedy():
    variants = [
        in_a_tab("baseline", 243, 600),
        in_a_tab("external-data", 103, 461),
        in_a_tab("external-blob", 108, 369),
        in_a_tab("external-blob+arena-on", 108, 361),
    ]
    assert ranking.best_of(variants).name == "external-blob"


def test_of_two_tabs_with_one_peak_the_smaller_at_rest_wins():
    variants = [
        in_a_tab("baseline", 197, 387).replace(tab_at_rest=386 * MIB),
        in_a_tab("ort-format", 209, 386).replace(tab_at_rest=353 * MIB),
    ]
    assert words_for(variants).startswith("# Use ORT format: renderer memory at rest from 386 MiB to 353 MiB")


def test_a_remedy_that_failed_is_not_one_that_did_no_better():
    failed = Variant(name="external-data", remedies=["external-data"], trial="", verdict="error", reason="It broke.")
    alone = words_for([variant("baseline", 200), failed])
    assert (alone.startswith("# No advice: external-data could not be tried"), "It broke." in alone) == (True, True)
    assert "No remedy that ran does better" in words_for([variant("baseline", 200), variant("bytes", 200), failed])


@pytest.mark.parametrize(("runs", "is_slower"), [([13, 14, 15], True), ([9, 14, 15], False)])
def test_a_variant_is_slower_only_if_it_is_so_in_every_turn(runs, is_slower):
    times = {name: Times(load_ms=[5] * 3, run_ms=each) for name, each in (("baseline", [9, 10, 11]), ("bytes", runs))}
    assert ("What that costs" in words_for([variant("baseline", 200), variant("bytes", 100)], times=times)) == is_slower
