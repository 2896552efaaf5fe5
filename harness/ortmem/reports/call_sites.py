"""A profile's top call sites, for the terminal."""

from collections.abc import Iterator

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from ortmem import stacks as stored
from ortmem.analysis.evidence import tidy
from ortmem.record import Record
from ortmem.reports.terminal import plain
from ortmem.reports.words import title
from ortmem.stacks import Stacks, View
from ortmem.units import format_count, format_size

_SIZES = 10
# How many sites each view shows, and how many frames of each.
_SHOWN: dict[View, tuple[int, int]] = {
    "leaked": (8, 4),
    "gpu_buffers": (5, 4),
    "sessions": (5, 4),
    "allocated": (10, 1),
    "peak-create": (5, 1),
    "peak-run": (5, 1),
}


def report(record: Record, stacks: Stacks) -> RenderableType:
    """A table for each view."""
    return Group(*_parts(record, stacks))


def _parts(record: Record, stacks: Stacks) -> Iterator[RenderableType]:
    profile = record.result.profile
    for view in stacks.views:
        yield from (plain(f"{title(record.trial)}. {stored.TITLES[view]}", "bold"), _table(stacks, view))
        if view == "allocated" and profile:
            sizes = ", ".join(f"{format_count(count)} of {format_size(size)}" for size, count in profile.sizes[:_SIZES])
            yield Text(f"By size: {sizes}{', ...' * (len(profile.sizes) > _SIZES)}")
        yield Text()
    if any(frame.kind == "inferred" for frame in stacks.frames):
        share = profile and profile.named_share
        named = f" {share:.0%} of the allocations have a named frame." if share else ""
        yield Text(f"{stored.INFERRED} marks a name inferred from the error messages in a function.{named}\n", "dim")


def _table(stacks: Stacks, view: View) -> Table:
    shown, depth = _SHOWN[view]
    sites = stacks.sites(view, depth)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    table.add_column("count", justify="right", no_wrap=True)
    table.add_column("size" * (view != "sessions"), justify="right", no_wrap=True)
    table.add_column("call site", overflow="fold")

    def add(amount: tuple[float, float], text: Text) -> None:
        table.add_row(format_count(amount[0]), format_size(tidy(amount[1])) * (view != "sessions"), text)

    for site in sites[:shown]:
        first, *callers = site.frames
        add(stored.total([site]), Text.assemble(plain(first.label), *(plain(f"\n  {f.label}", "dim") for f in callers)))
    if rest := sites[shown:]:
        add(stored.total(rest), Text(f"{len(rest):,} more", "dim"))
    if len(sites) > 1:
        add(stored.total(sites), Text("in all", "bold"))
    return table
