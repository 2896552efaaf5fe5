"""Sentences about a trial that ended early."""

import math
import re
from collections.abc import Iterator

from ortmem.analysis import failures, frames
from ortmem.analysis.evidence import Evidence
from ortmem.meters import PROCESS_METERS
from ortmem.record import FAILURE
from ortmem.trial import Feed, Trial, Verdict
from ortmem.units import counted, format_size

_NOT_ABOUT_INPUTS = re.compile(
    r"Session (already started|mismatch)|invalid session|is missing in 'feeds'|shader|not implemented|"
    r"could not find an implementation|unsupported data type|enableGraphCapture",
    re.IGNORECASE,
)
_MOST_SCALES = 8


def write(trial: Trial, evidence: Evidence, verdict: Verdict, error: str) -> Iterator[str]:
    """What happened, and what to try."""
    observed, peak = evidence.observed, evidence.peak
    if verdict == "out-of-memory" and observed.ending and observed.ending.cause == "thrown":
        yield from _ceiling(evidence, error)
    elif observed.ending and observed.ending.cause == "thrown":
        step = observed.samples[-1].step if observed.samples else -1
        where = "Teardown" if observed.steps_done > step >= 0 else f"Step {step}" if step >= 0 else "Set-up"
        yield error if verdict == "unsupported" else f"{where} failed: {error}"
        # Inputs that a run has got through are not at fault.
        if verdict == "error" and observed.ending.during == "run" and "run" not in observed.facts:
            yield from _inputs(trial, error)
    else:
        yield error
    if verdict == "timeout":
        stuck = "The page is spinning or waits for a promise that never settles. " * (not trial.is_native)
        yield f"{stuck}If it is only slow, raise --timeout."
    held = sum(peak.get(meter, 0) for meter in PROCESS_METERS)
    last = observed.samples[-1] if observed.samples else None
    if last and last.phase == FAILURE and verdict == "over-budget" and held and not trial.is_native:
        size = frames.total(last).get("wasm_size", 0)
        if size < held / 2:
            yield (
                f"The memory is outside the wasm heap, which was {format_size(size)}: it is in JavaScript, "
                "on the GPU, or the browser's own, as when V8 compiles a very large wasm function."
            )
        else:
            yield f"Most of it is wasm linear memory, which had reached {format_size(size)}."


def _ceiling(evidence: Evidence, error: str) -> Iterator[str]:
    if text := failures.over_a_gpu_limit(error):
        yield text
        return
    final, limit = evidence.final, evidence.observed.wasm_max
    in_create = evidence.observed.ending and evidence.observed.ending.during != "run"
    fitted = f"{counted(final['sessions'], 'session')} fitted" if in_create and final.get("sessions") else None
    yield f"{fitted}, then: {error}" if fitted else f"Memory ran out: {error}"
    if "overflow" in error:
        yield "A tensor would take 4 GiB or more, which no wasm memory holds. Use smaller inputs."
    elif "wasm_live" in final:
        yield (
            f"Linear memory reached {format_size(final['wasm_size'])} ({final['wasm_size']:,} bytes)"
            f"{f' of a declared limit of {format_size(limit)}' if limit else ''}: "
            f"{format_size(final['wasm_live'])} live and {format_size(final['wasm_free'])} in holes, "
            f"of which the largest is {format_size(final['wasm_largest_free'])}."
        )


def _inputs(trial: Trial, error: str) -> Iterator[str]:
    """Each input, with the flags that set what was guessed of it, if a guess can have caused the error."""
    feeds = trial.model.feeds
    if _NOT_ABOUT_INPUTS.search(error) or not any(feed.guessed_shape or _can_fail_by_value(feed) for feed in feeds):
        return
    lines = ["ortmem guessed inputs, and the model may need others. Set them with:"]
    for feed in feeds:
        flags = [f"--shape {feed.name}={','.join(map(str, feed.dims))}"] if feed.guessed_shape else []
        flags += [f"--dim {symbol}=N" for symbol in feed.symbols if symbol and feed.guessed_shape]
        flags += [f"--input {feed.name}=VALUE|FILE.npy"] if _can_fail_by_value(feed) else []
        if flags:
            lines.append(f"  {feed.name} ({feed.type} {feed.dims}): {'  '.join(flags)}")
    yield "\n".join(lines)


def _can_fail_by_value(feed: Feed) -> bool:
    """Indices, sizes and a few scales can. The elements of an image or an embedding cannot."""
    return feed.guessed_value and (not feed.type.startswith("float") or math.prod(feed.dims) <= _MOST_SCALES)
