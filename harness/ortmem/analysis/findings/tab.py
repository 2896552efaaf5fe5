"""Findings about the size of a tab: its largest parts, its sessions, its peak, and what would give memory back."""

import math
from collections.abc import Iterator, Mapping, Sequence

from ortmem.analysis.findings.case import Case
from ortmem.schema.findings import Finding, finding
from ortmem.schema.inventory import AppSession, Breakdown, Peak, Saving, title_of
from ortmem.schema.libraries import LIBRARIES
from ortmem.schema.meter import RENDERER_RSS, WASM_SIZE
from ortmem.util.groups import grouped
from ortmem.util.units import MIB, format_size

_MOST_PARTS, _MOST_SESSIONS, _MOST_OUTPUTS = 4, 6, 4
_LEAST_MODEL = 64 * 1024
_WORTH_TELLING = 0.02
"""A saving is told from this share of the tab on."""
_LARGE_RUN = 0.1
"""A run is told if the heap grew in it by this share of the tab."""
_ADVISE = "[{can_advise:if} `ortmem advise --from` measures that, and writes the files.]"
_SAVING_WORDS = {
    "model-bytes-kept": "The bytes of {model} are still in JavaScript after create[, held by {path}]"
    "[, from {at}]. Drop them: {size}.",
    "model-loaded-twice": "{model} is loaded again[ at {at}]. Share one session: {size}.",
    "unused-webgpu-build": "A build with WebGPU is loaded, and only the wasm provider runs. Import "
    "onnxruntime-web/wasm, and serve its wasm file: {size}.",
    "load-left-free": "Loading {model}[ at {at}] left linear memory free, which cannot shrink. {external_data}: that "
    f"should save up to {{bytes:size}}, an estimate.{_ADVISE}",
    "outputs-unread": "The page never reads {outputs:list} of {model}[, which it runs at {at}]. Take "
    f"[{{is_one:if}}that output][{{are_several:if}}those outputs] out of the model: {{size}}.{_ADVISE}",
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
    yield from _largest_run(sessions, tab.total) if tab else ()
    yield from [_peak(each, sessions) for each in (tab.peaks if tab and sessions else ()) if each.meter == meter]
    # What a run lacked, only a smaller run gives back.
    for saving in () if any(each.unfinished_run for each in sessions) and case.observed.ending else case.savings:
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


def _largest_run(sessions: Sequence[AppSession], total: int) -> Iterator[Finding]:
    runs = [(session, run) for session in sessions for run in session.runs if run.growth >= _LARGE_RUN * total]
    if not runs:
        return
    session, run = max(runs, key=lambda each: each[1].growth)
    assert run.after
    outputs = sorted((each for each in session.outputs if each.bytes >= MIB), key=lambda each: -each.bytes)
    in_outputs = sum(each.bytes for each in outputs)
    yield finding(
        "largest-run",
        "A run of {model}[ at {at}] raised linear memory most, from {before:size} to {after:size}[, on {shape}]."
        "[ Its outputs take {in_outputs:size}: {outputs:list}.]"
        "[{has_others:if} `ortmem profile --from` names the tensors inside the model.]",
        model=session.model,
        at=session.longest_at and session.longest_at.place,
        before=run.before.size,
        after=run.after.size,
        shape=largest_input(run.shapes),
        in_outputs=in_outputs or None,
        outputs=_at_most([f"`{each.name}` {each.shape} with {format_size(each.bytes)}" for each in outputs]) or None,
        has_others=2 * in_outputs < run.growth,
    )


def largest_input(shapes: Mapping[str, list[int]]) -> str | None:
    name = max(shapes, key=lambda name: math.prod(shapes[name]), default=None)
    return name and f"{name} {shapes[name]}"


def _at_most(texts: list[str]) -> list[str]:
    more = len(texts) - _MOST_OUTPUTS
    return [*texts[:_MOST_OUTPUTS], f"and {more} more"] if more > 0 else texts


def _saving(saving: Saving, session: AppSession) -> Finding:
    size = (
        "that saves {bytes:size}, as measured"
        if saving.measured
        else "that should save about {bytes:size}, an estimate"
    )
    library, is_about_loading = LIBRARIES.get(session.library or ""), saving.code == "load-left-free"
    how = library.external_data if library else "Save the model with external data"
    return finding(
        saving.code,
        _SAVING_WORDS[saving.code].replace("{size}", size),
        bytes=saving.bytes,
        model=session.model,
        at=saving.at and saving.at.place,
        path=".".join(saving.held_by) or None,
        shape=largest_input(session.shapes) or "",
        external_data=how if is_about_loading else None,
        outputs=_at_most([f"`{name}`" for name in saving.outputs]) or None,
        is_one=len(saving.outputs) == 1,
        are_several=len(saving.outputs) > 1,
        can_advise=bool(session.url or session.saved_as),
    )
