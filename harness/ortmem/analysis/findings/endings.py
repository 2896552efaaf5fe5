"""Findings about a trial that ended early."""

import math
import re
from collections.abc import Iterator, Sequence

from ortmem.analysis import failures, frames
from ortmem.analysis.evidence import Evidence
from ortmem.schema.findings import Finding, finding
from ortmem.schema.meters import PROCESS_METERS
from ortmem.schema.record import FAILURE
from ortmem.schema.refs import Feed
from ortmem.schema.trial import Trial, Verdict

_NOT_ABOUT_INPUTS = re.compile(
    r"Session (already started|mismatch)|invalid session|is missing in 'feeds'|shader|not implemented|"
    r"could not find an implementation|unsupported data type|enableGraphCapture",
    re.IGNORECASE,
)
_MOST_SCALES = 8


def about_the_end(trial: Trial, evidence: Evidence, verdict: Verdict, error: str) -> Iterator[Finding]:
    """What happened, and what to try."""
    observed = evidence.observed
    thrown = observed.ending if observed.ending and observed.ending.cause == "thrown" else None
    last = observed.samples[-1] if observed.samples else None
    if not thrown or verdict == "unsupported":
        yield finding("ended", error=error)
    elif verdict == "out-of-memory":
        yield from _ceiling(evidence, error, thrown.during)
    else:
        step = last.step if last else -1
        where = "Teardown" if observed.steps_done > step >= 0 else f"Step {step}" if step >= 0 else "Set-up"
        yield finding("thrown", where=where, error=error)
        # Inputs that a run has got through are not at fault.
        if verdict == "error" and thrown.during == "run" and "run" not in observed.facts:
            yield from _inputs(trial.feeds, error)
    if verdict == "timeout":
        yield finding("stuck", in_browser=trial.host == "browser")
    held = sum(evidence.peak.get(meter, 0) for meter in PROCESS_METERS)
    if last and last.phase == FAILURE and verdict == "over-budget" and held and trial.host == "browser":
        size = frames.total(last).get("wasm_size", 0)
        yield finding("outside-wasm" if size < held / 2 else "inside-wasm", size=size)


def _ceiling(evidence: Evidence, error: str, during: str | None) -> Iterator[Finding]:
    if text := failures.over_a_gpu_limit(error):
        yield finding("ended", error=text)
        return
    final = evidence.final
    if final.get("sessions") and during != "run":
        yield finding("sessions-fitted", sessions=final["sessions"], error=error)
    else:
        yield finding("ran-out", error=error)
    if "overflow" in error:
        yield finding("tensor-too-large")
    elif "wasm_live" in final:
        sizes = {"live": final["wasm_live"], "free": final["wasm_free"], "largest": final["wasm_largest_free"]}
        yield finding("heap-at-the-end", size=final["wasm_size"], limit=evidence.observed.wasm_max, **sizes)


def _inputs(feeds: Sequence[Feed], error: str) -> Iterator[Finding]:
    """Each input, with the flags that set what was guessed of it, if a guess can have caused the error."""
    lines = []
    for feed in feeds:
        flags = [f"--shape {feed.name}={','.join(map(str, feed.dims))}"] if feed.guessed_shape else []
        flags += [f"--dim {symbol}=N" for symbol in feed.symbols if symbol and feed.guessed_shape]
        flags += [f"--input {feed.name}=VALUE|FILE.npy"] if _can_fail_by_value(feed) else []
        if flags:
            lines.append(f"{feed.name} ({feed.type} {feed.dims}): {'  '.join(flags)}")
    if lines and not _NOT_ABOUT_INPUTS.search(error):
        yield finding("guessed-inputs", inputs=lines)


def _can_fail_by_value(feed: Feed) -> bool:
    """Indices, sizes and a few scales can. The elements of an image or an embedding cannot."""
    return feed.guessed_value and (not feed.type.startswith("float") or math.prod(feed.dims) <= _MOST_SCALES)
