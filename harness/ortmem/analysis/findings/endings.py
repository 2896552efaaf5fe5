"""Sentences about a trial that ended early."""

from collections.abc import Iterator

from ortmem.analysis import frames
from ortmem.analysis.evidence import Evidence
from ortmem.meters import PROCESS_METERS
from ortmem.record import FAILURE
from ortmem.trial import Trial, Verdict
from ortmem.units import counted, format_size


def write(trial: Trial, evidence: Evidence, verdict: Verdict, error: str) -> Iterator[str]:
    """What happened, and what to try."""
    observed, peak = evidence.observed, evidence.peak
    if verdict == "out-of-memory" and observed.ending and observed.ending.cause == "thrown":
        yield from _ceiling(evidence, error)
    elif observed.ending and observed.ending.cause == "thrown":
        step = observed.samples[-1].step if observed.samples else -1
        where = "Teardown" if observed.steps_done > step >= 0 else f"Step {step}" if step >= 0 else "Set-up"
        yield error if verdict == "unsupported" else f"{where} failed: {error}"
        if verdict == "error" and observed.ending.during == "run":
            yield from _inputs(trial)
    else:
        yield error
    if verdict == "timeout":
        stuck = "The page is spinning or waits for a promise that never settles. " * (not trial.is_native)
        yield f"{stuck}If it is only slow, raise --timeout."
    held = sum(peak.get(meter, 0) for meter in PROCESS_METERS)
    last = observed.samples[-1] if observed.samples else None
    if last and last.phase == FAILURE and verdict == "over-budget" and held and not trial.is_native:
        size = frames.total(last).get("wasm_size", 0)
        if size < held / 2:
            yield (
                f"The memory is outside the wasm heap, which was {format_size(size)}: it is in JavaScript, "
                "on the GPU, or the browser's own, as when V8 compiles a very large wasm function."
            )
        else:
            yield f"Most of it is wasm linear memory, which had reached {format_size(size)}."


def _ceiling(evidence: Evidence, error: str) -> Iterator[str]:
    final, limit = evidence.final, evidence.observed.wasm_max
    fitted = f"{counted(final['sessions'], 'session')} fitted" if final.get("sessions") else "Memory ran out"
    yield f"{fitted}, then: {error}"
    if "wasm_live" in final:
        yield (
            f"Linear memory reached {format_size(final['wasm_size'])} ({final['wasm_size']:,} bytes)"
            f"{f' of a declared limit of {format_size(limit)}' if limit else ''}: "
            f"{format_size(final['wasm_live'])} live and {format_size(final['wasm_free'])} in holes, "
            f"of which the largest is {format_size(final['wasm_largest_free'])}."
        )


def _inputs(trial: Trial) -> Iterator[str]:
    """Each input, with the flags that set what was guessed of it."""
    feeds = trial.model.feeds
    if not any(feed.guessed_shape or feed.guessed_value for feed in feeds):
        return
    lines = ["ortmem guessed inputs, and the model may need others. Set them with:"]
    for feed in feeds:
        flags = [f"--shape {feed.name}={','.join(map(str, feed.dims))}"] if feed.guessed_shape else []
        flags += [f"--dim {symbol}=N" for symbol in feed.symbols if symbol and feed.guessed_shape]
        flags += [f"--input {feed.name}=VALUE|FILE.npy"] if feed.guessed_value else []
        lines.append(f"  {feed.name} ({feed.type} {feed.dims}): {'  '.join(flags) or 'given'}")
    yield "\n".join(lines)
