"""Findings about the size of a tab: its largest parts, its sessions, its peak, and what would give memory back."""

import math
from collections.abc import Iterator, Mapping, Sequence

from ortmem.analysis.findings.case import Case
from ortmem.analysis.findings.phrases import at_line, capitalized, indented_list, joined, source_code
from ortmem.analysis.tab.parts import allocated_buffers
from ortmem.analysis.tab.peaks import highest_of
from ortmem.schema.findings import Finding, finding
from ortmem.schema.inventory import AppSession, Breakdown, Peak, Saving, title_of
from ortmem.schema.libraries import LIBRARIES
from ortmem.schema.meter import ARRAY_BUFFERS, RENDERER_RSS, WASM_SIZE
from ortmem.schema.meters import METERS
from ortmem.util.groups import grouped
from ortmem.util.units import MIB, format_count, format_size

_MOST_PARTS = 4
"""The sentence names only the largest parts. The report's chart has them all."""
_MOST_SESSIONS = 6
"""Each session takes a line, and the terminal has few."""
_MOST_OUTPUTS = 4
"""A model can have dozens of outputs with similar names."""
_LEAST_MODEL = 64 * 1024
"""The session of a smaller model is no noticeable part of a tab."""
_WORTH_TELLING = 0.02
"""A saving is reported if it is at least this share of the tab."""
_LARGE_RUN = 0.1
"""A run is reported if it grew the wasm heap by at least this share of the tab."""
_UNTOUCHED_SHARE = 0.25
"""The breakdown is approximate, so a smaller difference from the allocated ArrayBuffers needs no explanation."""
_MEASURED_BY_ADVISE = ("load-left-free", "outputs-unread")
"""The savings that `ortmem advise` can measure and write the model's files for."""
_WITH_EXTERNAL_DATA = (
    "Move the model's weights to a separate file, and name it in the `externalData` option of create()"
)
_OUTSIDE_A_CALL = {
    "download": "while a model was being downloaded",
    "loading": "while the page was loading",
    "later step": "during the steps",
    "idle phase": "while the page was idle",
}


def about_the_size(case: Case) -> Iterator[Finding]:
    tab, inventory = case.breakdown, case.observed.inventory
    sessions = inventory.sessions if inventory else []
    if tab and (inventory or case.verdict in ("over-budget", "out-of-memory")):
        yield _largest_parts(tab, sessions, has_ended=case.observed.ending is not None)
    yield from _untouched_buffers(case, tab) if tab else ()
    if told := [each for each in sessions if each.model_bytes >= _LEAST_MODEL]:
        yield _sessions(told)
    meter = WASM_SIZE if case.verdict == "out-of-memory" or WASM_SIZE in case.evidence.exceeded else RENDERER_RSS
    yield from _largest_run(sessions, tab.total) if tab else ()
    for peak in tab.peaks if tab and sessions else ():
        if peak.meter == meter:
            yield _peak(peak, max(peak.bytes, highest_of(meter, case.observed, case.evidence.peak)), sessions)
    # If the trial ended inside a run, the savings would not have helped that run. Only a smaller input would.
    for saving in () if any(each.unfinished_run for each in sessions) and case.observed.ending else case.savings:
        if saving.bytes >= max(MIB, _WORTH_TELLING * (tab.total if tab else 0)):
            yield _saving(saving, sessions)
    if inventory and inventory.problem:
        sentence = f"Some sessions could not be followed: {inventory.problem}"
        yield finding("sessions-unread", sentence, reason=inventory.problem)


def _largest_parts(tab: Breakdown, sessions: Sequence[AppSession], *, has_ended: bool) -> Finding:
    titles = grouped(tab.parts, lambda part: title_of(part, sessions))
    sizes = {title: sum(part.bytes for part in parts) for title, parts in titles.items()}
    largest = sorted(sizes.items(), key=lambda each: -each[1])[:_MOST_PARTS]
    parts = [f"{format_size(size)} of {title}" for title, size in largest]
    sentence = "When the trial ended, the tab took" if has_ended else "At rest the tab takes"
    sentence += f" {format_size(tab.total)}"
    if gpu := sum(part.bytes for part in tab.parts if part.kind == "gpu"):
        sentence += f", including {format_size(gpu)} on the GPU"
    listed = joined([f"{title} ({format_size(size)})" for title, size in largest])
    sentence += f". The largest {'parts are' if len(largest) > 1 else 'part is'} {listed}."
    return finding("account", sentence, total=tab.total, gpu=gpu or None, parts=parts)


def _sessions(sessions: Sequence[AppSession]) -> Finding:
    kinds = list(grouped(sessions, lambda each: (each.crc32, each.line and each.line.place)).values())
    lines, more = [_session_line(alike) for alike in kinds[:_MOST_SESSIONS]], len(kinds[_MOST_SESSIONS:])
    sentence = f"The application's sessions:{indented_list(lines)}"
    if more:
        sentence += f"\nThe JSON has {format_count(more)} more."
    return finding("sessions", sentence, sessions=lines, more=more or None)


def _session_line(alike: Sequence[AppSession]) -> str:
    """About the first of the sessions that one line made from one model."""
    session = alike[0]
    text = f"{session.model}{at_line(session.line)}, after {session.before.at:.1f} s: "
    if session.live_bytes is None or not session.after:
        return f"{text}its file has {format_size(session.model_bytes)}, and the session could not be created"
    text += f"uses {format_size(session.live_bytes)}, and took linear memory to {format_size(session.after.size)}"
    return text + ("" if any(each.is_alive for each in alike) else "; later released")


def _peak(peak: Peak, highest: int, sessions: Sequence[AppSession]) -> Finding:
    """`highest` is the meter's highest value in the trial, which may have come later than the moment of `peak`."""
    session = sessions[peak.session - 1] if peak.session else None
    title, size, at = capitalized(METERS[peak.meter].title), format_size(peak.bytes), round(peak.at, 1)
    share = math.floor(100 * peak.bytes / highest)
    level = f"peaked at {size}" if peak.bytes >= highest else f"reached {size}, {share}% of its peak,"
    # Linear memory is read only before and after a call, so a peak in a call that never returned has no known time.
    has_a_time = not (peak.meter == WASM_SIZE and session and not peak.heap)
    when = f" after {at} s," if has_a_time else ""
    sentence = f"{title} {level}{when} {_activity(peak, session)}."
    heap, live = (peak.heap.size, peak.heap.live) if peak.heap else (None, None)
    file = session.model_bytes if session and live and peak.during == "create" else None
    if heap and live:
        sentence += f" At the end of that call, {format_size(live)} of {format_size(heap)} of linear memory was in use"
        sentence += f", including {format_size(file)} for a copy of the model's file." if file else "."
    return finding(
        "peak",
        sentence,
        peak.meter,
        peak=peak.bytes,
        at=at,
        during={"loading": "loading", "later step": "a later step"}.get(peak.during, f"the {peak.during}"),
        model=session.model if session and peak.during != "later step" else None,
        run=session.model if session and peak.during == "later step" else None,
        size=heap,
        live=live,
        file=file,
    )


def _activity(peak: Peak, session: AppSession | None) -> str:
    if not session:
        return _OUTSIDE_A_CALL[peak.during]
    if peak.during == "create":
        return f"while creating the session for {session.model}"
    return f"in {'the first' if peak.during == 'first run' else 'a later'} run of {session.model}"


def _untouched_buffers(case: Case, tab: Breakdown) -> Iterator[Finding]:
    """Explains why the breakdown has less for ArrayBuffers than a leak of them adds up to."""
    allocated = allocated_buffers(case.observed)
    resident = sum(part.bytes for part in tab.parts if part.kind in ("array-buffers", "model-copy"))
    if ARRAY_BUFFERS in case.evidence.leaks and allocated - resident >= max(MIB, _UNTOUCHED_SHARE * allocated):
        sentence = (
            f"Scripts have allocated {format_size(allocated)} of ArrayBuffers, but only about {format_size(resident)} "
            "of that shows in the tab's size, because a buffer takes no memory until it is written to. The leak's "
            "size counts all that is allocated."
        )
        yield finding("untouched-buffers", sentence, ARRAY_BUFFERS, allocated=allocated, resident=resident)


def _largest_run(sessions: Sequence[AppSession], total: int) -> Iterator[Finding]:
    runs = [(session, run) for session in sessions for run in session.runs if run.growth >= _LARGE_RUN * total]
    if not runs:
        return
    session, run = max(runs, key=lambda each: each[1].growth)
    assert run.after
    before, after, shape = run.before.size, run.after.size, largest_input(run.shapes)
    sentence = f"The run that grew linear memory most was of {session.model}{at_line(session.longest_at)}: "
    sentence += f"from {format_size(before)} to {format_size(after)}"
    sentence += f", on the input {shape}." if shape else "."
    large = sorted((each for each in session.outputs if each.bytes >= MIB), key=lambda each: -each.bytes)
    in_outputs = sum(each.bytes for each in large)
    outputs = _at_most([f"`{each.name}` {each.shape} with {format_size(each.bytes)}" for each in large])
    if outputs:
        sentence += f" Its outputs take {format_size(in_outputs)}: {', '.join(outputs)}."
    has_others = 2 * in_outputs < run.growth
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
        follow_up="profile" if has_others else None,
    )


def largest_input(shapes: Mapping[str, list[int]]) -> str | None:
    name = max(shapes, key=lambda name: math.prod(shapes[name]), default=None)
    return name and f"{name} {shapes[name]}"


def _at_most(texts: list[str]) -> list[str]:
    more = len(texts) - _MOST_OUTPUTS
    return [*texts[:_MOST_OUTPUTS], f"and {more} more"] if more > 0 else texts


def _saving(saving: Saving, sessions: Sequence[AppSession]) -> Finding:
    """The first line says how much can be saved and what takes it, the next where that is, and the last what to do."""
    session, size = sessions[saving.session - 1], format_size(saving.bytes)
    amount = f"{size} (measured)" if saving.measured else f"about {size} (an estimate)"
    lines = [f"Save {amount}: {_what_takes_it(saving, session)}."]
    if where := _where_to_save(saving, sessions):
        lines += [where, *source_code(saving.at.code if saving.at else None)]
    lines.append(_how_to_save(saving, session))
    can_advise = bool(session.url or session.saved_as)
    if can_advise and saving.code == "load-left-free" and not session.library:
        lines[-1] += " `ortmem advise` can write those files, and the code that loads them."
    return finding(
        saving.code,
        "\n".join(lines),
        bytes=saving.bytes,
        model=session.model,
        at=saving.at and saving.at.place,
        path=".".join(saving.held_by) or None,
        shape=largest_input(session.shapes) or "",
        external_data=_how_to_use_external_data(session) if saving.code == "load-left-free" else None,
        outputs=_unread_outputs(saving) or None,
        can_advise=can_advise,
        follow_up="advise" if can_advise and saving.code in _MEASURED_BY_ADVISE else None,
    )


def _what_takes_it(saving: Saving, session: AppSession) -> str:
    model = session.model
    match saving.code:
        case "model-bytes-kept":
            return f"JavaScript still holds the bytes of {model} after the session is created"
        case "model-loaded-twice":
            return f"{model} is loaded more than once, and each session has its own copy of the weights"
        case "unused-webgpu-build":
            return "the page loads ort-web's larger build with WebGPU, but only runs models on wasm"
        case "load-left-free":
            return f"loading {model} needs extra wasm memory for a moment, and wasm memory never shrinks"
        case "outputs-unread":
            return f"{model} returns {', '.join(_unread_outputs(saving))}, which the page never reads"
        case "long-input":
            shape = largest_input(session.shapes)
            long_input = f"a long input ({shape})" if shape else "a long input"
            return f"running {model} on {long_input} made wasm memory grow, and wasm memory never shrinks"


def _where_to_save(saving: Saving, sessions: Sequence[AppSession]) -> str | None:
    at = at_line(saving.at)
    if saving.code == "model-bytes-kept":
        facts = [f"are held by {'.'.join(saving.held_by)}"] if saving.held_by else []
        facts += [f"come from {saving.at.place}"] if saving.at else []
        return f"The bytes {joined(facts)}." if facts else None
    if not at:
        return None
    if saving.code in ("outputs-unread", "long-input"):
        return f"The model is used{at}."
    if saving.code == "model-loaded-twice":
        model = sessions[saving.session - 1].crc32
        first = next(each for each in sessions if each.is_alive and each.crc32 == model)
        return f"One session is made{at_line(first.line) or ' earlier'}, and another{at}."
    return f"The session is made{at}."


def _how_to_save(saving: Saving, session: AppSession) -> str:
    match saving.code:
        case "model-bytes-kept":
            return "Drop your reference to the bytes once the session is created."
        case "model-loaded-twice":
            return "Create one session and share it."
        case "unused-webgpu-build":
            return "Import onnxruntime-web/wasm instead, and serve its wasm file."
        case "load-left-free":
            return f"{_how_to_use_external_data(session)}."
        case "outputs-unread":
            return f"Remove {'that output' if len(saving.outputs) == 1 else 'those outputs'} from the model."
        case "long-input":
            return "Split long inputs into parts, or shorten them."


def _how_to_use_external_data(session: AppSession) -> str:
    library = LIBRARIES.get(session.library or "")
    return (library and library.external_data) or _WITH_EXTERNAL_DATA


def _unread_outputs(saving: Saving) -> list[str]:
    return _at_most([f"`{name}`" for name in saving.outputs])
