"""What `fit` found, as a table and sentences, for the terminal, Markdown and the page alike."""

from collections.abc import Iterator
from typing import Any

from ortmem.analysis.fitting import CLOSE
from ortmem.schema.fitting import Fitting, Limit
from ortmem.schema.meters import METERS, format_value

_LIMITS: dict[Limit, str] = {
    "budget": "over the budget",
    "memory": "out of memory",
    "max-memory": "stopped at --max-memory",
    "model": "refused by the model",
    "timeout": "too slow for --timeout",
    "crash": "crashed",
}
_ORDERS = {1: "in proportion to", 2: "with the square of", 3: "with the cube of"}
_NEAR_AN_ORDER = 0.2


def headline(found: Fitting) -> str:
    """The answer in a line."""
    if found.unmeasured:
        return f"The largest {found.grow} could not be found"
    if found.largest is None:
        return f"No size of {found.grow} fits"
    if found.limit is None:
        return f"{found.grow} fits up to {found.largest:,} at least"
    return f"{found.grow} fits up to {found.largest:,}"


def sentences(found: Fitting) -> Iterator[str]:
    """What stopped it, and how memory grows."""
    if found.unmeasured:
        yield found.unmeasured
        return
    stopped = next(
        (each for each in found.sizes if each.limit == found.limit and each.size > (found.largest or 0)), None
    )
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


def headings(found: Fitting) -> list[str]:
    """Of the table."""
    return [
        found.grow,
        *(f"peak {METERS[meter].heading or METERS[meter].title}" for meter in _meters(found)),
        "outcome",
    ]


def rows(found: Fitting) -> Iterator[list[str]]:
    """One for each size."""
    for each in found.sizes:
        peaks = [format_value(meter, each.peak[meter]) if meter in each.peak else "-" for meter in _meters(found)]
        yield [f"{each.size:,}", *peaks, _LIMITS[each.limit] if each.limit else "fits"]


def chart(found: Fitting) -> dict[str, Any] | None:
    """See `FitChart` in `web/types.d.ts`."""
    points = [(each.size, each.peak[found.meter], not each.limit) for each in found.sizes if found.meter in each.peak]
    failed = [each.size for each in found.sizes if not each.peak]
    about = {"title": METERS[found.meter].title, "grow": found.grow, "budget": found.budgets.get(found.meter)}
    return about | {"points": points, "stopped": min(failed, default=None)} if points else None


def _meters(found: Fitting) -> list[str]:
    wanted = dict.fromkeys((found.meter, *found.budgets, "wasm_size", "gpu_buffers", "renderer_rss", "process_rss"))
    return [meter for meter in wanted if any(meter in each.peak for each in found.sizes)]
