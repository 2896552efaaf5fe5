"""Findings about a trial that ended early."""

from collections.abc import Iterator

from ortmem.analysis import frames
from ortmem.analysis.findings.case import Case
from ortmem.analysis.findings.deaths import DEATHS, about_the_death, under_way
from ortmem.analysis.findings.inputs import about_failed_guesses
from ortmem.analysis.verdict import failures
from ortmem.schema.findings import Finding, finding
from ortmem.schema.meter import SESSIONS, WASM_FREE, WASM_LARGEST_FREE, WASM_LIVE, WASM_SIZE
from ortmem.schema.meters import PROCESS_METERS
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.record import FAILURE, MemoryReading
from ortmem.util.system import shell_word

_MOST_INPUTS = 3


def about_the_end(case: Case, error: str) -> Iterator[Finding]:
    observed, verdict, in_browser = case.observed, case.verdict, case.trial.host == "browser"
    thrown = observed.ending if observed.ending and observed.ending.cause == "thrown" else None
    last = observed.samples[-1] if observed.samples else None
    if not thrown or verdict == "unsupported":
        yield finding("ended", "{error}", error=error)
    elif verdict == "out-of-memory":
        yield from _ceiling(case, error, thrown.during)
    else:
        step = last.step if last else -1
        where = "Teardown" if observed.steps_done > step >= 0 else f"Step {step}" if step >= 0 else "Set-up"
        yield finding("thrown", "{where} failed: {error}", where=where, error=error)
        # Inputs that a run has got through are not at fault.
        if (
            verdict == "error"
            and thrown.during == "run"
            and "run" not in observed.facts
            and isinstance(case.trial, ModelTrial)
        ):
            yield from about_failed_guesses(case.trial.model.feeds, observed.facts, error)
    yield from about_the_death(case) if observed.ending and verdict in DEATHS else ()
    if verdict == "timeout":
        words = "[{in_browser:if}The page is spinning or waits for a promise that never settles. ]"
        yield finding("stuck", words + "If it is only slow, raise --timeout.", in_browser=in_browser)
    held = sum(case.evidence.peak.get(meter, 0) for meter in PROCESS_METERS)
    if last and last.phase == FAILURE and verdict == "over-budget" and held and in_browser:
        size = frames.total(last).get(WASM_SIZE, 0)
        if size < held / 2:
            words = (
                "The memory is outside the wasm heap, which was {size:size}: it is in JavaScript, on the GPU, or the "
                "browser's own, as when V8 compiles a very large wasm function."
            )
            yield finding("outside-wasm", words, size=size)
        else:
            yield finding("inside-wasm", "Most of it is wasm linear memory, which had reached {size:size}.", size=size)


def _ceiling(case: Case, error: str, during: str | None) -> Iterator[Finding]:
    if text := failures.over_a_gpu_limit(error):
        yield finding("ended", "{error}", error=text)
        return
    final = case.evidence.final
    trial = case.trial
    model = trial.model if isinstance(trial, ModelTrial) else None
    asked = failures.bytes_asked_for(error)
    about = {"model": model and model.name, "asked": asked, "error": error}
    fullest = _fullest_of_several(case)
    if not model:  # an application's errors do not say which call they are of
        during = under_way(case)[1]
    is_orts = fullest is None or fullest.belongs_to_ort
    if (sessions := final.get(SESSIONS)) and during != "run" and is_orts and (model or sessions > 1):
        words = "{sessions:session}[ of {model}] fitted, and then memory ran out[, when {asked:size} were asked for]."
        yield finding("sessions-fitted", words, sessions=sessions, **about)
    else:
        feeds = model.feeds if model and during == "run" else []
        words = "Memory ran out[ in a {call}][ with {model}][, on {inputs:list}][, when {asked:size} were asked for]."
        inputs = [f"{feed.name} {feed.dims}" for feed in feeds[:_MOST_INPUTS]] or None
        yield finding("ran-out", words, call=during if during in ("create", "run") else None, inputs=inputs, **about)
    if "overflow" in error:
        words = "A tensor would take 4 GiB or more, which no wasm memory holds. Use smaller inputs."
        yield finding("tensor-too-large", words)
    elif fullest and WASM_LIVE in fullest.values:
        words = "The fullest linear memory is {whose}: {live:size} of its limit of {limit:size} is live."
        whose = "ort-web's" if is_orts else f"that of {fullest.module or fullest.made_by or 'another module'}"
        yield finding("fullest-memory", words, whose=whose, live=fullest.values[WASM_LIVE], limit=fullest.limit)
    elif WASM_LIVE in final:
        words = (
            "Linear memory reached {size:size} ({size:count} bytes)[ of a declared limit of {limit:size}]: "
            "{live:size} live and {free:size} in holes, of which the largest is {largest:size}."
        )
        sizes = {"live": final[WASM_LIVE], "free": final[WASM_FREE], "largest": final[WASM_LARGEST_FREE]}
        yield finding("heap-at-the-end", words, size=final[WASM_SIZE], limit=case.observed.wasm_max, **sizes)
    if model and during == "run" and model.named_sizes:
        longest = max(model.named_sizes, key=model.named_sizes.__getitem__)
        yield finding("try-fit", "`ortmem fit --grow {dim}` finds the largest size that fits.", dim=shell_word(longest))
    yield finding("error-text", "The error was: {error}", error=error)


def _fullest_of_several(case: Case) -> MemoryReading | None:
    """None if there is only one linear memory, which the totals describe."""
    memories = next((each.memories for each in reversed(case.observed.samples) if each.memories), [])
    limited = [each for each in memories if each.limit] if len(memories) > 1 else []
    return max(limited, key=lambda each: each.values.get(WASM_LIVE, 0) / (each.limit or 1), default=None)
