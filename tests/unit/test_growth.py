from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from ortmem.analysis.growth.classifier import classify

JS = {"floor": 4096, "noise": 65536}
bases = st.integers(0, 2**32)
sizes = st.integers(1, 2**24)
seeds = st.integers(0, 2**32 - 1)


@given(bases, sizes, st.integers(3, 200))
def test_a_line_is_steady_and_sized_exactly(base, size, steps):
    growth = classify(base + size * np.arange(steps + 1))
    assert (growth.kind, growth.rate) == ("steady", size)


@given(bases, sizes, st.lists(st.integers(1, 16), min_size=3, max_size=30))
def test_a_line_is_steady_however_small_and_however_it_was_sampled(base, size, gaps):
    steps = np.cumsum([0, *gaps])
    growth = classify(base + size * steps, steps=steps, noise=1024)
    assert (growth.kind, growth.rate) == ("steady", size)


@given(sizes, st.integers(2, 12), st.integers(0, 11), st.integers(4, 12))
def test_a_periodic_leak_is_sized_exactly(size, period, offset, repeats):
    growth = classify(size * ((np.arange(period * repeats + 1) + offset) // period))
    assert (growth.kind, growth.rate) == ("steady", approx(size / period))


@given(sizes, st.integers(2, 9), st.integers(0, 8), st.integers(9, 160))
def test_a_periodic_leak_is_never_harmless_and_is_found_once_it_has_come_four_times(size, period, offset, steps):
    kind = classify(size * ((np.arange(steps + 1) + offset) // period)).kind
    assert kind in (("steady",) if steps >= 4 * period else ("steady", "unclear"))


@given(bases, st.integers(3, 200), seeds)
def test_what_never_rises_is_flat(base, steps, seed):
    assert classify(base - np.random.default_rng(seed).integers(0, 3, steps + 1).cumsum()).kind == "flat"


@given(sizes, st.integers(20, 160), st.data())
def test_a_cache_that_stopped_is_never_a_leak(size, steps, data):
    full = data.draw(st.integers(1, steps - 2))
    kind = classify(size * np.minimum(np.arange(steps + 1), full)).kind
    assert kind == "settled" if full <= steps // 2 else kind in ("settled", "unclear")
    assert kind == "unclear" or steps - full >= min(16, steps // 2)


@given(sizes, st.integers(3, 160), st.data())
def test_one_jump_is_never_a_leak(size, steps, data):
    assert classify(size * (np.arange(steps + 1) >= data.draw(st.integers(1, steps)))).kind != "steady"


@given(sizes, st.integers(2, 30), st.integers(0, 29), st.sampled_from([40, 80, 160]))
def test_a_sawtooth_is_never_a_leak(size, period, offset, steps):
    kind = classify(size * ((np.arange(steps + 1) + offset) % period)).kind
    assert kind in ("flat", "settled") if steps >= 5 * period else kind != "steady"


@given(st.integers(2, 12), st.integers(0, 11), st.integers(1, 1000), st.sampled_from([20, 40, 80, 160]))
def test_a_sawtooth_does_not_hide_a_leak(period, offset, tooth, steps):
    x = np.arange(steps + 1)
    growth = classify(16 * x + tooth * ((x + offset) % period))
    assert growth.kind in ("steady", "unclear") or steps < 4 * period
    assert steps < 160 or (growth.kind, growth.rate) == ("steady", approx(16))


@pytest.mark.parametrize("change", [-(2**28), -5000, 5000, 2**28])
@pytest.mark.parametrize("steps", [20, 40, 80])
def test_a_one_off_change_does_not_hide_a_leak_or_alter_its_size(change, steps):
    x = np.arange(2 * steps + 1)
    for place in range(1, steps + 1):
        series = 480 * x + change * (x >= place)
        first_look, second_look = classify(series[: steps + 1]), classify(series)
        assert first_look.kind == "unclear" or (first_look.kind, first_look.rate) == ("steady", approx(480, rel=0.1))
        found = second_look if first_look.kind == "unclear" else first_look
        # After a fall of more than the leak has made up, the series may be a sawtooth.
        if change > 0:
            assert (found.kind, found.rate) == ("steady", approx(480, rel=0.1))
        assert found.kind in ("steady", "unclear")


@given(st.integers(2, 60), st.sampled_from([40, 80, 160]))
def test_a_cache_that_fills_ever_more_slowly_is_not_a_leak(scale, steps):
    assert classify(1e6 * (1 - np.exp(-np.arange(10, 11 + steps) / scale))).kind != "steady"
    assert classify(np.sqrt(np.arange(steps + 1))).slowing


@given(st.integers(1, 15), st.sampled_from([40, 80, 160]), sizes)
def test_a_leak_is_found_behind_a_cache_that_has_filled(filled, steps, size):
    step = np.arange(steps + 1)
    growth = classify(size * (step + 5 * np.minimum(step, filled)))
    assert (growth.kind, growth.rate) == ("steady", approx(size))


def compiled_code(random, steps):
    """What V8 adds to its heap by itself: a little in most steps, some KiB in a few."""
    bursts = (random.random(steps + 1) < 0.1) * random.integers(0, 12_000, steps + 1)
    return (random.integers(0, 400, steps + 1) + bursts).cumsum()


@given(seeds, st.sampled_from([20, 40]))
def test_javascript_noise_is_not_a_leak(seed, steps):
    assert classify(compiled_code(np.random.default_rng(seed), steps), **JS).kind != "steady"


@given(seeds, st.integers(4096, 2**20))
def test_a_javascript_leak_at_the_floor_is_caught_through_the_noise(seed, size):
    growth = classify(size * np.arange(41) + compiled_code(np.random.default_rng(seed), 40), **JS)
    assert growth.kind in ("steady", "unclear")
    series = size * np.arange(161) + compiled_code(np.random.default_rng(seed), 160)
    looks = [classify(series[: steps + 1], **JS) for steps in (40, 80, 160)]
    found = next((look for look in looks if look.kind != "unclear"), looks[-1])
    assert (found.kind, found.rate) == ("steady", approx(size, abs=2500))


def test_a_leak_seen_only_three_times_is_sized_exactly():
    assert classify(480 * (np.arange(9, 50) // 16)).rate == 30


@given(seeds, st.sampled_from([40, 80, 160]))
def test_a_full_cache_whose_entries_vary_in_size_is_not_a_leak(seed, steps):
    entries = np.random.default_rng(seed).integers(0, 1000, steps + 8)
    assert classify(np.convolve(entries, np.ones(8), "valid")).kind != "steady"


@given(seeds)
def test_a_leak_of_varying_size_is_found_in_the_end(seed):
    leaked = np.random.default_rng(seed).integers(0, 1000, 161).cumsum()
    assert "steady" in [classify(leaked[: steps + 1]).kind for steps in (40, 80, 160)]


def as_ortmem_looks(series, **limits):
    """The kind after as many steps as it takes, from the end of a warm-up of ten."""
    kinds = (classify(series[9 : 10 + steps], **limits).kind for steps in (40, 80, 160))
    return next((kind for kind in kinds if kind != "unclear"), "unclear")


def filling(keys, seed):
    asked = np.random.default_rng(seed).integers(0, keys, 170)
    return [65536 * len(set(asked[: step + 1])) for step in range(170)]


@pytest.mark.parametrize(("keys", "least_clean"), [(10, 50), (30, 35)])
def test_a_small_cache_of_random_keys_is_mostly_clean_and_never_a_leak(keys, least_clean):
    kinds = Counter(as_ortmem_looks(filling(keys, seed)) for seed in range(50))
    assert kinds["steady"] == 0
    assert kinds["settled"] + kinds["flat"] >= least_clean


@pytest.mark.parametrize(("keys", "most_alarms"), [(50, 0), (100, 4)])
def test_a_cache_of_random_keys_that_is_still_filling_is_left_open_as_slowing(keys, most_alarms):
    assert Counter(as_ortmem_looks(filling(keys, seed)) for seed in range(50))["steady"] <= most_alarms
    assert sum(classify(filling(keys, seed)[9:]).slowing for seed in range(50)) >= 40


@pytest.mark.parametrize("chance", [0.9, 0.5])
def test_a_leak_in_random_steps_is_found_or_left_open(chance):
    kinds = Counter(as_ortmem_looks((np.random.default_rng(seed).random(170) < chance).cumsum()) for seed in range(50))
    assert kinds["steady"] >= 45
    assert kinds["steady"] + kinds["unclear"] == 50


@pytest.mark.parametrize("interval", [0.4, 1.3, 2.5, 3.3])
def test_a_leak_on_a_timer_is_found(interval):
    assert classify(1000 * (np.arange(41) // interval)).kind == "steady"


@given(seeds, st.sampled_from([8, 25]))
def test_a_full_cache_whose_blocks_are_counted_is_clean(seed, kept):
    held = np.convolve(np.random.default_rng(seed).integers(64, 65536, 170), np.ones(kept))
    assert as_ortmem_looks(held, floor=4, noise=64, count="settled") in ("settled", "flat")


def test_a_vector_that_doubles_is_never_clean():
    assert classify([2 ** step.bit_length() for step in range(9, 170)]).kind in ("steady", "unclear")


def test_a_late_leak_is_found():
    assert classify(100 * np.maximum(0, np.arange(41) - 15)).rate == 100


def test_a_blip_is_flat():
    assert classify([7, 7, 7, 6, 7, 7, 8, 7, 7]).kind == "flat"


def test_a_stride_scales_the_rate_and_the_floor():
    assert classify(6400 * np.arange(30), steps=100 * np.arange(30)).rate == 64
    assert classify(6400 * np.arange(30), steps=100 * np.arange(30), **JS).kind == "flat"


@pytest.mark.parametrize("values", [[], [1], [1, 1], [1, 2, 3]])
def test_too_few_values_are_unclear(values):
    assert classify(values).kind == "unclear"


def by_default(series, **limits):
    """The growth after 256 steps, or more while it is unclear."""
    looks = (classify(series[9 : 10 + steps], **limits) for steps in (256, 512, 1024))
    return next((look for look in looks if look.kind != "unclear"), classify(series[9:], **limits))


STEP = np.arange(1034)
fewer = settings(max_examples=30)


@fewer
@given(st.integers(2, 120), st.integers(0, 119), st.integers(0, 1000))
def test_the_size_is_the_mean_with_rare_large_jumps(period, offset, small):
    growth = by_default(small * STEP + 50_000 * period * ((STEP + offset) // period))
    assert (growth.kind, growth.rate) == ("steady", approx(small + 50_000, rel=0.02))


@fewer
@given(st.integers(10, 250), st.integers(-50, 50), st.integers(10, 220))
def test_a_leak_is_found_however_late_it_starts_and_behind_a_cache_that_fills_or_drains(start, cache, full):
    assert by_default(1000 * np.maximum(0, STEP - start)).rate == approx(1000, rel=0.01)
    assert by_default(1000 * (STEP + cache * np.minimum(STEP, full))).rate == approx(1000, rel=0.3)


@fewer
@given(st.integers(1000, 50_000), st.sampled_from([1.5, 2]))
def test_a_buffer_that_doubles_is_sized_by_what_fills_it(first, factor):
    capacity = first * factor ** np.ceil(np.log(64_000 * (STEP + 1) / first) / np.log(factor))
    assert by_default(capacity).rate == approx(64_000, rel=0.05)


@fewer
@given(st.integers(1, 240), st.integers(2, 200), seeds)
def test_what_is_bounded_is_clean_by_default(full, period, seed):
    ring = np.convolve(np.random.default_rng(seed).integers(64, 65536, len(STEP)), np.ones(1 + full // 4))
    for series in (np.minimum(STEP, full), STEP % period, ring[: len(STEP)]):
        assert by_default(series).kind in ("flat", "settled")


def test_two_rises_and_a_rest_are_not_a_leak():
    compiled = [2_857_932, 2_862_548, 2_867_432, 2_867_760]
    assert classify(compiled, steps=[9, 11, 13, 15], floor=1024, noise=65_536).kind != "steady"


@pytest.mark.parametrize("factor", [1.5, 2, 3, 4])
@pytest.mark.parametrize("gap", [1, 4, 7])
def test_a_buffer_that_doubles_is_not_clean_wherever_the_steps_end(factor, gap):
    capacity = 254_976 * factor ** np.ceil(np.log(STEP + 1) / np.log(factor) - 1e-9)
    # One jump alone is a one-off, so this begins at the second.
    second = 10 + np.flatnonzero(np.diff(capacity[9:]))[1]
    for last in range(second, 1034, 7):
        steps = np.array([*range(9, last, gap), last])
        assert classify(capacity[steps], steps=steps, floor=1024).kind in ("steady", "unclear"), last


@pytest.mark.parametrize("until", [20, 40, 70, 130])
def test_a_buffer_that_has_stopped_doubling_is_clean_once_the_next_time_is_overdue(until):
    capacity = 2 ** np.ceil(np.log2(np.minimum(STEP, until) + 1))
    assert by_default(capacity).kind == "settled"


@pytest.mark.parametrize("seed", range(3))
def test_a_buffer_that_doubles_is_not_clean_beside_results_that_come_and_go(seed):
    results = np.random.default_rng(seed).integers(0, 2**18, len(STEP))
    series = 254_976 * 2 ** np.ceil(np.log2(STEP + 1)) + results
    for last in range(40, 520, 5):
        assert classify(series[9:last], floor=1024, noise=1024).kind in ("steady", "unclear"), last


def test_three_like_gains_at_random_steps_are_a_leak_and_three_unlike_ones_are_not():
    def gained(sizes):
        return sum(size * (step < STEP) for step, size in zip((22, 60, 149), sizes, strict=True))

    growth = by_default(gained([2**20] * 3))
    assert (growth.kind, growth.shown_in) == ("steady", 141)
    assert by_default(gained([2**20, 30_000, 200_000])).kind == "settled"


@pytest.mark.parametrize(("chance", "least_found"), [(0.2, 200), (0.05, 198), (0.01, 125)])
def test_a_leak_in_a_random_share_of_the_steps_is_found_by_default(chance, least_found):
    series = ((np.random.default_rng(seed).random(len(STEP)) < chance).cumsum() for seed in range(200))
    assert Counter(by_default(each).kind for each in series)["steady"] >= least_found


@pytest.mark.parametrize("keys", [30, 100, 300])
def test_a_cache_of_random_keys_is_no_leak_by_default(keys):
    for seed in range(200):
        first_asked = np.unique(np.random.default_rng(seed).integers(0, keys, len(STEP)), return_index=True)[1]
        assert by_default(np.isin(STEP, first_asked).cumsum()).kind != "steady", seed


def test_a_buffer_that_doubles_is_sized_between_uneven_samples_too():
    steps = np.array([*range(9, 40), *range(41, 250, 8), 265])
    assert classify(1000 * 2 ** np.ceil(np.log2(steps + 1)), steps=steps).rate == approx(1000, rel=0.1)


@pytest.mark.parametrize("entries", [25, 100])
def test_a_ring_of_small_random_entries_is_clean_by_default(entries):
    for seed in range(100):
        ring = np.convolve(64 * np.random.default_rng(seed).integers(1, 17, len(STEP)), np.ones(entries))
        assert by_default(ring[: len(STEP)], noise=1024).kind == "settled", seed


@pytest.mark.parametrize("unsampled", range(0, 30, 3))
def test_a_gain_between_two_distant_samples_still_counts(unsampled):
    steps = [step for step in range(9, 266) if not 149 - unsampled // 2 <= step < 149 + unsampled // 2]
    sizes = [2**20 * sum(step >= each for each in (22, 60, 149)) for step in steps]
    assert classify(sizes, steps=steps, floor=1024, noise=32768).kind == "steady"
