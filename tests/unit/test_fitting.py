"""The search of `fit`, on made-up memory."""

import math

from hypothesis import example, given
from hypothesis import strategies as st

from ortmem.inputs.models import dimensions
from ortmem.util.units import GIB, MIB
from ortmem.verbs.fit import search as searching
from ortmem.verbs.fit.search import TriedSize

IDLE = {"wasm_size": 10 * MIB}


def search(outcome, limit):
    sizes, size = [], 16
    while size is not None:
        sizes.append(outcome(size))
        size = searching.next_size(sizes, {"wasm_size": limit}, IDLE, 8)
    assert len(sizes) <= searching.MOST_TRIALS
    return sizes, *searching.bracket(sizes)


@given(answer=st.integers(20, 300_000), power=st.sampled_from([1, 2]), budget=st.integers(50, 1500))
@example(answer=21, power=2, budget=943)
def test_a_budget_is_bracketed_within_2_percent(answer, power, budget):
    def outcome(size):
        needed = max(16 * MIB, int(IDLE["wasm_size"] + (budget - 10) * MIB * (size / (answer + 0.5)) ** power))
        if needed > 4 * GIB:
            return TriedSize(size=size, limit="memory")
        return TriedSize(size=size, peak={"wasm_size": needed}, limit="budget" if needed > budget * MIB else None)

    sizes, low, high = search(outcome, budget * MIB)
    assert low.size <= answer < high.size <= max(low.size + 1, 1.02 * low.size)
    if extra := searching.size_for_the_order(sizes, "wasm_size", IDLE):
        sizes.append(outcome(extra))
        assert searching.size_for_the_order(sizes, "wasm_size", IDLE) is None
    order = searching.order_of_growth(sizes, "wasm_size", IDLE)
    assert len(sizes) == searching.MOST_TRIALS if order is None else math.isclose(order, power, abs_tol=0.01)


@given(positions=st.sampled_from([64, 77, 448, 512, 1024, 1500, 2048, 4096]))
def test_the_end_of_a_table_of_positions_is_the_models_limit(positions):
    def outcome(size):
        return (
            TriedSize(size=size, limit="model")
            if size > positions
            else TriedSize(size=size, peak={"wasm_size": 16 * MIB})
        )

    _, low, high = search(outcome, 4 * GIB)
    assert (high.limit, low.size <= positions <= 1.02 * low.size) == ("model", True)
    assert low.size == positions or positions.bit_count() > 1


def test_a_model_that_takes_only_multiples_is_not_said_to_end_there():
    def outcome(size):
        needed = max(16 * MIB, IDLE["wasm_size"] + 100 * size**2)
        if size % 16:
            return TriedSize(size=size, limit="model")
        return TriedSize(size=size, peak={"wasm_size": needed}, limit="budget" if needed > 60 * MIB else None)

    _, low, high = search(outcome, 60 * MIB)
    assert (low.size, high.size, high.limit) == (720, 736, "budget")


def test_derived_dimensions():
    symbols = ["sequence_length", "past_sequence_length + 1", "frames / 2", "2*a + b + 3", "floor(h/8)"]
    found = dimensions.formulas(symbols)
    sizes = {"sequence_length": 5, "past_sequence_length": 7, "frames": 9, "a": 2, "b": 1}
    assert {name: each.size(sizes) for name, each in found.items()} == dict(zip(symbols[1:], [12, 4, 8], strict=False))
    assert dimensions.with_parts({"frames / 2": 1500})["frames"] == 3000
