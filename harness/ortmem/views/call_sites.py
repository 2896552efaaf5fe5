"""A profiled trial's call sites, and the tensors at the peak of its run."""

from collections.abc import Iterator, Sequence
from functools import partial

from ortmem.analysis.verdict.evidence import tidy
from ortmem.render.blocks import Block, Chart, Paragraph, Reach, Row, Section, Table, Tone
from ortmem.schema.profile import INFERRED, VIEW_TITLES, CallSite, Profile, Stacks, View, total_of
from ortmem.util.units import format_count, format_size
from ortmem.views import charts

_SIZES = 10
_SITES_AND_DEPTH: dict[View, tuple[int, int]] = {
    "leaked": (8, 4),
    "gpu_buffers": (5, 4),
    "sessions": (5, 4),
    "allocated": (10, 1),
}
_FLAME_HELP = "Callers are above what they call. Choose a frame to zoom in; the arrow keys move, and Escape zooms out."
_FLAME_KEY = {
    "app": "the workload",
    "library": "ort's JavaScript",
    "named": "named wasm",
    "inferred": "inferred",
    "unnamed": "unnamed",
}


def call_sites(stacks: Stacks, profile: Profile) -> Iterator[Block]:
    yield Section("", [Paragraph(_FLAME_HELP, "muted")], reach=Reach.PAGE)
    for index, view in enumerate(stacks.views):
        title = VIEW_TITLES[view]
        flame = Chart(
            "flame", partial(charts.flame, stacks, view), f"Flame graph: {title}", {} if index else _FLAME_KEY
        )
        sites: list[Block] = [Table(["count", "size", "call site"], list(_rows(stacks, view)), words=[2])]
        if view == "allocated" and profile.sizes:
            sizes = ", ".join(f"{format_count(count)} of {format_size(size)}" for size, count in profile.sizes[:_SIZES])
            sites.append(Paragraph(f"By size: {sizes}{', ...' if len(profile.sizes) > _SIZES else ''}"))
        yield Section(title, [flame, Section("Top call sites", sites, fold="closed")])
    if any(frame.kind == "inferred" for frame in stacks.frames):
        named = f" {profile.named_share:.0%} of the allocations have a named frame." if profile.named_share else ""
        yield Paragraph(f"{INFERRED} marks a name inferred from the error messages in a function.{named}", "muted")


def peak_tensors(profile: Profile) -> Section:
    rows = [Row([format_size(each.bytes), str(each.shape), each.tensor]) for each in profile.peak_tensors]
    chart = Chart("nodes", lambda: [[each.node, each.op, each.bytes] for each in profile.by_node])
    table = Table(["size", "shape", "tensor"], rows, words=[1, 2])
    return Section("Tensors at the peak of a run", [chart, table], reach=Reach.PAGE)


def _rows(stacks: Stacks, view: View) -> Iterator[Row]:
    shown, depth = _SITES_AND_DEPTH.get(view, (5, 1))
    sites = stacks.sites(view, depth)

    def row(some: Sequence[CallSite], name: str, tone: Tone = "") -> Row:
        blocks, size = total_of(some)
        return Row([format_count(blocks), "" if view == "sessions" else format_size(tidy(size)), name], tone)

    for site in sites[:shown]:
        yield row([site], "\n  ".join(frame.label for frame in site.frames))
    if rest := sites[shown:]:
        yield row(rest, f"{len(rest):,} more", "muted")
    if len(sites) > 1:
        yield row(sites, "in all", "strong")
