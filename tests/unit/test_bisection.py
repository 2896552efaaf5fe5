"""The search, and bisects over made-up records."""

import math
from io import StringIO
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from ortmem.analysis.compare import changes
from ortmem.analysis.compare.bisection import Bisection, Search, Stop, bisect, compare_url
from ortmem.render import markdown, terminal
from ortmem.render.blocks import Paragraph
from ortmem.schema.record import Ending, Observed
from ortmem.schema.run import Run
from ortmem.schema.titles import Titles
from ortmem.schema.trial import Expectation
from ortmem.storage.store import Contents
from ortmem.util.background import run_blocking
from ortmem.util.units import MIB
from ortmem.verbs.bisect import view
from ortmem.views.folder import folder_view
from ortmem.views.versions import by_version


def search(sides):
    """Returns the finished search, and the positions that it tried."""
    found, tried = Search(len(sides)), []
    while (position := found.next()) is not None:
        tried.append(position)
        found.tell(position, sides[position])
    return found, tried


@given(st.lists(st.sampled_from(["good", "bad", None]), max_size=200))
def test_any_history_ends_on_a_true_pair_within_the_bound(middle):
    sides = ["good", *middle, "bad"]
    found, tried = search(sides)
    assert (sides[found.good], sides[found.bad]) == ("good", "bad")
    assert set(sides[found.good + 1 : found.bad]) <= {None}
    assert len(set(tried)) == len(tried)
    assert sum(sides[position] is not None for position in tried) <= math.ceil(math.log2(len(sides)))


@given(st.integers(2, 300), st.data())
def test_the_first_bad_build_is_inside_the_narrowest_range(count, data):
    first_bad = data.draw(st.integers(1, count - 1))
    broken = data.draw(st.sets(st.integers(0, count - 1))) - {0, count - 1}
    found, _ = search([None if i in broken else "bad" if i >= first_bad else "good" for i in range(count)])
    assert found.good == max(i for i in range(first_bad) if i not in broken)
    assert found.bad == min(i for i in range(first_bad, count) if i not in broken)


@pytest.fixture
def history(make_record, make_observed):
    """Makes a record of version 1.N.0 from a word, a leak's size, or a dict of levels."""

    def record(position, kind, repeat=0, **fields):
        if isinstance(kind, list):
            kind = kind[repeat]
        if isinstance(kind, dict):
            observed = make_observed(meters={meter: lambda _, v=value: v for meter, value in kind.items()})
        elif isinstance(kind, int):
            observed = make_observed(meters={"wasm_live": lambda step: 4_000_000 + kind * step})
        elif kind == "stack":
            observed = make_observed(meters={"wasm_stack": lambda step: 64 * step})
        elif kind == "blind":
            observed = make_observed(meters={"wasm_live": lambda _: None})
        elif kind.startswith("throws"):
            observed = make_observed(3, ending=Ending(cause="thrown", text=kind), facts={"session": ""})
        else:
            observed = Observed(ending=Ending(cause=kind, text="why"))
        return make_record(observed=observed, version=f"1.{position}.0", repeat=repeat, **fields)

    return record


@pytest.fixture
def run(history):
    def bisected(kinds, *, backwards=False, meter=None, **fields):
        async def measure(version, repeat, steps=None):
            position = int(version.split(".")[1])
            return history(position, kinds[position], repeat, **fields)

        line = [f"1.{position}.0" for position in range(len(kinds))]
        found = bisect(line[::-1] if backwards else line, measure, meter=meter, budgets_only="budgets" in fields)
        return run_blocking(found)

    return bisected


@pytest.mark.parametrize(
    ("kinds", "pair", "suspects"),
    [
        ([0, 0, 0, 480, 480], (2, 3), []),
        ([0, 0, "error", "unsupported", 480], (1, 4), [2, 3]),
        ([0, 0, "crash", 480, 480], (1, 3), [2]),
        ([0, 0, "blind", 480, 480], (1, 3), [2]),
        ([0, "stack", "stack", "stack", 480], (3, 4), []),
        ([0, 480, 480, MIB, MIB], (2, 3), []),
        ([480, 480, 500, 510, MIB], (3, 4), []),
        ([0, 480, "timeout", "out-of-memory", "out-of-memory"], (1, 3), [2]),
        ([0, 0, "throws this", "throws that", "throws that"], (1, 3), [2]),
        ([0, 0, ["crash", 0, 0], "crash", "crash"], (2, 3), []),
    ],
)
def test_only_the_bad_ends_own_finding_is_bad(run, kinds, pair, suspects):
    found = run(kinds)
    assert (found.good, found.bad) == tuple(f"1.{position}.0" for position in pair)
    assert found.suspects == sorted(found.skipped) == [f"1.{position}.0" for position in suspects]


def test_a_fix_is_found_and_swapped_ends_are_put_right(run):
    fix, swapped = run([480, 480, 0, 0], backwards=True), run([480, 480, 0, 0])
    assert (fix.good, fix.bad, fix.swapped) == ("1.2.0", "1.1.0", False)
    assert (swapped.good, swapped.bad, swapped.swapped) == ("1.2.0", "1.1.0", True)


@pytest.mark.parametrize(
    ("kinds", "outcome"),
    [
        ([0, 480, 0], "no-difference"),
        ([480, 0, 500], "no-difference"),
        ([0, 0, ["crash", 0, 0]], "no-difference"),
        ([0, 0, "error"], "unmeasured"),
        (["unsupported", 0, 480], "unmeasured"),
        (["blind", 0, 480], "unmeasured"),
    ],
)
def test_the_ends_are_checked_first(run, kinds, outcome):
    found = run(kinds)
    assert (found.outcome, found.good, found.bad, len(found.path)) == (outcome, None, None, 2)


@pytest.mark.parametrize(
    ("kinds", "backwards", "both_leak", "versions"),
    [
        ([480, 0, 500], False, True, ["1.2.0..latest"]),
        ([480, 0, 500], True, True, ["1.2.0..latest"]),
        ([0, 480, 0], True, False, ["1.0.0..1.2.0"]),
        ([0, 480, 480], False, False, ["1.1.0..latest"]),
        ([480, 0, 0], True, False, []),
        ([0, 0, "error"], False, False, []),
    ],
)
def test_what_is_left_to_measure_after_a_bisect(run, kinds, backwards, both_leak, versions):
    found = run(kinds, backwards=backwards)
    assert (found.both_leak, found.versions_to_try) == (both_leak, versions)


def test_a_budget_is_followed_whatever_else_leaks(run):
    sizes = [{"wasm_size": 16 * MIB}, 480, 480, {"wasm_size": 99 * MIB}, {"wasm_size": 200 * MIB}]
    assert run(sizes, budgets={"wasm_size": 50 * MIB}).bad == "1.3.0"


@pytest.mark.parametrize("sizes", [[16, 17, 19, 60, 64], [64, 60, 61, 17, 16]])
def test_a_level_needs_no_threshold_in_either_direction(run, sizes):
    assert run([{"wasm_size": size * MIB} for size in sizes], meter="wasm_size").bad == "1.3.0"


def test_ends_with_one_peak_are_told_apart_by_what_they_hold_at_rest(run):
    builds = [{"renderer_rss": size * MIB, "renderer_rss_peak": 400 * MIB} for size in (200, 201, 300, 302)]
    found = run(builds, meter="renderer_rss")
    assert (found.good, found.bad, found.symptom) == ("1.1.0", "1.2.0", "renderer_rss at rest above 251 MiB")
    assert run(builds[:2], meter="renderer_rss").outcome == "no-difference"


def test_a_noisy_level_is_measured_again(run):
    def rss(*sizes):
        return [{"renderer_rss": size * MIB} for size in sizes]

    found = run(
        [rss(200, 210, 190), rss(200, 200), rss(900, 205, 195), rss(900, 950), rss(890, 900, 910)], meter="renderer_rss"
    )
    assert (found.good, found.bad) == ("1.2.0", "1.3.0")
    assert [len(stop.trials) for stop in found.path] == [3, 3, 3, 2]
    assert run([rss(200, 400, 210), rss(330, 200, 340)], meter="renderer_rss").outcome == "no-difference"


@pytest.mark.parametrize(("middle", "doubted"), [((185, 188), "1.1.0"), ((230, 232), None)])
def test_a_level_within_its_scatter_of_the_line_is_doubted(run, middle, doubted):
    builds = [(140, 150, 160), middle, (225, 230, 235)]
    found = run([[{"renderer_rss": size * MIB} for size in sizes] for sizes in builds], meter="renderer_rss")
    assert found.bad == ("1.2.0" if doubted else "1.1.0")
    assert f"20.0 MiB, which could put {doubted} on" in found.doubt if doubted else found.doubt is None


def test_compare_links_name_a_dev_builds_commit():
    assert compare_url("1.21.0", "1.21.0-dev.20250206-d981b153d3").endswith("/compare/d981b153d3...v1.21.0")


def test_a_sweep_marks_every_change_of_a_history_that_goes_back_and_forth(history):
    kinds = ["unsupported", 0, 480, "error", 500, 0, {"wasm_size": 32 * MIB}, {"wasm_size": 33 * MIB}]
    records = [history(position, kind) for position, kind in enumerate(kinds)]
    (row,) = changes.series(records[::-1])
    assert [(change.kind, change.before, change.after) for change in changes.along(row)] == [
        ("verdict", "1.0.0", "1.1.0"),
        ("regression", "1.1.0", "1.2.0"),
        ("verdict", "1.2.0", "1.3.0"),
        ("verdict", "1.3.0", "1.4.0"),
        ("fix", "1.4.0", "1.5.0"),
        ("level", "1.5.0", "1.6.0"),
    ]
    page = markdown.render(folder_view(Contents(Path(), Run(command="ortmem run"), records)))
    assert "1.1.0 and 1.5.0 to 1.7.0 (fails nothing)" in page
    assert "| 1.2.0 | ▲ 480 B |" in page


def test_a_sweep_does_not_say_that_a_version_with_an_expected_leak_fails_nothing(history):
    always = [history(position, 480, scenario="failed-run", expect=Expectation(verdict="leak")) for position in (1, 2)]
    assert all(record.result.expected for record in always)
    page = markdown.render(by_version([always], Titles(always), compare=True))
    assert "no version avoids the problem, since 1.1.0 to 1.2.0 all fail failed-run" in page
    assert "failed-run leaks on every version, 1.1.0 to 1.2.0. That is expected" in page
    fixed = [history(position, kind, scenario="cycle") for position, kind in ((1, 480), (2, 0))]
    both = markdown.render(by_version([fixed, always], Titles(fixed + always), compare=True))
    assert ("wasm: 1.2.0 (fails failed-run)." in both, "fails nothing" in page + both) == (True, False)


def test_a_sweep_calls_a_passed_budget_a_regression_once(make_record, make_observed):
    sizes = {"1.20.0": 16, "1.21.0": 32, "1.22.0": 32}
    records = [
        make_record(
            observed=make_observed(meters={"wasm_size": lambda _, size=size: size * MIB}),
            version=version,
            budgets={"wasm_size": 20 * MIB},
        )
        for version, size in sizes.items()
    ]
    console = Console(width=200, file=StringIO())
    terminal.show(console, by_version([records], Titles(records), compare=True))
    text = console.file.getvalue()
    assert "1.21.0: regression: linear memory 32.0 MiB, over its budget of 20.0 MiB" in text
    assert text.count("over its budget") == 1


def test_the_same_leak_in_more_blocks_is_no_regression(make_record, make_observed):
    def leaking(version, blocks):
        meters = {"wasm_live": lambda step: MIB * step, "wasm_blocks": lambda step: blocks * step}
        return make_record(observed=make_observed(meters=meters), version=version)

    assert changes.along([leaking("1.13.1", 700), leaking("1.14.0", 2000)]) == []


def test_another_browser_is_not_a_regression(history):
    row = [
        history(position, kind).model_copy(update={"environment": {"browser": f"chromium {position}"}})
        for position, kind in enumerate([0, 480])
    ]
    assert [(change.kind, change.text) for change in changes.along(row)] == [
        ("verdict", "clean to leak, in another browser")
    ]


def test_names_stay_text_in_markdown():
    assert markdown.render([Paragraph("<img src=x>|[a](b) @me\n_x_ wasm_live")]).strip() == (
        r"\<img src=x\>\|\[a\](b) @<!-- -->me \_x\_ wasm_live"
    )


@pytest.mark.parametrize(
    ("good", "bad", "doubt", "last"),
    [
        ("1.21.0", "1.20.1", None, "Upgrade to 1.21.0."),
        ("1.13.1", "1.14.0", None, "Stay on 1.13.1, or move to a later version without the problem."),
        ("1.21.0", "1.20.1", "This pair is uncertain.", "This pair is uncertain."),
    ],
)
def test_a_bisect_says_which_version_to_take_unless_it_is_in_doubt(good, bad, doubt, last):
    path = [
        Stop(version=good, side="good", figure="clean", trials=["a"]),
        Stop(version=bad, side="bad", figure="leaks", trials=["b"]),
    ]
    found = Bisection(outcome="found", symptom="a leak", good=good, bad=bad, doubt=doubt, path=path)
    assert list(view.show(found, []))[1].blocks[0].items[-1] == last


def test_a_version_that_the_clock_ended_is_measured_as_far_as_a_rare_leak_needs(make_record, make_observed):
    """From 1.2.0 on it leaks every 40 steps. Only the newest is fast enough to show that by default."""

    async def measure(version, repeat, steps=None):
        position = int(version.split(".")[1])
        is_brief = position < 4 and not steps
        leak = {"wasm_live": lambda step: 4_000_000 + 65_536 * (step // 40) * (position >= 2)}
        observed = make_observed(30 if is_brief else 266, meters=leak, is_ended_by_the_clock=is_brief)
        return make_record(observed=observed, version=version, repeat=repeat, steps=steps)

    found = run_blocking(bisect([f"1.{position}.0" for position in range(5)], measure))
    assert (found.good, found.bad) == ("1.1.0", "1.2.0")
