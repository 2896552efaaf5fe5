"""Why a tab died: when that was, what had been growing, which limit it met, and what to do."""

from collections.abc import Iterator

from ortmem.analysis import frames
from ortmem.analysis.causes.remedies import library_of
from ortmem.analysis.findings.case import Case
from ortmem.analysis.findings.phrases import at_line, capitalized
from ortmem.analysis.findings.tab import largest_input
from ortmem.analysis.verdict import failures
from ortmem.analysis.verdict.limits import nearest_limit
from ortmem.schema.findings import Finding, finding
from ortmem.schema.inventory import AppSession
from ortmem.schema.meter import JS_HEAP, WASM_SIZE, WASM_STACK
from ortmem.schema.meters import METERS, PROCESS_METERS, format_value, largest_first
from ortmem.schema.ort_features import HIGH_ADDRESSES
from ortmem.schema.record import BEFORE_STEPS, STEP, Observed
from ortmem.util.units import format_count, format_size

DEATHS = ("crash", "out-of-memory", "timeout")
_NEAR = 3
"""If a leak was within this many steps of a limit, the tab is taken to have died of that limit."""
_WEIGHTY = 0.1
"""A leak can explain a tab's death once it has added this share of the tab's memory."""


def about_the_death(case: Case) -> Iterator[Finding]:
    if case.trial.expect.verdict == "out-of-memory" or case.trial.host != "browser":
        return
    meter = _fatal_meter(case)
    yield _moment(case, meter)
    if meter == WASM_STACK:
        words = (
            "The wasm module's stack may have overflowed, which overwrites the module's own data. ortmem cannot read "
            "the size of that stack; Emscripten's default is 64 KiB."
        )
        yield from [finding("stack-ran-out", words)] if not nearest_limit(case.evidence) else ()
    elif not meter and case.verdict == "out-of-memory":
        yield from _too_large(case)
    elif not meter:
        yield _ruled_out(case)


def has_died_of_a_leak(case: Case) -> bool:
    return case.observed.ending is not None and case.verdict in DEATHS and _fatal_meter(case) is not None


def _fatal_meter(case: Case) -> str | None:
    """The meter whose leak is large enough to explain why the tab died, if there is one."""
    evidence, done = case.evidence, case.observed.steps_done
    limit = nearest_limit(evidence)
    if limit and limit.steps <= _NEAR:
        return limit.meter
    held = sum(evidence.peak.get(name, 0) for name in PROCESS_METERS if not METERS[name].counts)
    for name in largest_first(evidence.leaks):
        is_weighty = not METERS[name].counts and evidence.leaks[name] * done >= _WEIGHTY * held
        if is_weighty or METERS[name].has_unknown_size or name == WASM_STACK:
            return name
    return None


def _moment(case: Case, meter: str | None) -> Finding:
    evidence = case.evidence
    session, call = under_way(case)
    run = session.unfinished_run if session else None
    line = (session.longest_at if run else session.line) if session else None
    shape = largest_input(run.shapes) if run else None
    doing = "creating a session for" if call == "create" else "running"
    during = f", while {doing} {session.model}{at_line(line)}" if session else ""
    if shape:
        during += f", on the input {shape}"
    sentence = f"The trial ended {_which_step(case.observed)}{during}."
    rate = reached = event = None
    if meter:
        rate, reached = evidence.leaks[meter], evidence.peak.get(meter)
        level = f", to {format_value(meter, reached)}" if reached is not None else ""
        sentence += f" Until then, {METERS[meter].title} grew by {format_value(meter, rate)} a step{level}."
    limit = nearest_limit(evidence)
    if limit and limit.meter == meter and limit.steps <= _NEAR:
        event = limit.event
        sentence += f" At that point {event}."
    return finding(
        "death",
        sentence,
        meter,
        done=case.observed.steps_done or None,
        call=call,
        model=session and session.model,
        at=line and line.place,
        shape=shape,
        rate=rate,
        reached=reached,
        event=event,
    )


def _which_step(observed: Observed) -> str:
    if observed.steps_done:
        return f"in step {format_count(observed.steps_done)}"
    if not observed.samples or observed.samples[-1].step == BEFORE_STEPS:
        return "before the first step"
    return "in the first step"


def under_way(case: Case) -> tuple[AppSession | None, str | None]:
    """The session whose create() or run() failed or never returned, and which of the two calls that was."""
    for session in reversed(case.remedies.sessions):
        if session.live_bytes is None:
            return session, "create"
        if session.unfinished_run:
            return session, "run"
    return None, None


def _too_large(case: Case) -> Iterator[Finding]:
    """What to do when memory ran out although nothing leaked."""
    observed, version, declared = case.observed, case.remedies.version, case.observed.wasm_max
    limit = failures.usable_limit(declared, version)
    library = library_of(case.remedies.sessions)
    session, call = under_way(case)
    if limit and declared and limit != declared and frames.largest_memory(observed.samples) > limit / 2:
        # Such a version may finish creating the session, and fail only when it first uses the memory past its limit.
        past = (each for each in case.remedies.sessions if each.after and each.before.size <= limit < each.after.size)
        session, call = (session, call) if session else (next(past, None), "create")
        upgrade = (library and library.upgrade) or f"move to ort-web {HIGH_ADDRESSES} or later"
        sentence = (
            f"ort-web {version} fails once linear memory passes {format_size(limit)}. "
            f"For up to {format_size(declared)}, {upgrade}."
        )
        yield finding("old-limit", sentence, version=version, limit=limit, declared=declared, upgrade=upgrade)
    if session and call == "create":
        remedy = library.smaller_model if library else "Quantise the model."
        if any(mark in session.model for mark in ("quant", "int8", "_q4", "_q2", "bnb4")):
            remedy = "Use a smaller model."
        size = session.model_bytes
        sentence = f"Loading a model needs room for both its file ({format_size(size)}) and its weights. {remedy}"
        yield finding("smaller-model", sentence, size=size, remedy=remedy)
    elif call == "run":
        sentence = (
            "Give the model less input at a time: scale a picture down or cut it into tiles, and split a long text."
        )
        yield finding("smaller-inputs", sentence, follow_up="fit")


def _ruled_out(case: Case) -> Finding:
    evidence, observed = case.evidence, case.observed
    levels = [
        f"{METERS[name].title} reached {format_value(name, evidence.peak[name])}"
        + (f" of {format_size(observed.wasm_max)}" if name == WASM_SIZE and observed.wasm_max else "")
        for name in (WASM_SIZE, JS_HEAP, *PROCESS_METERS[:1])
        if name in evidence.peak
    ]
    has_trends = any(trend.kind in ("flat", "settled", "steady") for trend in evidence.trends.values())
    sampled = sum(sample.phase == STEP for sample in observed.samples)
    steps = case.steps - 1 if case.steps > _NEAR + 1 else None
    sentence = "The cause is not known. "
    if has_trends and sampled > _NEAR:
        sentence += "No meter had been growing by enough to explain it. "
    else:
        sentence += "Too few steps had ended to tell whether anything grew. "
    if levels:
        sentence += f"{capitalized('; '.join(levels))}. "
    sentence += (
        "Run the same command again. If the trial ends in the same step, look for what the page does for the first "
        "time in that step."
    )
    if steps:
        sentence += f" --steps {steps} stops before that step and gives a verdict on the earlier ones."
    return finding("cause-unknown", sentence, levels=levels or None, steps=steps)
