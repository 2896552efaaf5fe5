"""Which of a trial's findings the terminal has. The report and `--verbose` have them all."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ortmem.render.blocks import Block, Findings, Hint
from ortmem.schema.findings import Finding
from ortmem.schema.record import Result
from ortmem.util.units import counted

LINES = 13
"""Of a screen of 15, without the two that say where the results are."""
FAR_OFF = 1_000_000
"""Steps until a limit, from which a leak is called small."""

_ALWAYS = {
    *("blind", "opaque", "other-engine", "shared-browser", "not-served", "nothing-found", "memory-limit", "by-hand"),
    *("too-short", "too-early", "time-limit", "unclear", "unattributed", "process-unexplained", "sampled-peak"),
    *("steps-failed", "idle-steps", "endless-work", "far-off-timer", "ignored-errors", "sessions-unread", "untraced"),
    *("accepted", "accepted-nothing", "over-budget", "unmeasured", "busy-while-idle", "controls", "kept-traffic"),
    *("untraced-realms", "untraced-calls", "explaining-failed", "unneeded-loads"),
    *("idle-linear-memory", "idle-gpu-buffers", "no-source-map", "restarts"),
    *(
        "ignored-steps",
        "no-model-runs",
        "model-runs-uncounted",
        "rare-model-failure",
        "horizon",
        "unnamed",
        "large-heap",
    ),
}
"""They limit the verdict, are what was asked for, or are about a large part of the tab."""
_OF_THE_METHOD = {"ort-version-unknown", "account-floors", "watched", "inspectors", "survivors"}
_OF_THE_SIZE = {"account", "largest-run", "peak", "sessions", "high-water", "mostly-free"}
_OF_A_METER = {"wasm-leak", "wasm-blocks-leak", "gpu-leak", "javascript-leak", "growth", "pile-up"}
"""A cause says the same, with its line."""
_OF_A_PROFILE = ("peak-live", "peak-tensors", "largest-weights")


class Screen(NamedTuple):
    blocks: list[Block]
    others: list[str]
    """The findings that it does not have."""


def first_screen(result: Result, lines: int, told: Collection[str] = ()) -> Screen:
    """The findings that take about so many lines. The first is there whatever its length.

    `told` has the codes of those that the headline says already.
    """
    wanted = [each for each in result.finding_data if each.code not in told and not _is_aside(each, result)]
    wanted = wanted or result.finding_data[:1]
    if result.verdict in ("clean", "inconclusive"):
        wanted.sort(key=lambda each: (each.code not in _OF_A_PROFILE, each.code in _OF_A_PROFILE[1:]))
    shown = [each for each in wanted if each.code in _ALWAYS or each is wanted[0]]
    for each in wanted:
        if each not in shown and _lines_of([*shown, each]) < lines:
            shown.append(each)
        elif each not in shown and each.code == "cause":  # or what follows it would seem to be about the one before
            break
    blocks: list[Block] = [Findings([each.sentence for each in wanted if each in shown])]
    if left := [each for each in wanted if each not in shown]:
        leaks = sum(each.code == "cause" for each in left)
        more = counted(leaks, "more leak") if leaks else counted(len(left), "more finding")
        blocks.append(Hint(f"The report and --verbose have {more}."))
    return Screen(blocks, [each.sentence for each in result.finding_data if each not in shown])


def limits_of(result: Result) -> list[str]:
    return result.sentences_of(*_ALWAYS)


def _lines_of(findings: Sequence[Finding]) -> int:
    return sum(each.sentence.count("\n") + 1 for each in findings)


def _is_aside(each: Finding, result: Result) -> bool:
    if each.code == "ort-version":
        return "shown" not in each.figures
    if each.code in _OF_THE_SIZE:
        return result.verdict in ("leak", "error")
    if each.code in ("per-minute", "controls"):  # the headline has that rate, and this leak needed no step
        return result.verdict == "leak"
    if each.code == "could-be-a-cache":
        return bool(result.sentences_of("pile-up"))
    if each.code in (*_OF_A_METER, "held-by") and result.sentences_of("cause"):
        causes = [cause for cause in result.causes if each.meter in (None, cause.meter) and not cause.accepted]
        return all(cause.group is not None for cause in causes) and (bool(causes) or each.code == "pile-up")
    return each.code in _OF_THE_METHOD or (each.code == "limit" and result.verdict == "leak" and _is_far_off(result))


def _is_far_off(result: Result) -> bool:
    return (result.steps_left or 0) >= FAR_OFF
