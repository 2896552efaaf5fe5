"""How many steps are taken, and which of them are sampled. The real observer steps a simulated subject."""

import asyncio
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ortmem.analysis.steps.schedule import Schedule
from ortmem.analysis.verdict.rules import Rules
from ortmem.cli.progress import Pace
from ortmem.measure import observer
from ortmem.measure.processes import Processes
from ortmem.measure.subject import Gauges, Notes, Subject
from ortmem.schema.meters import COLLECTED_METERS, WALK_METERS
from ortmem.schema.record import Reading
from ortmem.util.units import GIB, KIB, MIB


class Simulated(Gauges, Subject):
    """One meter is a function of the step. Like a workload's page, it takes steps by itself for a quarter second."""

    runs_ahead = True

    def __init__(self, meter, grows, seconds):
        self.meter, self.grows, self.seconds = meter, grows, seconds
        self.step, self.clock, self.gauges, self.processes = 0, 0.0, self, Processes()

    async def start(self, mark):
        pass

    finish = start

    async def run_steps(self, stretch, recorder):
        began = self.clock
        for self.step in range(stretch.first, stretch.last + 1):
            recorder.reach(self.step)
            self.clock += self.seconds(self.step)
            if self.step == stretch.last or self.clock - began > 0.25:
                return
            if stretch.sampling != "none" and observer.schedule.is_sampled(self.step):
                recorder.keep(self.step, "step", await self.read(collect=False), self.clock - began)

    async def read(self, *, collect=True):
        values = dict.fromkeys((*WALK_METERS, "wasm_size", "js_heap"), MIB) | {self.meter: self.grows(self.step)}
        return Reading(values={"page": {k: v for k, v in values.items() if collect or k not in COLLECTED_METERS}})

    async def read_allocators(self):
        return Reading(values={}, allocators={"renderer": {"footprint": 100 * MIB}})

    async def notes(self):
        return Notes()


@pytest.fixture
def simulate(make_trial, monkeypatch):
    def run(grows, seconds=lambda _: 0.01, meter="wasm_blocks", max_memory=None, **fields):
        subject, trial = Simulated(meter, grows, seconds), make_trial(**fields)
        monkeypatch.setattr(observer, "time", SimpleNamespace(monotonic=lambda: subject.clock))
        return asyncio.run(observer.Observer(subject, trial, max_memory).run({})).result

    return run


@pytest.mark.parametrize(
    ("grows", "seconds", "verdict", "steps"),
    [
        (lambda _: 0, 0.01, "clean", 256),
        (lambda _: 0, 4, "clean", 21),
        (lambda _: 0, 30, "clean", 16),
        (lambda step: 6 * step, 0.01, "leak", 256),
        (lambda step: 6 * step, 3, "leak", 256),
        (lambda step: step // 40, 0.01, "leak", 256),
        (lambda step: step // 15, 3, "leak", 256),
        (lambda step: min(step, 100), 0.01, "clean", 256),
        (lambda step: min(step, 100), 3, "clean", 256),
        (lambda step: step > 12, 4, "clean", 21),
    ],
)
def test_the_clock_ends_only_a_trial_in_which_nothing_grows(simulate, grows, seconds, verdict, steps):
    result = simulate(grows, lambda _: seconds)
    assert (result.verdict, result.steps) == (verdict, steps)
    assert ("horizon" in [each.code for each in result.finding_data]) == (steps < 256)


def test_a_cache_that_has_filled_rests_three_times_as_long_before_the_clock_ends_it(simulate):
    result = simulate(lambda step: min(step, 29), lambda _: 3)
    assert (result.verdict, 80 <= result.steps < 110) == ("clean", True)


@pytest.mark.parametrize(
    ("grows", "steps"), [(lambda step: max(0, step - 250), 512), (lambda step: round(100 * step**0.5), 1024)]
)
def test_doubt_doubles_them(simulate, grows, steps):
    assert simulate(grows).steps == steps


SHAPES = {
    "steady": lambda size, _: lambda step: size * step,
    "ring": lambda size, length: lambda step: size * min(step, length),
    "rare": lambda size, period: lambda step: size * (step // period),
    "late": lambda size, start: lambda step: size * max(0, step - start),
    "pool": lambda size, period: lambda step: size * (step % period),
}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(
    shape=st.sampled_from(sorted(SHAPES)),
    size=st.sampled_from([KIB, MIB, 23 * MIB]),
    length=st.integers(2, 220),
    meter=st.sampled_from(["wasm_live", "array_buffers"]),
    durations=st.lists(st.sampled_from([0.001, 0.05, 0.3, 1, 2]), min_size=1, max_size=4),
    stretch=st.sampled_from([1.5, 4, 20, 1000]),
)
def test_slower_steps_change_a_verdict_only_beyond_the_horizon_that_it_states(
    simulate, shape, size, length, meter, durations, stretch
):
    def measure(factor):
        return simulate(SHAPES[shape](size, length), lambda step: factor * durations[step % len(durations)], meter)

    fast, slow = measure(0.01), measure(stretch)
    said = {each.code: each.figures for each in slow.finding_data}
    if (fast.verdict, slow.verdict) == ("leak", "clean"):
        assert length > said["horizon"]["every"] or shape == "late"
        assert shape != "late" or length >= 9 + slow.steps
    elif (fast.verdict, slow.verdict) == ("clean", "leak"):
        assert said["could-be-a-cache"]["steps"] <= length + 1
    else:
        assert slow.verdict == fast.verdict or "time-limit" in said or fast.verdict == "inconclusive"


def test_the_time_limit_erases_no_leak_and_makes_no_clean_of_too_few_steps(simulate):
    leak, level = (simulate(grows, lambda _: 4, time_limit=80) for grows in (lambda step: step, lambda _: 0))
    assert (leak.verdict, leak.leaks, leak.steps) == ("leak", {"wasm_blocks": 1}, 12)
    assert (level.verdict, level.steps, level.expected) == ("inconclusive", 12, False)
    words = "after 12 steps of the 16 that a verdict needs. To take enough steps, give --time-limit 130"
    assert words in level.findings[0]
    assert simulate(lambda _: 0, lambda _: 4, time_limit=130).verdict == "clean"


@pytest.mark.parametrize("seconds", [8, 10, 20])
def test_nor_does_it_erase_one_when_it_comes_in_the_warm_up(simulate, seconds):
    grows = (lambda step: step, lambda step: min(step, 2), lambda _: 0)
    leak, filled, level = (simulate(each, lambda _: seconds, time_limit=80) for each in grows)
    assert (leak.verdict, leak.leaks) == ("leak", {"wasm_blocks": 1})
    assert (filled.verdict, level.verdict) == ("inconclusive", "inconclusive")


def test_a_longer_limit_is_not_advised_for_a_doubt_that_steps_cannot_end(simulate, monkeypatch):
    read = Simulated.read

    async def unreadable(self, *, collect=True):
        return (await read(self, collect=collect)).replace(failed={"blobs": "it threw"})

    monkeypatch.setattr(Simulated, "read", unreadable)
    result = simulate(lambda _: 0, lambda _: 1, time_limit=60)
    assert (result.verdict, [each for each in result.findings if "--time-limit" in each]) == ("inconclusive", [])


def test_steps_that_the_user_named_have_no_limit_unless_one_is_named_too(simulate):
    verdicts = [simulate(lambda _: 0, lambda _: 100, steps=20, **more).verdict for more in ({}, {"time_limit": 900})]
    assert verdicts == ["clean", "inconclusive"]


@pytest.mark.parametrize("meter", ["wasm_live", "array_buffers"])
def test_a_large_leak_ends_the_steps_long_before_2_gib(simulate, meter):
    result = simulate(lambda step: 23 * MIB * step, meter=meter)
    assert (result.verdict, result.peak[meter] < GIB) == ("leak", True)


def test_it_stops_early_where_memory_is_at_risk_and_is_then_never_clean(simulate):
    result = simulate(lambda step: 8 * MIB * step, meter="renderer_rss", max_memory=GIB)
    assert (result.verdict, result.steps < 86) == ("inconclusive", True)
    assert 9 + 5 * simulate(lambda step: 5 * step, lambda _: 1, "wasm_memories").steps < 124 - 45


def collected_steps(make_trial, array_buffers):
    schedule, step, found = Schedule(Rules.for_trial(make_trial(), {})), 0, []
    while step < 266:
        found.append(schedule.next_collection(step, 266))
        schedule.add_collection(found[-1], {"array_buffers": array_buffers(found[-1])}, lowered=False)
        step = found[-1] + 1
    return found


def test_garbage_is_collected_seldom_until_something_moves(make_trial):
    assert len(collected_steps(make_trial, lambda _: 0)) <= 22
    assert set(range(116, 256)) <= set(collected_steps(make_trial, lambda step: MIB * max(0, step - 99)))


def test_a_long_run_says_once_how_long_it_takes_whatever_holds_up_one_step(make_trial):
    pace, notices = Pace(make_trial()), []
    for done in range(1, 9):
        pace.add(done, 60 + 6.0 * done + 30 * (done > 2))
        notices.append(pace.take_notice(266))
    (notice,) = filter(None, notices)
    assert (notices.index(notice), pace.seconds_left(266)) == (5, 6 * 258)
    assert "end after about 2 minutes. Telling a leak from a cache takes 15 minutes" in notice
