import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from ortmem.render.blocks import Table
from ortmem.schema.profile import Frame, Stack, Stacks
from ortmem.views import charts
from ortmem.views.trial import meters_of, trial_blocks


@given(st.integers(0, 2**32), st.integers(1, 3000), st.integers(10, 400))
def test_thinning_keeps_the_ends_the_extremes_and_the_gaps(seed, length, most):
    random = np.random.default_rng(seed)
    values = random.integers(0, 10**6, (length, 3)).astype(float)
    values[random.integers(length), 1] = np.nan
    rows = charts.thinned(values, most)
    assert len(rows) <= most + 2
    assert (rows[0], rows[-1], rows) == (0, length - 1, sorted(set(rows)))
    assert pd.DataFrame(values[rows]).agg(["min", "max"]).equals(pd.DataFrame(values).agg(["min", "max"]))
    assert np.isnan(values[rows, 1]).sum() == 1


def test_a_meter_that_failed_is_a_gap_and_a_far_limit_is_left_out(make_record, make_observed):
    observed = make_observed(meters={"wasm_live": lambda step: None if step == 3 else 5})
    timeline = charts.timeline(make_record(observed=observed), 100)
    assert (timeline["series"]["wasm_live"][2:5], timeline["limits"]) == ([5, None, 5], [])
    assert "gpu_buffers" not in timeline["series"]


def test_a_flame_adds_up_from_the_outermost_frame():
    frames = [Frame(name=name, kind="named") for name in "abc"]
    leaked = [Stack((1, 0), 1, 30), Stack((2, 0), 1, 50), Stack((0,), 1, 20), Stack((2,), -1, -8)]
    flame = charts.flame(Stacks(frames=frames, views={"leaked": leaked}), "leaked")
    assert flame.pop("frames") == {0: ("a", "named"), 1: ("b", "named"), 2: ("c", "named")}
    assert flame == {"counts": False, "root": [-1, 100, [[0, 100, [[2, 50, []], [1, 30, []]]]]]}


def test_a_minor_meter_gets_a_column_when_it_leaks(make_record, make_observed):
    level, leaking = (
        make_record(observed=make_observed(meters={"array_buffers": size}))
        for size in (lambda _: 2**16, lambda step: step * 2**16)
    )
    assert "array_buffers" not in meters_of([level])
    assert (
        next(block for block in trial_blocks(leaking, None, 100) if isinstance(block, Table)).rows[-1].cells[-1]
        == "+64.0 KiB"
    )
