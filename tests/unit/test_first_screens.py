"""However much a verb found, the terminal has one screen of it, and says where the rest is."""

import io
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from ortmem.analysis.compare.changes import build_grid
from ortmem.render import terminal
from ortmem.render.blocks import Findings, Item, Reach
from ortmem.schema.run import Run
from ortmem.storage.store import Contents
from ortmem.verbs.nightly import view
from ortmem.verbs.nightly.history import Event
from ortmem.verbs.nightly.night import NightSummary
from ortmem.views.folder import folder_view


def printed(blocks, reach=Reach.TERMINAL):
    console = Console(file=io.StringIO(), width=500)
    terminal.show(console, blocks, reach)
    return [line.strip() for line in console.file.getvalue().splitlines()]


@given(st.lists(st.lists(st.integers(1, 5), max_size=3), min_size=1, max_size=6), st.integers(2, 12))
def test_findings_keep_to_their_room_and_none_is_cut_or_lost_in_silence(details, room):
    items = [Item("finding", ["\n".join(["more"] * (lines - 1) + ["end"]) for lines in each]) for each in details]
    whole, screen = (printed([Findings(items, room)], reach) for reach in (Reach.MARKDOWN, Reach.TERMINAL))
    assert len(whole) == len(items) + sum(map(sum, details))
    if len(whole) <= room:
        assert screen == whole
    else:
        *shown, hint = screen
        left = sum(line != "more" for line in whole[len(shown) :])
        assert (shown, shown[-1] != "more", len(screen) <= room) == (whole[: len(shown)], True, True)
        assert f" {left} more" in hint


def test_a_night_that_watches_many_versions(make_record):
    records = [make_record(order=minor, version=f"1.{minor}.0") for minor in range(9, 40)]
    events = [
        Event(check="cycle", kind="regression", before="1.9.0", after=f"1.{minor}.0", text="leaks", found="2026-01-02")
        for minor in range(10, 20)
    ]
    lists = {"regressions": events[:1], "known": events, "known_fixes": events, "other_changes": events}
    night = NightSummary(measured=1, notes=["a note"], history=build_grid([records], ["cycle"]), **lists)
    screen, whole = (printed(view.show(night, []), reach) for reach in (Reach.TERMINAL, Reach.MARKDOWN))
    assert (len(screen) <= 13, screen[3].startswith("cycle, 1.9.0 to 1.10.0")) == (True, True)
    assert any(line.startswith("1.39.0") for line in whole)


@pytest.mark.parametrize(("scenarios", "versions"), [(2, 2), (3, 30), (5, 1), (20, 3)])
def test_many_series_have_a_line_each(make_record, make_observed, scenarios, versions):
    leaking = make_observed(meters={"wasm_live": lambda step: 4_000_000 + 480 * step})
    unread = make_observed(meters={"wasm_live": lambda _: None})
    records = [
        make_record(scenario=f"s{number}", version=f"1.{9 + minor}.0", observed=leaking if number else unread)
        for number in range(scenarios)
        for minor in range(versions)
    ]
    blocks = folder_view(Contents(Path(), Run(command="ortmem run"), records))
    screen = printed(blocks)
    assert (len(screen) <= 13, f"{versions} inconclusive" in screen[0]) == (True, True)
    assert screen[1].startswith(f"s1 on 1.{8 + versions}.0 leaks 480 B")
    assert any("inconclusive. " in line for line in screen) == (scenarios < 10)
    assert any(f"s{scenarios - 1} on" in line for line in printed(blocks, Reach.MARKDOWN))
