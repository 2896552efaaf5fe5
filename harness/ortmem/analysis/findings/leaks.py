"""Findings about a leak: its size, its place, whose fault it is, and how long it can go on."""

from collections.abc import Iterator
from itertools import pairwise

from ortmem.analysis import frames
from ortmem.analysis.causes import blame, releases
from ortmem.analysis.causes.blame import APPLICATION, RUNTIME, Leak
from ortmem.analysis.causes.split import comes_with_documents
from ortmem.analysis.causes.survivors import survivor_findings
from ortmem.analysis.findings.case import Case
from ortmem.analysis.findings.causes import about_causes, steps_a_minute
from ortmem.analysis.findings.phrases import in_realm
from ortmem.analysis.verdict.account import ALLOCATOR_TITLES
from ortmem.analysis.verdict.evidence import tidy
from ortmem.analysis.verdict.limits import nearest_limit
from ortmem.schema.findings import Finding, finding
from ortmem.schema.meter import GPU_BUFFERS, SESSIONS, WASM_LIVE, WASM_MEMORIES, WASM_SIZE
from ortmem.schema.meters import IN_THE_WASM_HEAP, METERS, format_value, largest_first, meter_names
from ortmem.schema.record import PAGE, STEP
from ortmem.util.units import counted, format_count, format_roughly, format_size, format_time

_BLAME_WORDS = {
    "patterns": "With enableMemPattern, a session keeps a pattern for each shape that it has run, and the shapes keep "
    "changing. Drop that option.",
    "outputs": "Runs leave outputs on the GPU, and ortmem cannot see whether the application disposes of them. Check "
    "that you call dispose() on each output. If you do, the leak may be in ort-web.",
    "module": "The leaked memory belongs to a wasm module other than ort-web. Look for objects of that module's "
    "library that are never freed.",
    "unknown": "ortmem cannot tell whether your code or the runtime causes this leak.",
}


def about_leaks(case: Case) -> Iterator[Finding]:
    trial, evidence, observed, leaks = case.trial, case.evidence, case.observed, case.leaks
    if trial.expect.verdict == "out-of-memory" and observed.ending:
        return
    if not leaks:
        yield from _piled_before_the_end(case) if observed.ending else ()
        return
    limit = nearest_limit(evidence)
    if trial.steps_by_the_clock and (seconds := evidence.seconds_per_step):
        # The user did not choose how long such a step is, so the rate is given by the minute.
        meter = largest_first(evidence.leaks)[0]
        rate = tidy(60 * evidence.leaks[meter] / seconds)
        words = f"Growth in {METERS[meter].title}: {format_value(meter, rate)} a minute."
        if limit:
            words += f" At this rate {limit.event} in about {format_time(limit.steps * seconds)}."
        ahead = {"event": limit.event, "seconds": limit.steps * seconds} if limit else {}
        yield finding("per-minute", words, meter, rate=rate, **ahead)
    yield from about_causes(case.causes, observed, steps_a_minute(case))
    traced = {cause.meter for cause in case.causes if cause.group is not None and not cause.accepted}
    yield from _piles(case, traced)
    told: list[Finding] = []
    # Leaks of things that only the application makes come first, because the user can fix those.
    for leak in sorted(leaks, key=lambda leak: leak.reason != "own"):
        if (code := METERS[leak.meter].leak_finding) and not comes_with_documents(leak, evidence):
            told += [each for each in _about_one(code, leak, case, traced) if each not in told]
    yield from told
    if any(leak.meter in IN_THE_WASM_HEAP for leak in leaks):
        can_profile = not trial.demands & {"count", "attach"} and trial.host == "browser"
        yield from survivor_findings(evidence, can_profile=can_profile)
    if observed.ending:
        return
    if limit and not trial.steps_by_the_clock:
        words = f"At this rate {limit.event} after about {format_roughly(limit.steps)} more steps."
        yield finding("limit", words, event=limit.event, steps=limit.steps)
    if any(leak.owner != RUNTIME for leak in leaks):
        flag = "--time-limit" if observed.cut_short == "time-limit" else "--steps"
        steps = counted(observed.steps_done, "step")
        words = f"A cache that takes more than {steps} to fill would look like this leak. "
        words += f"If you have such a cache, raise {flag}."
        yield finding("could-be-a-cache", words, steps=observed.steps_done, flag=flag)
    if observed.expected_error:
        words = f"Each step fails with: {observed.expected_error}"
        yield finding("expected-error", words, error=observed.expected_error)


def _about_one(code: str, leak: Leak, case: Case, traced: set[str]) -> Iterator[Finding]:
    if code == "opaque-leak" and leak.reason == "pile":
        return
    yield _unexplained_leak(leak, case) if code == "unexplained-leak" else _leak_in_a_meter(code, leak, case, traced)
    if leak.held_by:
        yield _held_by(leak, case)
    if code != "stack-leak" or leak.reason != "module":
        yield from _whose_fault(leak, case, is_traced=leak.meter in traced)


def _leak_in_a_meter(code: str, leak: Leak, case: Case, traced: set[str]) -> Finding:
    trial, sources = case.trial, case.observed.sources
    source = leak.place.source if leak.place.source != PAGE else None
    script = sources.get(source, "unnamed") if source else None
    where = ", in the page" if leak.place.source == PAGE and sources else in_realm(source, script)
    who, remedy = _who_leaks(leak, case), None
    if leak.meter not in traced:
        remedy = METERS[leak.meter].remedy or ("Call destroy() on each buffer." if leak.reason == "own" else None)
    per_step = "per failed step" if trial.expect.step_fails else "per step"
    sentence = _how_fast(code, leak, trial.runtime if code == "malloc-leak" else who, per_step + where)
    has_lead = bool(traced) or any(each.reason in ("own", "pile") for each in case.leaks)
    if code == "javascript-leak" and leak.reason == "unknown" and not has_lead:
        sentence += " Look for an array, a Map or a listener that keeps a reference."
    elif code == "stack-leak" and leak.reason != "module":
        sentence += " This happens when runs overlap: await each run() before the next."
    elif code in ("gpu-leak", "growth") and remedy:
        sentence += f" {remedy}"
    return finding(
        code,
        sentence,
        leak.meter,
        source,
        rate=leak.rate,
        count=leak.count,
        script=script,
        who=who,
        runtime=trial.runtime,
        module=leak.module,
        failing=trial.expect.step_fails,
        remedy=remedy,
    )


def _who_leaks(leak: Leak, case: Case) -> str | None:
    if leak.owner == RUNTIME:
        return case.trial.runtime or "ort-web"
    if leak.reason == "module":
        return leak.module or "Another wasm module"
    if leak.reason in ("inputs", "outputs", "patterns"):
        return "The session"
    return None if leak.reason == "unknown" else "The page"


def _how_fast(code: str, leak: Leak, who: str | None, per_step: str) -> str:
    title, rate = METERS[leak.meter].title, format_value(leak.meter, leak.rate)
    leaks = f"{who} leaks" if who else "Something keeps"
    match code:
        case "wasm-leak":
            blocks = f" ({counted(leak.count, 'allocation')})" if leak.count is not None else ""
            sentence = f"{leaks} {rate}{blocks} of wasm memory {per_step}."
        case "wasm-blocks-leak":
            sentence = f"{leaks} {counted(leak.rate, 'allocation')} of wasm memory {per_step}."
        case "opaque-leak":
            of_module = f" of {leak.module}" if leak.module else ""
            sentence = (
                f"Linear memory{of_module} grows by {rate} {per_step}. ortmem does not recognise the module's "
                "allocator, so this is the growth of the whole memory, not of the part in use."
            )
        case "stack-leak":
            sentence = f"{leaks} {rate} of wasm stack {per_step}."
        case "gpu-leak":
            sentence = f"{leaks} {rate} of {title} {per_step}."
        case "malloc-leak":
            sentence = f"{leaks} {rate} of malloc memory {per_step}, with no browser."
        case "javascript-leak":
            sentence = f"Scripts keep {rate} of {title} {per_step}."
        case _:
            sentence = f"Growth in {title}: {rate} {per_step}."
    return sentence


def _unexplained_leak(leak: Leak, case: Case) -> Finding:
    process = leak.place.source
    allocator = next((each.allocator for each in case.evidence.account.leaks if each.process == process), None)
    where = f", in {ALLOCATOR_TITLES[allocator]}" if allocator else ""
    sentence = (
        f"The {process} process grows by {format_size(leak.rate)} per step{where}, and no meter "
        "explains it. Look for things that the browser keeps for the page: Blobs, queued messages, decoded media."
    )
    return finding("unexplained-leak", sentence, leak.meter, process, rate=leak.rate, allocator=allocator)


def _held_by(leak: Leak, case: Case) -> Finding:
    if leak.holder == "nothing":
        sentence = "Most of the leaked memory has no pointer to it inside wasm: it is lost, or only JavaScript has its "
        sentence += "address."
    else:
        sentence = f"Most of the leaked wasm memory is held by {leak.held_by}."
    returns = blame.teardown_returns(leak, case.evidence)
    if returns is not None:
        sentence += f" The clean-up after the last step {'freed' if returns else 'did not free'} that memory."
    return finding("held-by", sentence, holder=leak.held_by, is_returned=returns is True, is_kept=returns is False)


def _whose_fault(leak: Leak, case: Case, *, is_traced: bool) -> Iterator[Finding]:
    if history := releases.history_of(leak, case.trial, case.evidence):
        yield _known_leak(history)
    if leak.meter not in (*IN_THE_WASM_HEAP, GPU_BUFFERS):
        return
    if leak.owner == RUNTIME:
        remedy = case.remedies.for_failed_calls if leak.reason == "failures" and not is_traced else None
        sentence = "The leak is in ONNX Runtime itself"
        sentence += f", which does not free the memory of a call that fails. {remedy}" if remedy else "."
        if not history:
            sentence += " Try another version with --ort." if case.trial.runtime else " Try another version."
        yield finding("runtime-at-fault", sentence, after_failures=remedy)
    elif leak.reason == "inputs":
        change = case.observed.facts["input_sizes"]
        changes = "The input grows" if change == "grow" else "The input's size varies"
        sentence = (
            f"{changes} from run to run, and ort's cache of {METERS[leak.meter].title} "
            "grows as a result. Limit the input's length, or pad it to a few fixed sizes."
        )
        yield finding("follows-inputs", sentence, leak.meter, **{change: True})
    elif leak.reason in _BLAME_WORDS and not is_traced:
        yield finding(f"blame-{leak.reason}", _BLAME_WORDS[leak.reason])


def _known_leak(history: releases.AffectedReleases) -> Finding:
    versions = history.first if history.first == history.last else f"{history.first} to {history.last}"
    sentence = f"ortmem's scenario `{history.scenario}` has a leak like this one in ort-web {versions}. "
    if history.fixed_in:
        sentence += f"Upgrade to {history.fixed_in}, which does not have that leak."
    else:
        sentence += "ortmem has measured no later release."
    span = {"first": history.first, "last": history.last, "fixed_in": history.fixed_in}
    return finding("known-leak", sentence, scenario=history.scenario, **span)


def _piles(case: Case, traced: set[str]) -> Iterator[Finding]:
    evidence = case.evidence
    for meter, trend in sorted(evidence.trends.items(), key=lambda entry: entry[0] == WASM_MEMORIES):
        if METERS[meter].pile_up and trend.kind == "steady":
            sized = next((name for name in evidence.leaks if METERS[name].leaks_with == meter), None)
            size = evidence.leaks[sized] / trend.rate if sized else None
            remedy = None if meter in traced else case.remedies.for_meter(meter)
            yield _pile(case, meter, int(evidence.window[meter][-1]), rate=tidy(trend.rate), size=size, remedy=remedy)


def _piled_before_the_end(case: Case) -> Iterator[Finding]:
    """Things that piled up in every step, warm-up included, of a trial that ended too early for a verdict."""
    totals = [frames.total(sample) for sample in case.observed.samples if sample.phase == STEP]
    for meter in meter_names(lambda meter: meter.pile_up):
        counts = [total.get(meter, 0) for total in totals]
        if len(counts) >= 2 and all(after > before for before, after in pairwise(counts)):
            sized = {SESSIONS: WASM_LIVE, WASM_MEMORIES: WASM_SIZE}.get(meter, "")
            gained = totals[-1].get(sized, 0) - totals[0].get(sized, 0)
            size = gained / (counts[-1] - counts[0]) if gained > 0 else None
            yield _pile(case, meter, counts[-1], size=size, remedy=case.remedies.for_meter(meter))


def _pile(
    case: Case, meter: str, count: int, *, size: float | None, remedy: str | None, rate: float | None = None
) -> Finding:
    pile = METERS[meter].pile_up
    assert pile
    things = counted(count, pile.noun)
    sentence = f"{things} {'was' if count == 1 else 'were'} never {pile.ended}"
    if size is not None:
        sentence += f", {format_size(size)} each"
    if rate is not None:
        sentence += f" ({format_count(rate)} per step)"
    sentence += "."
    if all(cause.owner == APPLICATION for cause in case.causes if cause.group is not None):
        sentence += " The fault is the application's."
    if remedy:
        sentence += f" {remedy}"
    return finding("pile-up", sentence, meter, things=things, ended=pile.ended, rate=rate, size=size, remedy=remedy)


def about_the_version(case: Case) -> Iterator[Finding]:
    """The version of ort-web that an application brings with it."""
    if case.trial.runtime:
        return
    if "session" in case.observed.facts and not case.observed.ort_versions:
        yield finding("ort-version-unknown", "The application runs an ort-web that does not say its version.")
    for version in case.observed.ort_versions_in_use:
        yield _version_and_its_leaks(case, version)


def _version_and_its_leaks(case: Case, version: str) -> Finding:
    """A known leak is named after the built-in scenario that reproduces it."""
    sentence = f"The application loads ort-web {version}."
    if not releases.is_measured(version):
        return finding("ort-version", f"{sentence} ortmem has not measured that version.", version=version)
    own = [releases.KnownLeak.from_leak(each) for each in case.leaks if each.owner == RUNTIME]
    known = list(releases.known_leaks(version))
    seen = dict.fromkeys(each.scenario for each in known if any(map(each.leak.resembles, own)))
    unseen = dict.fromkeys(each.scenario for each in known if each.scenario not in seen)
    shown, others = [f"`{name}`" for name in seen], [f"`{name}`" for name in unseen]
    if shown:
        sentence += (
            f" The leak found here looks like that version's known leak in ortmem's scenario {' or '.join(shown)}."
        )
    if triggers := [what for scenario, what in _triggers_of_known_leaks(case) if scenario in unseen]:
        sentence += (
            f" That version can leak when {' or when '.join(triggers)}. That happened in this trial, but no such leak "
            "was found."
        )
    if not known:
        sentence += " ortmem has measured no leak in that version."
    return finding("ort-version", sentence, version=version, shown=shown or None, others=others or None)


def _triggers_of_known_leaks(case: Case) -> Iterator[tuple[str, str]]:
    """What the application was seen to do that leaks in some versions, each with the scenario that does the same."""
    sessions = case.remedies.sessions
    on_the_gpu = [each for each in sessions if each.provider == "webgpu"]
    if len(sessions) > 1 and not all(each.is_alive for each in sessions if each.after):
        yield "cycle", "sessions are created and released"
    if any(run.has_failed for each in sessions for run in each.runs):
        yield "failed-run", "a run fails"
    if any(each.live_bytes is None and not each.is_alive for each in sessions):
        yield "failed-create", "creating a session fails"
    if len(on_the_gpu) > 1:
        yield "second-session", "there is a second session on WebGPU"
    if on_the_gpu and "input_sizes" in case.observed.facts:
        yield "dynamic-shapes", "inputs on WebGPU change in size"
