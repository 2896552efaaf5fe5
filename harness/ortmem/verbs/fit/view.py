"""The largest size that fits, and memory against size."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from ortmem.render.blocks import Block, Chart, Findings, Headline, Reach, Row, Section, Table
from ortmem.schema.meter import GPU_BUFFERS, PROCESS_RSS, RENDERER_RSS, WASM_SIZE
from ortmem.schema.meters import METERS, format_value
from ortmem.schema.record import Record
from ortmem.verbs.fit.search import CLOSE, Fitting, SizeLimit

CONCLUSION = Fitting
_LIMITS: dict[SizeLimit, str] = {
    "budget": "over the budget",
    "memory": "out of memory",
    "max-memory": "stopped at --max-memory",
    "model": "refused by the model",
    "timeout": "too slow for --timeout",
    "crash": "crashed",
}
_ORDERS = {1: "in proportion to", 2: "with the square of", 3: "with the cube of"}
_NEAR_AN_ORDER = 0.2
"""A measured power this close to a whole number is put in words."""
_MOST_GUESSES = 6
"""Guessed sizes that are named. The JSON has them all."""


def show(found: Fitting, records: Sequence[Record]) -> Iterator[Block]:
    wanted = dict.fromkeys((found.meter, *found.budgets, WASM_SIZE, GPU_BUFFERS, RENDERER_RSS, PROCESS_RSS))
    meters = [meter for meter in wanted if any(meter in each.peak for each in found.sizes)]
    rows = []
    for each in found.sizes:
        peaks = [format_value(meter, each.peak[meter]) if meter in each.peak else "-" for meter in meters]
        outcome = _LIMITS[each.limit] if each.limit else "fits"
        rows.append(Row([f"{each.size:,}", *peaks, outcome], "strong" if each.size == found.largest else ""))
    headings = [found.grow, *(f"peak {METERS[meter].column_title}" for meter in meters), "outcome"]
    yield Headline(_headline(found))
    yield Section("", [Findings(list(_sentences(found)))])
    table = Table(headings, rows, words=[len(headings) - 1])
    yield Section("Memory against size", [Chart("sizes", partial(_chart, found)), table], reach=Reach.MARKDOWN)


def _headline(found: Fitting) -> str:
    if found.unmeasured:
        return f"The largest {found.grow} could not be found"
    if found.largest is None:
        return f"No size of {found.grow} fits"
    if found.limit is None:
        return f"{found.grow} fits up to {found.largest:,} at least"
    return f"{found.grow} fits up to {found.largest:,}"


def _sentences(found: Fitting) -> Iterator[str]:
    if found.unmeasured:
        yield found.unmeasured
        return
    if guessed := found.guessed:
        more = f" and {len(guessed) - _MOST_GUESSES} more" if guessed[_MOST_GUESSES:] else ""
        yield (
            f"That holds for these other sizes, which ortmem guessed: {', '.join(guessed[:_MOST_GUESSES])}{more}. "
            "Set yours with --dim or --shape."
        )
    beyond = (each for each in found.sizes if each.size > (found.largest or 0))
    stopped = next((each for each in beyond if each.limit == found.limit), None)
    if stopped and stopped.limit:
        not_memory = " That is the model's own limit, and not one of memory." if stopped.limit == "model" else ""
        yield f"At {stopped.size:,} it is {_LIMITS[stopped.limit]}.{not_memory} {stopped.reason}"
        if found.largest and stopped.size > max(found.largest + 1, CLOSE * found.largest):
            yield f"The sizes between {found.largest:,} and {stopped.size:,} were not told apart."
    else:
        yield "No larger size was tried."
    title = METERS[found.meter].title
    peaks = [each.peak[found.meter] for each in found.sizes if found.meter in each.peak]
    if found.order is None:
        ends = dict.fromkeys(format_value(found.meter, peak) for peak in (min(peaks), max(peaks))) if peaks else ()
        seen = f"The peak of {title} was {' to '.join(ends)}. " if ends else ""
        yield f"{seen}These sizes do not tell how {title} depends on {found.grow}."
    elif abs(found.order - round(found.order)) <= _NEAR_AN_ORDER and round(found.order) in _ORDERS:
        yield f"What a run adds to {title} grows {_ORDERS[round(found.order)]} {found.grow} (power {found.order:.1f})."
    else:
        yield f"What a run adds to {title} grows with {found.grow} to the power {found.order:.1f}."


def _chart(found: Fitting) -> dict[str, Any] | None:
    """A `FitChart` of `web/types.d.ts`."""
    points = [(each.size, each.peak[found.meter], not each.limit) for each in found.sizes if found.meter in each.peak]
    failed = [each.size for each in found.sizes if not each.peak]
    about = {"title": METERS[found.meter].title, "grow": found.grow, "budget": found.budgets.get(found.meter)}
    return about | {"points": points, "stopped": min(failed, default=None)} if points else None
