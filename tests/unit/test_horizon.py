"""How many steps are taken, and which of them are sampled."""

import pytest

from ortmem.analysis.horizon import Horizon
from ortmem.analysis.rules import Rules
from ortmem.analysis.schedule import Schedule
from ortmem.util.units import GIB, MIB


@pytest.fixture
def steps_taken(make_trial, make_observed):
    def run(grows, seconds_a_step, meter="wasm_live", max_memory=None):
        samples, rules = make_observed(1034, meters={meter: grows}).samples, Rules.for_trial(make_trial(), {})
        horizon, done = Horizon(max_memory), 0
        horizon.update(samples[:10], rules, 0, 0)
        while done < horizon.steps:
            done += 1
            so_far = [sample for sample in samples if sample.step < 10 + done]
            horizon.update(so_far, rules, done, (10 + done) * seconds_a_step)
        return done

    return run


@pytest.mark.parametrize(
    ("grows", "seconds", "least", "most"),
    [
        (lambda _: 0, 0.01, 256, 256),
        (lambda step: 480 * step, 0.01, 256, 256),
        (lambda step: 480 * max(0, step - 250), 0.01, 512, 512),
        (lambda step: 10_000 * round(step**0.5), 0.01, 1024, 1024),
        # Slow steps: 15 s if nothing grows, and two minutes if something does.
        (lambda _: 0, 0.2, 65, 67),
        (lambda step: 480 * step, 0.2, 256, 256),
        (lambda step: 480 * step, 1, 110, 125),
        # Very slow ones: as many as a verdict needs at least.
        (lambda _: 0, 10, 20, 20),
        (lambda step: 480 * step, 10, 40, 40),
        (lambda step: 100 * MIB * step, 10, 20, 20),
        (lambda step: 480 * min(step, 15), 10, 40, 40),
        (lambda step: 480 * (step // 24), 10, 62, 80),
        (lambda step: 10_000 * round(step**0.5), 10, 160, 160),
    ],
)
def test_the_steps_follow_from_the_time_and_the_doubt(steps_taken, grows, seconds, least, most):
    assert least <= steps_taken(grows, seconds) <= most


def test_it_stops_early_where_memory_is_at_risk(steps_taken):
    assert steps_taken(lambda step: 16 * MIB * step, 0.01, "array_buffers") == 130
    assert steps_taken(lambda step: 8 * MIB * step, 0.01, "renderer_rss", max_memory=GIB) < 86
    assert 9 + 5 * steps_taken(lambda step: 5 * step, 0.01, "wasm_memories") < 124 - 45


def collected_steps(make_trial, array_buffers):
    schedule, step, found = Schedule(Rules.for_trial(make_trial(), {}), fixed_steps=None), 0, []
    while step < 266:
        found.append(schedule.next_collection(step, 266))
        schedule.add_collection(found[-1], {"array_buffers": array_buffers(found[-1])}, lowered=False)
        step = found[-1] + 1
    return found


def test_garbage_is_collected_seldom_until_something_moves(make_trial):
    assert len(collected_steps(make_trial, lambda _: 0)) <= 22
    assert set(range(116, 256)) <= set(collected_steps(make_trial, lambda step: MIB * max(0, step - 99)))
