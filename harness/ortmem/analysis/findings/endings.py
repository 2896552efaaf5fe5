"""Findings about a trial that ended early."""

from collections.abc import Iterator, Mapping

from ortmem.analysis import frames
from ortmem.analysis.findings.case import Case
from ortmem.analysis.findings.deaths import DEATHS, about_the_death, under_way
from ortmem.analysis.findings.inputs import about_failed_guesses
from ortmem.analysis.findings.phrases import joined
from ortmem.analysis.verdict import failures
from ortmem.schema.findings import Finding, finding
from ortmem.schema.meter import SESSIONS, WASM_FREE, WASM_LARGEST_FREE, WASM_LIVE, WASM_SIZE
from ortmem.schema.meters import PROCESS_METERS
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.record import FAILURE, MemoryReading
from ortmem.util.system import shell_word
from ortmem.util.units import counted, format_count, format_size

_MOST_INPUTS = 3


def about_the_end(case: Case, error: str) -> Iterator[Finding]:
    observed, verdict, in_browser = case.observed, case.verdict, case.trial.host == "browser"
    thrown = observed.ending if observed.ending and observed.ending.cause == "thrown" else None
    last = observed.samples[-1] if observed.samples else None
    if not thrown or verdict == "unsupported":
        yield finding("ended", error, error=error)
    elif verdict == "out-of-memory":
        yield from _ceiling(case, error, thrown.during)
    else:
        step = last.step if last else -1
        where = "Teardown" if observed.steps_done > step >= 0 else f"Step {step}" if step >= 0 else "Set-up"
        yield finding("thrown", f"{where} failed: {error}", where=where, error=error)
        # If an earlier run succeeded with the guessed inputs, they are not the cause.
        if (
            verdict == "error"
            and thrown.during == "run"
            and "run" not in observed.facts
            and isinstance(case.trial, ModelTrial)
        ):
            yield from about_failed_guesses(case.trial, observed.facts, error)
    yield from about_the_death(case) if observed.ending and verdict in DEATHS else ()
    if verdict == "timeout":
        words = (
            "The page may be in an endless loop, or waiting for a promise that never settles. " if in_browser else ""
        )
        yield finding("stuck", words + "If the work is only slow, raise --timeout.")
    held = sum(case.evidence.peak.get(meter, 0) for meter in PROCESS_METERS)
    if last and last.phase == FAILURE and verdict == "over-budget" and held and in_browser:
        size = frames.total(last).get(WASM_SIZE, 0)
        if size < held / 2:
            words = (
                f"Most of the memory is outside wasm, whose linear memory was {format_size(size)}. It may be in "
                "JavaScript, on the GPU, or in the browser itself, as when V8 compiles a very large wasm function."
            )
            yield finding("outside-wasm", words, size=size)
        else:
            words = f"Most of the memory is wasm linear memory, which had reached {format_size(size)}."
            yield finding("inside-wasm", words, size=size)


def _ceiling(case: Case, error: str, during: str | None) -> Iterator[Finding]:
    if text := failures.over_a_gpu_limit(error):
        yield finding("ended", text, error=text)
        return
    model = case.trial.model if isinstance(case.trial, ModelTrial) else None
    if not model:  # An application's error does not say whether it came from a create or from a run.
        during = under_way(case)[1]
    fullest = _fullest_of_several(case)
    yield _ran_out(case, error, during, is_orts=fullest is None or fullest.belongs_to_ort)
    if "overflow" in error:
        sentence = "A tensor would take 4 GiB or more, which no wasm memory holds. Use smaller inputs."
        yield finding("tensor-too-large", sentence)
    elif fullest and WASM_LIVE in fullest.values:
        yield _fullest_memory(fullest)
    elif WASM_LIVE in case.evidence.final:
        yield _heap_at_the_end(case.evidence.final, case.observed.wasm_max)
    if model and during == "run" and model.named_sizes:
        dim = shell_word(max(model.named_sizes, key=model.named_sizes.__getitem__))
        yield finding("try-fit", f"A smaller size of the dimension {dim} may fit.", dim=dim, follow_up="fit")
    yield finding("error-text", f"The error was: {error}", error=error)


def _ran_out(case: Case, error: str, during: str | None, *, is_orts: bool) -> Finding:
    model = case.trial.model if isinstance(case.trial, ModelTrial) else None
    asked, sessions = failures.bytes_asked_for(error), case.evidence.final.get(SESSIONS)
    about = {"model": model and model.name, "asked": asked, "error": error}
    request = f", when {format_size(asked)} were asked for" if asked is not None else ""
    if sessions and during != "run" and is_orts and (model or sessions > 1):
        of_model = f" of {model.name}" if model else ""
        sentence = f"{counted(sessions, 'session')}{of_model} fitted, and then memory ran out{request}."
        return finding("sessions-fitted", sentence, sessions=sessions, **about)
    call = during if during in ("create", "run") else None
    feeds = model.feeds if model and during == "run" else []
    inputs = [f"{feed.name} {feed.dims}" for feed in feeds[:_MOST_INPUTS]]
    sentence = "Memory ran out"
    if call:
        sentence += " while creating a session" if call == "create" else " in a run"
    if model:
        sentence += f" with {model.name}"
    if inputs:
        sentence += f", on the {'input' if len(inputs) == 1 else 'inputs'} {joined(inputs)}"
    return finding("ran-out", f"{sentence}{request}.", call=call, inputs=inputs or None, **about)


def _fullest_memory(memory: MemoryReading) -> Finding:
    whose = "ort-web's" if memory.belongs_to_ort else f"that of {memory.module or memory.made_by or 'another module'}"
    live, limit = memory.values[WASM_LIVE], memory.limit or 0
    sentence = (
        f"The fullest wasm memory is {whose}, with {format_size(live)} in use and a limit of {format_size(limit)}."
    )
    return finding("fullest-memory", sentence, whose=whose, live=live, limit=limit)


def _heap_at_the_end(final: Mapping[str, int], limit: int | None) -> Finding:
    size, live, free, largest = (final[meter] for meter in (WASM_SIZE, WASM_LIVE, WASM_FREE, WASM_LARGEST_FREE))
    of_limit = f", and its limit is {format_size(limit)}" if limit else ""
    sentence = (
        f"Linear memory reached {format_size(size)} ({format_count(size)} bytes){of_limit}. "
        f"{format_size(live)} was in use and {format_size(free)} was free. The largest free piece was "
        f"{format_size(largest)}."
    )
    return finding("heap-at-the-end", sentence, size=size, limit=limit, live=live, free=free, largest=largest)


def _fullest_of_several(case: Case) -> MemoryReading | None:
    """The wasm memory that is nearest to its limit. None if there is only one, since the totals then describe it."""
    memories = next((each.memories for each in reversed(case.observed.samples) if each.memories), [])
    limited = [each for each in memories if each.limit] if len(memories) > 1 else []
    return max(limited, key=lambda each: each.values.get(WASM_LIVE, 0) / (each.limit or 1), default=None)
