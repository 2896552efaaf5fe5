"""Findings about how far a verdict reaches."""

import math
from collections.abc import Iterator

import numpy as np

from ortmem.analysis.findings.case import Case
from ortmem.analysis.growth.classifier import LONG_RUN, REST
from ortmem.analysis.growth.trends import longest_life, restarted_workers
from ortmem.analysis.steps.schedule import DEFAULT_STEPS
from ortmem.analysis.verdict.account import ALLOCATOR_TITLES, Doubt
from ortmem.analysis.verdict.assessments import assess, growing_process
from ortmem.analysis.verdict.evidence import tidy
from ortmem.schema.app_trial import AppTrial
from ortmem.schema.findings import Finding, finding
from ortmem.schema.meter import GPU_BUFFERS, JS_HEAP, RENDERER_RSS, UNEXPLAINED, WASM_HOLES, WASM_LIVE, WASM_SIZE
from ortmem.schema.meters import METERS, OPAQUE, PROCESS_METERS
from ortmem.schema.model_trials import HandTrial
from ortmem.schema.owners import LARGEST_HEAP
from ortmem.schema.record import PAGE, STEP
from ortmem.schema.trial import ENGINE_TITLES
from ortmem.util.groups import grouped
from ortmem.util.system import shell_word

_SPARE_TIME = 1.25
_TOO_SHORT = "{steps:step} cannot tell a leak from a one-off in {meters:meters}. Raise --steps, or leave it out."
_DOUBTS: dict[Doubt, str] = {
    "reload": "The browser keeps things from one load to the next, and its share cannot be told from the page's. "
    "Measure without --reload.",
    "attach": "That process serves the browser's other tabs too. Close them, or measure without --attach.",
    "compiler": "V8's compiler may hold that much: it was still busy, and its share is not known closely enough. "
    "Take more --steps.",
    "pile": "It may belong to the things that pile up, whose size no meter has.",
}


def about_the_verdict(case: Case) -> Iterator[Finding]:
    trial, evidence, is_inconclusive = case.trial, case.evidence, case.verdict == "inconclusive"
    lacks_steps = any(each.reason in (case.observed.cut_short, "unclear", "too-short") for each in assess(evidence))
    if is_inconclusive and case.observed.cut_short and lacks_steps:
        yield _cut_short(case)
    if case.steps <= 0:
        words = "Too early to tell after {steps:step}: the first {warmup:count} are warm-up. Run more."
        if is_inconclusive:
            yield finding("too-early", words, steps=case.observed.steps_done, warmup=trial.warmup)
        return
    if case.verdict == "clean":
        yield from _clean(case)
    if trial.steps_by_the_clock and (seconds := evidence.seconds_per_step):
        yield finding("watched", "A step is {milliseconds:duration} of watching.", milliseconds=1000 * seconds)
    yield from _limits_of_an_application(case) if isinstance(trial, AppTrial) else _limits_of_the_engine(case)
    yield from _restarts(case)
    unread = list(_unread_heaps(case))
    for why in (each for each in dict.fromkeys(evidence.blind.values()) if each != OPAQUE or not unread):
        words = "Not measured, so a leak there would go unseen: {meters:meters}. The reason: {reason}."
        yield finding("blind", words, meters=[name for name, each in evidence.blind.items() if each == why], reason=why)
    yield from unread
    if is_inconclusive:
        yield from _unclear_growth(case)


def _restarts(case: Case) -> Iterator[Finding]:
    ends = [sample for sample in case.observed.samples if sample.phase == STEP]
    for lives in restarted_workers(ends, case.trial.warmup):
        _, samples = longest_life(lives, ends, case.trial.warmup)
        yield finding(
            "restarts",
            "The service worker {script} was restarted, which gives its memory back. So it is judged by its longest "
            "life, of {steps:step} after warm-up.[{is_short:if} To measure it, have your step stop it less often.]",
            None,
            lives[-1],
            script=case.observed.sources.get(lives[-1], lives[-1]),
            steps=samples[-1].step - samples[0].step if samples else 0,
            is_short=case.verdict == "inconclusive",
        )


def _unread_heaps(case: Case) -> Iterator[Finding]:
    """One for each module, however many workers have it."""
    evidence = case.evidence
    for name, memories in grouped(evidence.opaque, lambda memory: memory.id).items():
        first, is_untouched = memories[0], all(memory.is_untouched for memory in memories)
        size, before, changed, newly_used = (
            None if None in (amounts := [getattr(memory, field) for memory in memories]) else sum(amounts)
            for field in ("size", "size_before", "changed", "newly_used")
        )
        what = (
            "Live bytes were not measured in [{module}][{unnamed:if}a wasm module][ that {made_by} loads]"
            "[, in {source}]: ortmem recognises no allocator in its {size:size} of linear memory."
        )
        about = {"module": first.module, "unnamed": not first.module, "made_by": first.made_by, "size": size}
        source = None if first.source == PAGE else first.source
        if is_untouched:
            words = " Neither its size nor its content changed after warm-up, so it has no leak."
            yield finding("opaque-untouched", what + words, None, source, **about)
            continue
        words = (
            "[{same_size:if} It was the same size after warm-up.][ It was {before:size} after warm-up.]"
            "[ Since then {changed:size} of it changed, of which {newly_used:size} had not been used before.]"
            "[{is_accepted:if} As asked, it is judged by its size alone.]"
            "[ A leak in it would go unseen until it grows. To judge it by its size alone: --accept {id}]"
        )
        is_accepted = name in evidence.rules.unread_heaps
        can_waive = case.verdict == "inconclusive" and not (case.trial.meters or is_accepted)
        known = {"same_size": size == before, "before": None if size == before else before, "changed": changed}
        asked = {"is_accepted": is_accepted, "id": shell_word(name) if can_waive else None}
        yield finding("opaque", what + words, None, source, **about, **known, newly_used=newly_used, **asked)


def _limits_of_the_engine(case: Case) -> Iterator[Finding]:
    if isinstance(case.trial, HandTrial):
        yield finding(
            "by-hand",
            "A page opened by hand cannot read JavaScript memory, so a leak there would go unseen. Nor can it force a "
            "collection, so a dropped GPU buffer or wasm memory counts until the next. `ortmem run` has neither limit.",
        )
    elif case.trial.engine != "chromium":
        words = (
            "In {engine}, JavaScript, ArrayBuffers, the DOM and the browser's own memory are not measured, so a leak "
            "there would go unseen.[ The device says that it is {device}. Its processes cannot be read or limited, and "
            "no collection can be forced, so a dropped GPU buffer or wasm memory counts until the next.]"
        )
        device = case.observed.facts.get("device", "").partition("\n")[0] or None
        yield finding("other-engine", words, engine=ENGINE_TITLES[case.trial.engine], device=device)


def _limits_of_an_application(case: Case) -> Iterator[Finding]:
    facts, evidence = case.observed.facts, case.evidence
    if "attach" in case.trial.demands:
        words = (
            "The browser is not ortmem's, and may have other tabs. So only its renderer's growth can be a leak here, "
            "and --max-memory ends none of its processes."
            "[{is_remote:if} It is not on this machine, so no process memory was read.]"
        )
        yield finding("shared-browser", words, is_remote="remote_browser" in facts)
    if "not_served" in facts:
        words = "The page was refused {refusal}. If it needs that, serve it yourself and give the URL."
        yield finding("not-served", words, refusal=facts["not_served"])
    has_memory = evidence.peak.keys() & {WASM_SIZE, GPU_BUFFERS} or WASM_SIZE in evidence.failed
    if not (has_memory or evidence.leaks or case.verdict == "error"):
        words = "No WebAssembly memory or WebGPU device was found. If the page should have one, check the action."
        yield finding("nothing-found", words)


def _cut_short(case: Case) -> Finding:
    trial, evidence, steps = case.trial, case.evidence, max(0, case.steps)
    if case.observed.cut_short == "memory-limit":
        words = (
            "The steps were ended after {steps:count} of {needed:count} to keep the tab alive, since its memory had "
            "grown so much. --steps takes a fixed number."
        )
        return finding("memory-limit", words, steps=steps, needed=DEFAULT_STEPS)
    is_in_doubt = not trial.steps and steps >= REST
    done, needed = case.observed.steps_done, trial.warmup + (trial.steps or (DEFAULT_STEPS if is_in_doubt else REST))
    allowed = trial.seconds_allowed or 0
    pace = max(allowed / done, evidence.seconds_per_step or 0)
    return finding(
        "time-limit",
        "The time limit of {seconds:time} ended the trial after {steps:step}[ of the {needed:count} that a verdict "
        "needs]. To take them all, give --time-limit {enough}.",
        seconds=allowed,
        steps=steps,
        needed=needed - trial.warmup if needed > done else None,
        enough=math.ceil(_SPARE_TIME * pace * (needed if needed > done else 2 * done)),
    )


def _unclear_growth(case: Case) -> Iterator[Finding]:
    evidence, steps, suggested = case.evidence, case.steps, max(4 * case.steps, LONG_RUN)
    yield from _outside_the_meters(case, suggested)
    unclear = evidence.of_kind("unclear")
    if short := [meter for meter, growth in unclear.items() if growth.too_short]:
        yield finding("too-short", _TOO_SHORT, steps=steps, meters=short)
    if level := [meter for meter in evidence.of_kind("flat") if meter not in evidence.blind and evidence.peak[meter]]:
        words = "What {steps:step} did establish: no growth in {meters:meters}."
        yield finding("established", words, meters=level, steps=steps)
    words = (
        "{title:capital} changed by {rise:value} over {steps:step}, neither steadily nor to a level that it stays at."
        "[{slowing:if} It is slowing, as a cache that fills does.] Try --steps {suggested}."
    )
    for meter, each in unclear.items():
        if not each.too_short:
            yield finding(
                "unclear", words, meter, rise=each.rise, steps=steps, slowing=each.slowing, suggested=suggested
            )


def _outside_the_meters(case: Case, suggested: int) -> Iterator[Finding]:
    evidence = case.evidence
    if UNEXPLAINED in evidence.rules.judged:
        for each in evidence.account.unknowns:
            words = (
                f"The {{source}} process grew by {{rise:size}}, in {ALLOCATOR_TITLES[each.allocator]}, and no meter "
            )
            words += "explains it.[ These steps do not tell whether that goes on. Try --steps {suggested}.]"
            words += f" {_DOUBTS[each.doubt]}" if each.doubt else ""
            why: dict[str, int] = {each.doubt: True} if each.doubt else {"suggested": suggested}
            yield finding(
                "unattributed", words, None, each.process, rise=each.growth.rise, allocator=each.allocator, **why
            )
        if not evidence.account.remainders and UNEXPLAINED not in {*evidence.rules.unreadable, *evidence.blind}:
            yield finding("too-short", _TOO_SHORT, steps=case.steps, meters=[UNEXPLAINED])
    if growing := growing_process(evidence):
        meter, trend = growing
        words = (
            "{title:capital} grows by {rate:size} a step, and no meter here explains it.[{is_a_tab:if} It may be a "
            "compiler at work, or a leak in JavaScript. More --steps, or Chromium, can tell.]"
        )
        yield finding("process-unexplained", words, meter, rate=trend.rate, is_a_tab=meter == RENDERER_RSS)


def _clean(case: Case) -> Iterator[Finding]:
    evidence, account, floor = case.evidence, case.evidence.account, case.evidence.floor
    covered = [meter for meter in evidence.rules.judged if meter not in evidence.unmeasured]
    in_use = [meter for meter in covered if evidence.peak.get(meter)] or covered
    live = evidence.window.columns.get(WASM_LIVE) if floor and WASM_LIVE in covered else None
    yield finding(
        "clean",
        "No leak[ in {meters:meters}]: nothing grew[ by more than {floor:size} a step] in {steps:step}, among the "
        "meters[{has_settled:if}, apart from what stayed within bounds]."
        "[{wasm_is_level:if} Live wasm memory did not grow at all.]",
        meters=covered if case.trial.meters else in_use if case.trial.unreadable else None,
        steps=case.counted_steps,
        floor=floor or None,
        has_settled=bool(evidence.of_kind("settled")),
        # The floor is that of the coarsest meter, and may be above a leak that was found in another version.
        wasm_is_level=live is not None and bool((live <= live[0]).all()),
    )
    if case.observed.is_ended_by_the_clock:
        words = (
            "The steps were slow, so it stopped looking after {steps:count}. A leak that comes less often than every "
            "{every:step}, or begins later, could go unseen. --steps {most} looks further."
        )
        yield finding("horizon", words, steps=case.steps, every=case.steps // 2, most=DEFAULT_STEPS)
    if large := [
        name for name, read in case.observed.samples[-1].values.items() if read.get(JS_HEAP, 0) > LARGEST_HEAP
    ]:
        words = "A JavaScript heap of over {size:size} is too large for snapshots, so only its total was judged."
        yield from [finding("large-heap", words, None, large[0], size=LARGEST_HEAP)] if JS_HEAP in covered else ()
    if UNEXPLAINED in evidence.rules.judged and account.remainders:
        words = (
            "Outside the meters, growth would have shown from {footprint:size} a step in one of the browser's processes"
            "[, and from {allocator:size} in one of their allocators]."
            "[{is_coarse:if} Chromium gave no figures for its allocators, as happens while a wasm thread blocks.]"
        )
        floors = {"allocator": account.floor(of_footprints=False), "footprint": account.floor(of_footprints=True)}
        yield finding("account-floors", words, **floors, is_coarse=account.is_coarse)


def about_other_growth(case: Case) -> Iterator[Finding]:
    evidence = case.evidence
    for meter, growth in evidence.of_kind("settled").items():
        if growth.rise > METERS[meter].noise and not METERS[meter].count_of:
            words = (
                "{title:capital} rose by {rise:value} and then stayed within bounds, as a cache does, to the last step."
            )
            yield finding("settled", words, meter, rise=growth.rise)
    if hidden := [each.growth.hides for each in evidence.account.remainders if each.may_be_traffic]:
        words = (
            "The renderer grows by {growth:size} a step outside the meters. The browser may keep that much of the "
            "page's requests for the test's Playwright, so a leak of that size could hide there. "
            "Under `ortmem app`, it keeps none."
        )
        yield finding("kept-traffic", words, growth=max(hidden))
    for meter, growth in evidence.of_kind("steady", judged=False).items():
        # Holes and what piles up have findings of their own.
        is_told = meter in (*PROCESS_METERS, WASM_HOLES) or METERS[meter].is_evidence
        if not is_told and (METERS[meter].can_leak or not METERS[meter].pile_up):
            words = "Note: {title} grows by {rate:value} a step, which does not count towards this verdict."
            yield finding("not-judged", words, meter, rate=tidy(growth.rate))
    if "reload" in case.trial.demands and RENDERER_RSS in evidence.window:
        read = evidence.window.rows(~np.isnan(evidence.window[RENDERER_RSS]))
        if len(read) > 1:
            first, last = map(int, read[RENDERER_RSS][[0, -1]])
            words = "Over {reloads:reload} the renderer went from {first:size} to {last:size}."
            yield finding("reloads", words, reloads=int(read.steps[-1] - read.steps[0]), first=first, last=last)
