"""A profile's top call sites."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from ortmem.analysis.evidence import tidy
from ortmem.reports.terminal import plain
from ortmem.schema import stacks as stored
from ortmem.schema.record import Record
from ortmem.schema.stacks import CallSite, Stacks, View
from ortmem.util.units import format_count, format_size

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


class Row(NamedTuple):
    """One call site, or a sum of them."""

    blocks: str
    size: str
    name: str
    callers: Sequence[str] = ()
    style: str = ""


def rows(stacks: Stacks, view: View) -> Iterator[Row]:
    """A view's heaviest sites, then the rest, then the total."""
    shown, depth = _SHOWN[view]
    sites = stacks.sites(view, depth)

    def amount(some: Sequence[CallSite]) -> tuple[str, str]:
        blocks, size = stored.total(some)
        return format_count(blocks), "" if view == "sessions" else format_size(tidy(size))

    for site in sites[:shown]:
        first, *callers = (frame.label for frame in site.frames)
        yield Row(*amount([site]), first, callers)
    if rest := sites[shown:]:
        yield Row(*amount(rest), f"{len(rest):,} more", style="dim")
    if len(sites) > 1:
        yield Row(*amount(sites), "in all", style="bold")


def about_names(record: Record, stacks: Stacks) -> str | None:
    """What the mark on a name means, if any has it."""
    if not any(frame.kind == "inferred" for frame in stacks.frames):
        return None
    share = record.result.profile and record.result.profile.named_share
    named = f" {share:.0%} of the allocations have a named frame." if share else ""
    return f"{stored.INFERRED} marks a name inferred from the error messages in a function.{named}"


def report(title: str, record: Record, stacks: Stacks) -> RenderableType:
    """A table for each view, for the terminal."""
    return Group(*_parts(title, record, stacks))


def _parts(title: str, record: Record, stacks: Stacks) -> Iterator[RenderableType]:
    profile = record.result.profile
    for view in stacks.views:
        yield from (plain(f"{title}. {stored.TITLES[view]}", "bold"), _table(stacks, view))
        if view == "allocated" and profile:
            sizes = ", ".join(f"{format_count(count)} of {format_size(size)}" for size, count in profile.sizes[:_SIZES])
            yield Text(f"By size: {sizes}, ..." if len(profile.sizes) > _SIZES else f"By size: {sizes}")
        yield Text()
    if names := about_names(record, stacks):
        yield Text(f"{names}\n", "dim")


def _table(stacks: Stacks, view: View) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    table.add_column("count", justify="right", no_wrap=True)
    table.add_column("" if view == "sessions" else "size", justify="right", no_wrap=True)
    table.add_column("call site", overflow="fold")
    for row in rows(stacks, view):
        callers = (plain(f"\n  {caller}", "dim") for caller in row.callers)
        table.add_row(row.blocks, row.size, Text.assemble(plain(row.name, row.style), *callers))
    return table
