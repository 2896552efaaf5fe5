"""A profiled trial's call sites, and the tensors at the peak of its run."""

from collections.abc import Iterator, Sequence
from functools import partial
from heapq import nlargest

from ortmem.analysis.verdict.evidence import tidy
from ortmem.render.blocks import Block, Chart, Paragraph, Reach, Row, Section, Table, Tone
from ortmem.schema.profile import INFERRED, VIEW_TITLES, CallSite, Profile, Stacks, View, total_of
from ortmem.util.units import counted, format_count, format_size
from ortmem.views import charts

CALLS = {"create": "while a session is created", "run": "during a run"}
"""The calls that have a peak of their own, in words."""
_SIZES = 10
"""The most frequent sizes of allocation that are listed."""
_SITES_AND_DEPTH: dict[View, tuple[int, int]] = {
    "leaked": (8, 4),
    "gpu_buffers": (5, 4),
    "sessions": (5, 4),
    "allocated": (10, 1),
}
"""The rows of a view's table, and the frames in each row. A leak needs its callers to be recognised."""
_LARGEST_SITES = 5
"""A table that is ordered by count also has this many sites by size, or a few large allocations would be left out."""
_NOUNS: dict[View, str] = {"allocated": "allocation", "sessions": "session", "gpu_buffers": "buffer"}
_FLAME_HELP = (
    "In a flame graph, callers are above what they call. Choose a frame to zoom in and see its whole name. "
    "The arrow keys move, and Escape zooms out."
)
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
        flame = Chart("flame", partial(_flame, stacks, view), f"Flame graph: {title}", {} if index else _FLAME_KEY)
        per_step = "" if view.startswith("peak") else " per step"
        headings = [f"{_NOUNS.get(view, 'block')}s{per_step}", "" if view == "sessions" else f"size{per_step}"]
        sites: list[Block] = [Table([*headings, "call site"], list(_rows(stacks, view)), words=[2])]
        if view == "allocated" and profile.sizes:
            sites.append(Paragraph(_sizes(profile.sizes)))
        yield Section(title, [flame, Section("Top call sites", sites, fold="closed")])
    if any(frame.kind == "inferred" for frame in stacks.frames):
        percent = round(100 * (profile.named_share or 0))
        named = f" {percent}% of the allocations have a named frame." if percent else ""
        yield Paragraph(f"{INFERRED} marks a name inferred from the error messages in a function.{named}", "muted")
    if peaks := profile.peak_live:
        call = max(peaks, key=peaks.__getitem__)
        text = (
            f"The peak of live wasm memory, {format_size(peaks[call])}, is reached {CALLS.get(call, 'inside a call')}. "
            "The WebAssembly chart and each phase show only what is live between calls."
        )
        yield Paragraph(text, "muted")


def peak_tensors(profile: Profile) -> Section:
    rows = [Row([format_size(each.bytes), str(each.shape), each.tensor]) for each in profile.peak_tensors]
    chart = Chart("nodes", lambda: [[each.node, each.op, each.bytes] for each in profile.by_node])
    table = Table(["size", "shape", "tensor"], rows, words=[1, 2])
    return Section("Tensors at the peak of a run", [chart, table], reach=Reach.PAGE)


def _flame(stacks: Stacks, view: View) -> dict[str, object]:
    return charts.flame(stacks, view) | {"noun": _NOUNS.get(view, "block")}


def _sizes(sizes: Sequence[tuple[int, float]]) -> str:
    frequent = ", ".join(f"{format_count(count)} of {format_size(size)}" for size, count in sizes[:_SIZES])
    size, count = max(sizes)
    # Results of earlier releases have only the frequent sizes, so this does not claim to be the largest of all.
    large = f" There are also larger ones, such as {format_count(count)} of {format_size(size)}."
    return f"The most frequent allocations of a step: {frequent}.{'' if (size, count) in sizes[:_SIZES] else large}"


def _rows(stacks: Stacks, view: View) -> Iterator[Row]:
    shown, depth = _SITES_AND_DEPTH.get(view, (5, 1))
    sites = stacks.sites(view, depth)

    def row(some: Sequence[CallSite], name: str, tone: Tone = "") -> Row:
        blocks, size = total_of(some)
        return Row([format_count(blocks), "" if view == "sessions" else format_size(tidy(size)), name], tone)

    largest = nlargest(_LARGEST_SITES, sites, key=lambda site: site.size)
    listed = [*sites[:shown], *(site for site in largest if site not in sites[:shown])]
    for site in listed:
        yield row([site], "\n  ".join(frame.label for frame in site.frames))
    if rest := [site for site in sites[shown:] if site not in listed]:
        yield row(rest, counted(len(rest), "more call site"), "muted")
    if len(sites) > 1:
        yield row(sites, "in all", "strong")
