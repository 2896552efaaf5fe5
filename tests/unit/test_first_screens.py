"""However much a verb found, the terminal has one screen of it, and says where the rest is."""

import io

from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console

from ortmem.analysis.compare.changes import build_grid
from ortmem.render import terminal
from ortmem.render.blocks import Findings, Item, Reach
from ortmem.verbs.nightly import view
from ortmem.verbs.nightly.history import Event
from ortmem.verbs.nightly.night import NightSummary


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
    assert (len(screen) <= 13, screen[2].startswith("cycle, 1.9.0 to 1.10.0")) == (True, True)
    assert any(line.startswith("1.39.0") for line in whole)
