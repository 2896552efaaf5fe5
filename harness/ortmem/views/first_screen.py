"""Which of a trial's findings come first, and which of them the terminal has. The report and `--verbose` have all."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple, get_args

from ortmem.render.blocks import Block, Findings, Hint, Item, Reach, Section
from ortmem.schema.findings import Finding
from ortmem.schema.inventory import SavingCode
from ortmem.schema.meters import METERS
from ortmem.schema.record import Result
from ortmem.util.units import counted

LINES = 13
"""Of a screen of 15, without the two that say where the results are."""
FAR_OFF = 1_000_000
"""A leak that needs so many steps to reach a limit is called small."""
_STEPS_OF_A_LONG_VISIT = 1000
"""A leak has no end. It is ranked among the savings by what it takes in so many steps."""
_MOST_SAVINGS = 2
"""On the terminal. They have room of their own, so that no leak pushes them off the screen."""

_CAUSE = "cause"
_SAVINGS = {*get_args(SavingCode), "idle-linear-memory", "idle-gpu-buffers"}
_LIMITS_OF_THE_VERDICT = {
    *("blind", "opaque", "other-engine", "shared-browser", "not-served", "nothing-found", "memory-limit", "by-hand"),
    *("too-short", "too-early", "time-limit", "unclear", "unattributed", "process-unexplained", "sampled-peak"),
    *("steps-failed", "idle-steps", "endless-work", "far-off-timer", "ignored-errors", "sessions-unread", "untraced"),
    *("untraced-realms", "untraced-calls", "explaining-failed", "unneeded-loads", "no-source-map", "restarts"),
    *("ignored-steps", "no-model-runs", "model-runs-uncounted", "rare-model-failure", "horizon", "unnamed"),
    *("large-heap", "no-snapshots", "unmeasured", "kept-traffic"),
}
_ASKED_FOR = {"accepted", "accepted-nothing", "over-budget", "busy-while-idle", "controls"}
_ALWAYS_SHOWN = _LIMITS_OF_THE_VERDICT | _ASKED_FOR
_ABOUT_THE_METHOD = {"ort-version-unknown", "account-floors", "watched", "inspectors", "survivors"}
_IN_A_TABLE = {"account", "sessions"}
_ABOUT_THE_SIZE = {"largest-run", "peak", "high-water", "mostly-free"}
_ABOUT_A_METER = {"wasm-leak", "wasm-blocks-leak", "stack-leak", "gpu-leak", "javascript-leak", "growth", "pile-up"}
"""A cause says the same, with its line."""
_ANSWERS_OF_A_PROFILE = ("peak-live", "peak-tensors", "largest-weights")


class Screen(NamedTuple):
    blocks: list[Block]
    others: list[str]
    """The findings that it does not have."""


def first_screen(result: Result, lines: int, told: Collection[str] = ()) -> Screen:
    """The findings that take about so many lines. The first is there whatever its length.

    `told` has the codes of those that the headline says already. Outside the terminal, every cause and saving is there.
    """
    wanted = [each for each in result.finding_data if each.code not in told and not _is_an_aside(each, result)]
    wanted = _in_order(wanted or result.finding_data[:1], result)
    savings = [each for each in wanted if each.code in _SAVINGS][:_MOST_SAVINGS]
    others = [each for each in wanted if each.code not in _SAVINGS]
    shown = [each for each in others if each.code in _ALWAYS_SHOWN or each is others[0]]
    for each in others:
        if each not in shown and _lines_of([*shown, each]) < lines:
            shown.append(each)
        elif each not in shown and each.code == _CAUSE:  # or what follows it would seem to be about the one before
            break
    shown += savings
    blocks: list[Block] = []
    for each in wanted:
        if each in shown or _is_a_card(each):
            blocks = _with_item(blocks, as_item(each), is_on_the_terminal=each in shown)
        if len(savings) > 1 and each is savings[-1]:
            blocks.append(Hint("Each figure is for one fix alone. Together they may save less than their sum."))
    if left := [each for each in wanted if each not in shown]:
        leaks = sum(each.code == _CAUSE for each in left)
        more = counted(leaks, "more leak") if leaks else counted(len(left), "more finding")
        blocks.append(Hint(f"The report and --verbose have {more}."))
    rest = [each for each in result.finding_data if each not in shown and not (each in wanted and _is_a_card(each))]
    has_tables = result.breakdown is not None
    return Screen(blocks, [each.sentence for each in rest if not (has_tables and each.code in _IN_A_TABLE)])


def as_item(finding: Finding) -> Item:
    return Item(finding.sentence, card="bad" if finding.code == _CAUSE else "good" if _is_a_card(finding) else None)


def limits_of(result: Result) -> list[str]:
    return result.sentences_of(*_ALWAYS_SHOWN)


def savings_told(result: Result) -> list[Finding]:
    """The largest first."""
    return sorted((each for each in result.finding_data if each.code in _SAVINGS), key=bytes_to_win, reverse=True)


def bytes_to_win(finding: Finding) -> float:
    size = finding.figures.get("bytes", finding.figures.get("size"))
    is_per_step = finding.code == _CAUSE
    return size * (_STEPS_OF_A_LONG_VISIT if is_per_step else 1) if isinstance(size, int | float) else 0


def _in_order(findings: Sequence[Finding], result: Result) -> list[Finding]:
    """A saving comes before the first cause that has less to win. A failure or a doubt keeps the lead."""
    savings = sorted((each for each in findings if each.code in _SAVINGS), key=bytes_to_win, reverse=True)
    others = [each for each in findings if each.code not in _SAVINGS]
    if result.verdict in ("clean", "inconclusive"):
        others.sort(key=lambda each: (each.code not in _ANSWERS_OF_A_PROFILE, each.code in _ANSWERS_OF_A_PROFILE[1:]))
    if result.verdict not in ("clean", "leak"):
        return [*others, *savings]
    # What follows a leak is about that leak. One whose size is not known may be the largest of all.
    per_step = sum(rate for meter, rate in result.leaks.items() if not METERS[meter].counts)
    weight = _STEPS_OF_A_LONG_VISIT * per_step or (math.inf if result.leaks else 0)
    ordered: list[Finding] = []
    for each in others:
        weight = (each.code == _CAUSE and bytes_to_win(each)) or weight
        while savings and bytes_to_win(savings[0]) > weight:
            ordered.append(savings.pop(0))
        ordered.append(each)
    return [*ordered, *savings]


def _with_item(blocks: Sequence[Block], item: Item, *, is_on_the_terminal: bool) -> list[Block]:
    if not is_on_the_terminal:
        return [*blocks, Section("", [Findings([item])], reach=Reach.MARKDOWN)]
    if blocks and isinstance(last := blocks[-1], Findings):
        return [*blocks[:-1], Findings([*last.items, item])]
    return [*blocks, Findings([item])]


def _is_a_card(finding: Finding) -> bool:
    return finding.code == _CAUSE or finding.code in _SAVINGS


def _lines_of(findings: Sequence[Finding]) -> int:
    return sum(each.sentence.count("\n") + 1 for each in findings)


def _is_an_aside(each: Finding, result: Result) -> bool:
    if each.code == "ort-version":
        return "shown" not in each.figures
    if each.code in _IN_A_TABLE:
        return result.breakdown is not None
    if each.code in _ABOUT_THE_SIZE:
        is_explained = each.code == "peak" and result.verdict == "clean" and bool(savings_told(result))
        return is_explained or result.verdict in ("leak", "error")
    if each.code in ("per-minute", "controls"):  # the headline has that rate, and this leak needed no step
        return result.verdict == "leak"
    if each.code == "outside-wasm":  # a guess at where the memory is, which a cause replaces
        return bool(result.sentences_of(_CAUSE))
    if each.code == "could-be-a-cache":
        return bool(result.sentences_of("pile-up"))
    if each.code in (*_ABOUT_A_METER, "held-by") and result.sentences_of(_CAUSE):
        causes = [cause for cause in result.causes if each.meter in (None, cause.meter) and not cause.accepted]
        return all(cause.group is not None for cause in causes) and (bool(causes) or each.code == "pile-up")
    is_far_off = result.verdict == "leak" and (result.steps_left or 0) >= FAR_OFF
    return each.code in _ABOUT_THE_METHOD or (each.code == "limit" and is_far_off)
