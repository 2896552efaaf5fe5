"""Findings about the size of a tab: its largest parts, its sessions, its peak, and what would give memory back."""

import math
from collections.abc import Iterator, Mapping, Sequence

from ortmem.analysis.findings.case import Case
from ortmem.analysis.findings.phrases import at_line, indented_list
from ortmem.schema.findings import Finding, finding
from ortmem.schema.inventory import AppSession, Breakdown, Peak, Saving, title_of
from ortmem.schema.libraries import LIBRARIES
from ortmem.schema.meter import RENDERER_RSS, WASM_SIZE
from ortmem.schema.meters import METERS
from ortmem.util.groups import grouped
from ortmem.util.units import MIB, format_count, format_size

_MOST_PARTS, _MOST_SESSIONS, _MOST_OUTPUTS = 4, 6, 4
_LEAST_MODEL = 64 * 1024
_WORTH_TELLING = 0.02
"""A saving is told from this share of the tab on."""
_LARGE_RUN = 0.1
"""A run is told if the heap grew in it by this share of the tab."""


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
        sentence = f"Some sessions could not be followed: {inventory.problem}"
        yield finding("sessions-unread", sentence, reason=inventory.problem)


def _largest_parts(tab: Breakdown, sessions: Sequence[AppSession], *, has_ended: bool) -> Finding:
    titles = grouped(tab.parts, lambda part: title_of(part, sessions))
    sizes = {title: sum(part.bytes for part in parts) for title, parts in titles.items()}
    largest = sorted(sizes.items(), key=lambda each: -each[1])[:_MOST_PARTS]
    parts = [f"{format_size(size)} of {title}" for title, size in largest]
    sentence = "When it ended, the tab took" if has_ended else "At rest the tab takes"
    sentence += f" {format_size(tab.total)}"
    if gpu := sum(part.bytes for part in tab.parts if part.kind == "gpu"):
        sentence += f", with {format_size(gpu)} on the GPU that its renderer does not count"
    sentence += f". The largest parts: {', '.join(parts)}."
    return finding("account", sentence, total=tab.total, gpu=gpu or None, parts=parts)


def _sessions(sessions: Sequence[AppSession]) -> Finding:
    kinds = list(grouped(sessions, lambda each: (each.crc32, each.line and each.line.place)).values())
    lines, more = [_session_line(alike) for alike in kinds[:_MOST_SESSIONS]], len(kinds[_MOST_SESSIONS:])
    sentence = f"Its sessions:{indented_list(lines)}"
    if more:
        sentence += f"\nThe JSON has {format_count(more)} more."
    return finding("sessions", sentence, sessions=lines, more=more or None)


def _session_line(alike: Sequence[AppSession]) -> str:
    """About the first of the sessions that one line made from one model."""
    session = alike[0]
    text = f"{session.model}{at_line(session.line)}, after {session.before.at:.1f} s: "
    if session.live_bytes is None or not session.after:
        return f"{text}its file has {format_size(session.model_bytes)}, and its create did not succeed"
    text += f"{format_size(session.live_bytes)} live, and linear memory went to {format_size(session.after.size)}"
    return text + ("" if any(each.is_alive for each in alike) else "; released")


def _peak(peak: Peak, sessions: Sequence[AppSession]) -> Finding:
    session = sessions[peak.session - 1] if peak.session else None
    during = {"loading": "loading", "later step": "a later step"}.get(peak.during, f"the {peak.during}")
    model = session.model if session and peak.during != "later step" else None
    run = session.model if session and peak.during == "later step" else None
    title, at = METERS[peak.meter].title, round(peak.at, 1)
    sentence = f"The peak of {title}, {format_size(peak.bytes)}, came after {at} s, during {during}"
    sentence += f" of {model}." if model else f" in a run of {run}." if run else "."
    size, live = (peak.heap.size, peak.heap.live) if peak.heap else (None, None)
    file = session.model_bytes if session and live and peak.during == "create" else None
    if size and live:
        sentence += f" Linear memory then had {format_size(size)}, of which {format_size(live)} were live as that ended"
        sentence += f", {format_size(file)} of them a copy of the file." if file else "."
    return finding(
        "peak",
        sentence,
        peak.meter,
        peak=peak.bytes,
        at=at,
        during=during,
        model=model,
        run=run,
        size=size,
        live=live,
        file=file,
    )


def _largest_run(sessions: Sequence[AppSession], total: int) -> Iterator[Finding]:
    runs = [(session, run) for session in sessions for run in session.runs if run.growth >= _LARGE_RUN * total]
    if not runs:
        return
    session, run = max(runs, key=lambda each: each[1].growth)
    assert run.after
    before, after, shape = run.before.size, run.after.size, largest_input(run.shapes)
    sentence = f"A run of {session.model}{at_line(session.longest_at)} raised linear memory most, "
    sentence += f"from {format_size(before)} to {format_size(after)}"
    sentence += f", on {shape}." if shape else "."
    large = sorted((each for each in session.outputs if each.bytes >= MIB), key=lambda each: -each.bytes)
    in_outputs = sum(each.bytes for each in large)
    outputs = _at_most([f"`{each.name}` {each.shape} with {format_size(each.bytes)}" for each in large])
    if outputs:
        sentence += f" Its outputs take {format_size(in_outputs)}: {', '.join(outputs)}."
    has_others = 2 * in_outputs < run.growth
    if has_others:
        sentence += " `ortmem profile --from` names the tensors inside the model."
    yield finding(
        "largest-run",
        sentence,
        model=session.model,
        at=session.longest_at and session.longest_at.place,
        before=before,
        after=after,
        shape=shape,
        in_outputs=in_outputs or None,
        outputs=outputs or None,
        has_others=has_others,
    )


def largest_input(shapes: Mapping[str, list[int]]) -> str | None:
    name = max(shapes, key=lambda name: math.prod(shapes[name]), default=None)
    return name and f"{name} {shapes[name]}"


def _at_most(texts: list[str]) -> list[str]:
    more = len(texts) - _MOST_OUTPUTS
    return [*texts[:_MOST_OUTPUTS], f"and {more} more"] if more > 0 else texts


def _saving(saving: Saving, session: AppSession) -> Finding:
    size, model, at = format_size(saving.bytes), session.model, at_line(saving.at)
    saves = f"that saves {size}, as measured" if saving.measured else f"that should save about {size}, an estimate"
    library = LIBRARIES.get(session.library or "")
    how = library.external_data if library else "Save the model with external data"
    path, shape = ".".join(saving.held_by), largest_input(session.shapes) or ""
    outputs = _at_most([f"`{name}`" for name in saving.outputs])
    can_advise = bool(session.url or session.saved_as)
    advise = " `ortmem advise --from` measures that, and writes the files." if can_advise else ""
    match saving.code:
        case "model-bytes-kept":
            where = (f", held by {path}" if path else "") + (f", from {saving.at.place}" if saving.at else "")
            sentence = f"The bytes of {model} are still in JavaScript after create{where}. Drop them: {saves}."
        case "model-loaded-twice":
            sentence = f"{model} is loaded again{at}. Share one session: {saves}."
        case "unused-webgpu-build":
            sentence = "A build with WebGPU is loaded, and only the wasm provider runs. "
            sentence += f"Import onnxruntime-web/wasm, and serve its wasm file: {saves}."
        case "load-left-free":
            sentence = f"Loading {model}{at} left linear memory free, which cannot shrink. "
            sentence += f"{how}: that should save up to {size}, an estimate.{advise}"
        case "outputs-unread":
            where = f", which it runs{at}" if at else ""
            them = "that output" if len(outputs) == 1 else "those outputs"
            sentence = f"The page never reads {', '.join(outputs)} of {model}{where}. "
            sentence += f"Take {them} out of the model: {saves}.{advise}"
        case "long-input":
            sentence = f"A run of {model}{at} on a long input ({shape}) made linear memory grow. "
            sentence += f"Split or shorten such inputs: {saves}."
    return finding(
        saving.code,
        sentence,
        bytes=saving.bytes,
        model=model,
        at=saving.at and saving.at.place,
        path=path or None,
        shape=shape,
        external_data=how if saving.code == "load-left-free" else None,
        outputs=outputs or None,
        can_advise=can_advise,
    )
