"""Findings about the size of a tab: its largest parts, its sessions, its peak, and what would give memory back."""

import math
from collections.abc import Iterator, Sequence

from ortmem.analysis.findings.case import Case
from ortmem.schema.findings import Finding, finding
from ortmem.schema.inventory import AppSession, Breakdown, Peak, Saving, title_of
from ortmem.schema.meter import RENDERER_RSS, WASM_SIZE
from ortmem.util.groups import grouped
from ortmem.util.units import MIB, format_size

_MOST_PARTS, _MOST_SESSIONS = 4, 6
_LEAST_MODEL = 64 * 1024
_WORTH_TELLING = 0.02
"""A share of the tab."""
_SAVING_WORDS = {
    "model-bytes-kept": "The bytes of {model} are still in JavaScript after create[, held by {path}]"
    "[, from {at}]. Drop them: {size}.",
    "model-loaded-twice": "{model} is loaded again[ at {at}]. Share one session: {size}.",
    "unused-webgpu-build": "A build with WebGPU is loaded, and only the wasm provider runs. Import "
    "onnxruntime-web/wasm, and serve its wasm file: {size}.",
    "load-left-free": "Loading {model}[ at {at}] left linear memory free, which cannot shrink. Save the model with "
    "external data: that should save up to {bytes:size}, an estimate."
    "[{can_advise:if} `ortmem advise --from` measures that, and writes the files.]",
    "long-input": "A run of {model}[ at {at}] on a long input ({shape}) made linear memory grow. Split or shorten such "
    "inputs: {size}.",
}


def about_the_size(case: Case) -> Iterator[Finding]:
    tab, inventory = case.breakdown, case.observed.inventory
    sessions = inventory.sessions if inventory else []
    if tab and (inventory or case.verdict in ("over-budget", "out-of-memory")):
        yield _largest_parts(tab, sessions, has_ended=case.observed.ending is not None)
    if told := [each for each in sessions if each.model_bytes >= _LEAST_MODEL]:
        yield _sessions(told)
    meter = WASM_SIZE if case.verdict == "out-of-memory" or WASM_SIZE in case.evidence.exceeded else RENDERER_RSS
    yield from [_peak(each, sessions) for each in (tab.peaks if tab and sessions else ()) if each.meter == meter]
    for saving in case.savings:
        if saving.bytes >= max(MIB, _WORTH_TELLING * (tab.total if tab else 0)):
            yield _saving(saving, sessions[saving.session - 1])
    if inventory and inventory.problem:
        yield finding("sessions-unread", "Some sessions could not be followed: {reason}", reason=inventory.problem)


def _largest_parts(tab: Breakdown, sessions: Sequence[AppSession], *, has_ended: bool) -> Finding:
    titles = grouped(tab.parts, lambda part: title_of(part, sessions))
    sizes = {title: sum(part.bytes for part in parts) for title, parts in titles.items()}
    largest = sorted(sizes.items(), key=lambda each: -each[1])[:_MOST_PARTS]
    gpu = sum(part.bytes for part in tab.parts if part.kind == "gpu")
    return finding(
        "account",
        "[{has_ended:if}When it ended, the tab took][{is_at_rest:if}At rest the tab takes] {total:size}"
        "[, with {gpu:size} on the GPU that its renderer does not count]. The largest parts: {parts:list}.",
        total=tab.total,
        gpu=gpu or None,
        parts=[f"{format_size(size)} of {title}" for title, size in largest],
        has_ended=has_ended,
        is_at_rest=not has_ended,
    )


def _sessions(sessions: Sequence[AppSession]) -> Finding:
    def line(alike: Sequence[AppSession]) -> str:
        session = alike[0]
        where = f" at {session.line.place}" if session.line else ""
        text = f"{session.model}{where}, after {session.before.at:.1f} s: "
        if session.live_bytes is None or not session.after:
            return f"{text}its file has {format_size(session.model_bytes)}, and its create did not succeed"
        text += f"{format_size(session.live_bytes)} live, and linear memory went to {format_size(session.after.size)}"
        return text + ("" if any(each.is_alive for each in alike) else "; released")

    kinds = list(grouped(sessions, lambda each: (each.crc32, each.line and each.line.place)).values())
    words = "Its sessions:{sessions:lines}[\nThe JSON has {more:count} more.]"
    return finding(
        "sessions", words, sessions=list(map(line, kinds[:_MOST_SESSIONS])), more=len(kinds[_MOST_SESSIONS:]) or None
    )


def _peak(peak: Peak, sessions: Sequence[AppSession]) -> Finding:
    session = sessions[peak.session - 1] if peak.session else None
    during = {"loading": "loading", "later step": "a later step"}.get(peak.during, f"the {peak.during}")
    live = peak.heap and peak.heap.live
    return finding(
        "peak",
        "The peak of {title}, {peak:size}, came after {at} s, during {during}[ of {model}][ in a run of {run}]."
        "[ Linear memory then had {size:size}, of which {live:size} were live as that ended]"
        "[, {file:size} of them a copy of the file][{live:if}.]",
        peak.meter,
        peak=peak.bytes,
        at=round(peak.at, 1),
        during=during,
        model=session.model if session and peak.during != "later step" else None,
        run=session.model if session and peak.during == "later step" else None,
        size=peak.heap and peak.heap.size,
        live=live,
        file=session.model_bytes if session and live and peak.during == "create" else None,
    )


def _saving(saving: Saving, session: AppSession) -> Finding:
    shapes = sorted(session.shapes.items(), key=lambda each: -math.prod(each[1]))
    size = (
        "that saves {bytes:size}, as measured"
        if saving.measured
        else "that should save about {bytes:size}, an estimate"
    )
    return finding(
        saving.code,
        _SAVING_WORDS[saving.code].replace("{size}", size),
        bytes=saving.bytes,
        model=session.model,
        at=saving.at and saving.at.place,
        path=".".join(saving.held_by) or None,
        shape=next((f"{name} {shape}" for name, shape in shapes), ""),
        can_advise=bool(session.url or session.saved_as),
    )
