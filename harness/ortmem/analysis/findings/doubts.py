"""Findings about the limits of a verdict: what was not measured, and what needs more steps."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ortmem.analysis.findings.case import Case
from ortmem.analysis.findings.phrases import MOST_METERS_NAMED, capitalized, meter_list
from ortmem.analysis.growth.classifier import LONG_RUN, REST
from ortmem.analysis.growth.trends import longest_life, restarted_workers
from ortmem.analysis.steps.schedule import DEFAULT_STEPS
from ortmem.analysis.verdict.account import ALLOCATOR_TITLES, Doubt, Remainder
from ortmem.analysis.verdict.assessments import assess, growing_process
from ortmem.analysis.verdict.evidence import tidy
from ortmem.schema.app_trial import AppTrial
from ortmem.schema.findings import Finding, finding
from ortmem.schema.meter import GPU_BUFFERS, JS_HEAP, RENDERER_RSS, UNEXPLAINED, WASM_HOLES, WASM_LIVE, WASM_SIZE
from ortmem.schema.meters import METERS, OPAQUE, PROCESS_METERS, format_value
from ortmem.schema.model_trials import HandTrial
from ortmem.schema.owners import LARGEST_HEAP, NO_SNAPSHOTS
from ortmem.schema.record import PAGE, STEP
from ortmem.schema.trial import ENGINE_TITLES
from ortmem.util.system import shell_word
from ortmem.util.units import counted, format_count, format_milliseconds, format_size, format_time

_SPARE_TIME = 1.25
"""A suggested time limit leaves room for a slower run."""
_DOUBTS: dict[Doubt, str] = {
    "reload": "The browser keeps things from one page load to the next, and ortmem cannot tell those from the page's "
    "own memory. Measure without --reload.",
    "attach": "That process serves the browser's other tabs too. Close them, or measure without --attach.",
    "compiler": "The browser's compiler was still busy, and may account for that growth. Raise --steps.",
    "pile": "The growth may come from the things that pile up, whose size ortmem cannot measure.",
}


def about_the_verdict(case: Case) -> Iterator[Finding]:
    trial, evidence, is_inconclusive = case.trial, case.evidence, case.verdict == "inconclusive"
    lacks_steps = any(each.reason in (case.observed.cut_short, "unclear", "too-short") for each in assess(evidence))
    if is_inconclusive and case.observed.cut_short and lacks_steps:
        yield _cut_short(case)
    if case.steps <= 0:
        if is_inconclusive:
            yield _too_early(case.observed.steps_done, trial.warmup)
        return
    if case.verdict == "clean":
        yield _clean(case)
        yield from _limits_of_a_clean_verdict(case)
    if trial.steps_by_the_clock and (seconds := evidence.seconds_per_step):
        sentence = f"A step here means watching the page for {format_milliseconds(1000 * seconds)}."
        yield finding("watched", sentence, milliseconds=1000 * seconds)
    yield from _limits_of_an_application(case) if isinstance(trial, AppTrial) else _limits_of_the_engine(case)
    yield from _restarts(case)
    if NO_SNAPSHOTS in case.observed.facts:
        yield finding(
            "no-snapshots",
            "A heap snapshot took too much of the machine's memory, as it can with a very long array or table. So "
            "ortmem measured again without snapshots. It judged JavaScript by its total size, and could not see what "
            "holds an object. That total includes compiled code, so it takes more --steps to rule out a small leak.",
        )
    unread = [_unread_heap(case, name) for name in dict.fromkeys(memory.id for memory in evidence.opaque)]
    for reason in dict.fromkeys(evidence.blind.values()):
        if reason != OPAQUE or not unread:
            yield _blind(case, reason)
    yield from unread
    if is_inconclusive:
        yield from _unclear_growth(case)


def _too_early(steps: int, warmup: int) -> Finding:
    if not steps:
        sentence = "Too early to tell: no step has run yet."
    else:
        sentence = f"Too early to tell after {counted(steps, 'step')}: warm-up alone takes {counted(warmup, 'step')}."
    return finding("too-early", f"{sentence} Run more steps.", steps=steps, warmup=warmup)


def _too_short(steps: int, meters: list[str]) -> Finding:
    sentence = f"In {counted(steps, 'step')}, ortmem cannot tell a leak from a one-time rise in {meter_list(meters)}. "
    return finding("too-short", sentence + "Raise --steps, or leave that flag out.", steps=steps, meters=meters)


def _blind(case: Case, reason: str) -> Finding:
    meters = [name for name, why in case.evidence.blind.items() if why == reason]
    # A page, frame or worker that does not answer loses all its meters, with a reason that begins with its name.
    realm = reason.partition(" ")[0]
    is_a_whole_realm = realm in (PAGE, *case.observed.sources) and len(meters) > MOST_METERS_NAMED
    what = f"the memory of {'the page' if realm == PAGE else realm}" if is_a_whole_realm else meter_list(meters)
    sentence = f"ortmem could not measure {what}, so a leak there would go unseen. The reason: {reason}."
    return finding("blind", sentence, meters=meters, reason=reason)


def _restarts(case: Case) -> Iterator[Finding]:
    ends = [sample for sample in case.observed.samples if sample.phase == STEP]
    for lives in restarted_workers(ends, case.trial.warmup):
        _, samples = longest_life(lives, ends, case.trial.warmup)
        script = case.observed.sources.get(lives[-1], lives[-1])
        steps = samples[-1].step - samples[0].step if samples else 0
        sentence = (
            f"The service worker {script} was restarted, which frees its memory. So ortmem judged only its longest "
            f"run without a restart: {counted(steps, 'measured step')}."
        )
        if case.verdict == "inconclusive":
            sentence += " To get a verdict, make your step stop the service worker less often."
        yield finding("restarts", sentence, None, lives[-1], script=script, steps=steps)


def _unread_heap(case: Case, name: str) -> Finding:
    """About a wasm module whose allocator is unknown. The sizes are added up over all workers that have the module."""
    memories = [memory for memory in case.evidence.opaque if memory.id == name]
    first, size = memories[0], sum(memory.size for memory in memories)
    source = None if first.source == PAGE else first.source
    module = first.module or "a wasm module"
    if first.made_by:
        module += f" that {first.made_by} loads"
    if source:
        module += f" in {source}"
    sentence = (
        f"ortmem does not recognise the allocator of {module}, so it cannot tell how much of that module's "
        f"{format_size(size)} of memory is in use."
    )
    about = {"module": first.module, "made_by": first.made_by, "size": size}
    if all(memory.is_untouched for memory in memories):
        sentence += " Neither the size nor the content of that memory changed after warm-up, so it has no leak."
        return finding("opaque-untouched", sentence, None, source, **about)
    before = _sum_if_known([memory.size_before for memory in memories])
    changed = _sum_if_known([memory.changed for memory in memories])
    newly_used = _sum_if_known([memory.newly_used for memory in memories])
    if before == size:
        sentence += " The memory has not grown since warm-up."
    elif before is not None:
        sentence += f" After warm-up, the memory was {format_size(before)}."
    if changed is not None and newly_used is not None:
        sentence += (
            f" In the measured steps {format_size(changed)} of its content changed, of which "
            f"{format_size(newly_used)} had not been used before."
        )
    is_accepted, accept = name in case.evidence.rules.unread_heaps, None
    if is_accepted:
        sentence += " As you asked, the memory is judged by its size alone."
    elif case.verdict == "inconclusive" and not case.trial.meters:
        accept = shell_word(name)
        sentence += " A leak would go unseen until the memory has to grow. "
        sentence += f"To judge the memory by its size alone: --accept {accept}"
    changes = {"before": None if before == size else before, "changed": changed, "newly_used": newly_used}
    return finding(
        "opaque",
        sentence,
        None,
        source,
        **about,
        **changes,
        same_size=before == size,
        is_accepted=is_accepted,
        id=accept,
    )


def _sum_if_known(amounts: Sequence[int | None]) -> int | None:
    return None if None in amounts else sum(filter(None, amounts))


def _limits_of_the_engine(case: Case) -> Iterator[Finding]:
    if isinstance(case.trial, HandTrial):
        yield finding(
            "by-hand",
            "A page opened by hand cannot read JavaScript memory, so a leak there would go unseen. Nor can it force "
            "garbage collection, so a GPU buffer or wasm memory that you dropped is counted until the browser "
            "collects it. `ortmem run` has neither limit.",
        )
    elif case.trial.engine != "chromium":
        engine = ENGINE_TITLES[case.trial.engine]
        sentence = (
            f"In {engine}, JavaScript, ArrayBuffers, the DOM and the browser's own memory are not measured, so a leak "
            "there would go unseen."
        )
        if device := case.observed.facts.get("device", "").partition("\n")[0]:
            sentence += (
                f" The device says that it is {device}. Its processes cannot be read or limited, and "
                "garbage collection cannot be forced, so a GPU buffer or wasm memory that you dropped is counted "
                "until the browser collects it."
            )
        yield finding("other-engine", sentence, engine=engine, device=device or None)


def _limits_of_an_application(case: Case) -> Iterator[Finding]:
    facts, evidence = case.observed.facts, case.evidence
    if "attach" in case.trial.demands:
        words = (
            "ortmem did not start this browser, which may have other tabs. So of its processes, only the page's "
            "renderer is checked for leaks, and --max-memory ends none of them."
        )
        if "remote_browser" in facts:
            words += " The browser is on another machine, so no process memory was read."
        yield finding("shared-browser", words, is_remote="remote_browser" in facts)
    if "not_served" in facts:
        words = f"ortmem's server refused the page {facts['not_served']}. "
        words += "If the page needs that, serve the application yourself and give ortmem its URL."
        yield finding("not-served", words, refusal=facts["not_served"])
    has_memory = evidence.peak.keys() & {WASM_SIZE, GPU_BUFFERS} or WASM_SIZE in evidence.failed
    if not (has_memory or evidence.leaks or case.verdict == "error"):
        words = "No WebAssembly memory or WebGPU device was found. If the page should have one, check the action."
        yield finding("nothing-found", words)


def _cut_short(case: Case) -> Finding:
    trial, evidence, steps = case.trial, case.evidence, max(0, case.steps)
    if case.observed.cut_short == "memory-limit":
        sentence = (
            f"ortmem stopped after {format_count(steps)} of {DEFAULT_STEPS} steps, because the tab had grown so much "
            "that it might have crashed. To take a fixed number of steps, give --steps."
        )
        return finding("memory-limit", sentence, steps=steps, needed=DEFAULT_STEPS)
    is_in_doubt = not trial.steps and steps >= REST
    needed = trial.steps or (DEFAULT_STEPS if is_in_doubt else REST)
    done, planned = case.observed.steps_done, trial.warmup + needed
    allowed = trial.seconds_allowed or 0
    pace = max(allowed / done, evidence.seconds_per_step or 0)
    enough = math.ceil(_SPARE_TIME * pace * (planned if planned > done else 2 * done))
    when = f"after {counted(steps, 'step')}"
    if not steps:
        when = "before the first measured step"
    elif planned > done:
        when += f" of the {format_count(needed)} that a verdict needs"
    sentence = f"The time limit of {format_time(allowed)} ended the trial {when}. "
    sentence += f"To take enough steps, give --time-limit {enough}."
    return finding(
        "time-limit", sentence, seconds=allowed, steps=steps, needed=needed if planned > done else None, enough=enough
    )


def _unclear_growth(case: Case) -> Iterator[Finding]:
    evidence, steps, suggested = case.evidence, case.steps, max(4 * case.steps, LONG_RUN)
    yield from _outside_the_meters(case, suggested)
    unclear = evidence.of_kind("unclear")
    if short := [meter for meter, growth in unclear.items() if growth.too_short]:
        yield _too_short(steps, short)
    if level := [meter for meter in evidence.of_kind("flat") if meter not in evidence.blind and evidence.peak[meter]]:
        sentence = f"In {counted(steps, 'step')} there was no growth in {meter_list(level)}."
        yield finding("established", sentence, meters=level, steps=steps)
    for meter, each in unclear.items():
        if each.too_short:
            continue
        sentence = (
            f"{capitalized(METERS[meter].title)} changed by {format_value(meter, each.rise)} over "
            f"{counted(steps, 'step')}, without growing steadily or levelling off."
        )
        if each.slowing:
            sentence += " The growth is slowing down, as it does when a cache fills."
        sentence += f" Try --steps {suggested}."
        yield finding(
            "unclear", sentence, meter, rise=each.rise, steps=steps, slowing=each.slowing, suggested=suggested
        )


def _outside_the_meters(case: Case, suggested: int) -> Iterator[Finding]:
    evidence = case.evidence
    if UNEXPLAINED in evidence.rules.judged:
        for each in evidence.account.unknowns:
            yield _unattributed(each, suggested)
        if not evidence.account.remainders and UNEXPLAINED not in {*evidence.rules.unreadable, *evidence.blind}:
            yield _too_short(case.steps, [UNEXPLAINED])
    if growing := growing_process(evidence):
        meter, trend = growing
        title = capitalized(METERS[meter].title)
        sentence = f"{title} grows by {format_size(trend.rate)} a step, and no meter here explains it."
        if meter == RENDERER_RSS:
            sentence += " The cause may be the browser's compiler, or a leak in JavaScript. "
            sentence += "To tell which, raise --steps or measure in Chromium."
        yield finding("process-unexplained", sentence, meter, rate=trend.rate)


def _unattributed(rest: Remainder, suggested: int) -> Finding:
    rise = rest.growth.rise
    sentence = (
        f"The {rest.process} process grew by {format_size(rise)}, in {ALLOCATOR_TITLES[rest.allocator]}, and no meter "
        "explains it. "
    )
    if rest.doubt:
        sentence += _DOUBTS[rest.doubt]
    else:
        sentence += f"There were too few steps to tell whether the growth goes on. Try --steps {suggested}."
    why: dict[str, int] = {rest.doubt: True} if rest.doubt else {"suggested": suggested}
    return finding("unattributed", sentence, None, rest.process, rise=rise, allocator=rest.allocator, **why)


def _covered_meters(case: Case) -> list[str]:
    return [meter for meter in case.evidence.rules.judged if meter not in case.evidence.unmeasured]


def _clean(case: Case) -> Finding:
    evidence, floor, covered = case.evidence, case.evidence.floor, _covered_meters(case)
    meters = None
    if case.trial.meters:
        meters = covered
    elif case.trial.unreadable:
        meters = [meter for meter in covered if evidence.peak.get(meter)] or covered
    where = f" in {meter_list(meters)}" if meters else ""
    by = f" by more than {format_size(floor)} a step" if floor else ""
    sentence = f"No leak{where}: in {counted(case.counted_steps, 'step')}, nothing that was measured grew{by}"
    sentence += ", apart from memory that rose and then levelled off." if evidence.of_kind("settled") else "."
    # The floor is that of the least precise meter. A known wasm leak may be smaller, so rule that out separately.
    live = evidence.window.columns.get(WASM_LIVE) if floor and WASM_LIVE in covered else None
    wasm_is_level = live is not None and bool((live <= live[0]).all())
    if wasm_is_level:
        sentence += " Live wasm memory did not grow at all."
    return finding(
        "clean", sentence, meters=meters, steps=case.counted_steps, floor=floor or None, wasm_is_level=wasm_is_level
    )


def _limits_of_a_clean_verdict(case: Case) -> Iterator[Finding]:
    if case.observed.is_ended_by_the_clock:
        every = case.steps // 2
        sentence = (
            f"The steps were slow, so ortmem stopped after {format_count(case.steps)}. A leak that happens less "
            f"often than every {counted(every, 'step')}, or begins later, could go unseen. --steps {DEFAULT_STEPS} "
            "measures for longer."
        )
        yield finding("horizon", sentence, steps=case.steps, every=every, most=DEFAULT_STEPS)
    large = [name for name, read in case.observed.samples[-1].values.items() if read.get(JS_HEAP, 0) > LARGEST_HEAP]
    if large and JS_HEAP in _covered_meters(case):
        sentence = (
            f"A JavaScript heap of over {format_size(LARGEST_HEAP)} is too large for heap snapshots, so only its total "
            "size was judged."
        )
        yield finding("large-heap", sentence, None, large[0], size=LARGEST_HEAP)
    if UNEXPLAINED in case.evidence.rules.judged and case.evidence.account.remainders:
        yield _account_floors(case)


def _account_floors(case: Case) -> Finding:
    account = case.evidence.account
    footprint, allocator = account.floor(of_footprints=True), account.floor(of_footprints=False)
    floors = []
    if footprint is not None:
        floors.append(f"{format_size(footprint)} a step in one of the browser's processes")
    if allocator is not None:
        floors.append(f"{format_size(allocator)} a step in one of the browser's allocators")
    sentence = f"In memory that no meter covers, the smallest leak that would have shown is {', or '.join(floors)}."
    if account.is_coarse:
        sentence += " Chromium gave no figures for its allocators, as happens while a wasm thread blocks."
    return finding("account-floors", sentence, allocator=allocator, footprint=footprint, is_coarse=account.is_coarse)


def about_other_growth(case: Case) -> Iterator[Finding]:
    evidence = case.evidence
    for meter, growth in evidence.of_kind("settled").items():
        if growth.rise > METERS[meter].noise and not METERS[meter].count_of:
            words = (
                f"{capitalized(METERS[meter].title)} rose by {format_value(meter, growth.rise)} and then levelled "
                "off, as a cache does."
            )
            yield finding("settled", words, meter, rise=growth.rise)
    if hidden := [each.growth.hides for each in evidence.account.remainders if each.may_be_traffic]:
        words = (
            f"The renderer grows by {format_size(max(hidden))} a step that no meter explains. The browser may be "
            "keeping that much of the page's requests for your test's Playwright, so a leak of that size would go "
            "unseen. Under `ortmem app`, the browser keeps no requests."
        )
        yield finding("kept-traffic", words, growth=max(hidden))
    for meter, growth in evidence.of_kind("steady", judged=False).items():
        # Fragmentation, and things that pile up such as sessions, have findings of their own.
        is_told = meter in (*PROCESS_METERS, WASM_HOLES) or METERS[meter].is_evidence
        if not is_told and (METERS[meter].can_leak or not METERS[meter].pile_up):
            rate = format_value(meter, tidy(growth.rate))
            words = f"Growth in {METERS[meter].title}: {rate} a step. This meter does not count towards the verdict."
            yield finding("not-judged", words, meter, rate=tidy(growth.rate))
    if "reload" in case.trial.demands and RENDERER_RSS in evidence.window:
        read = evidence.window.rows(~np.isnan(evidence.window[RENDERER_RSS]))
        if len(read) > 1:
            first, last = map(int, read[RENDERER_RSS][[0, -1]])
            reloads = int(read.steps[-1] - read.steps[0])
            words = (
                f"Over {counted(reloads, 'reload')} the renderer went from {format_size(first)} to {format_size(last)}."
            )
            yield finding("reloads", words, reloads=reloads, first=first, last=last)
