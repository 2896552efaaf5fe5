"""New, grown, known and fixed leaks."""

from collections.abc import Iterator, Sequence

from ortmem.analysis.compare import symptoms
from ortmem.analysis.compare.changes import ChangeKind
from ortmem.analysis.compare.comparison import SEVERITY_STEPS, Difference, Pair
from ortmem.analysis.findings.causes import about_causes
from ortmem.analysis.verdict.evidence import Evidence
from ortmem.schema.causes import Cause, is_own
from ortmem.schema.meter import GPU_BUFFERS, JS_HEAP
from ortmem.schema.meters import IN_THE_WASM_HEAP, METERS, format_value, largest_first
from ortmem.schema.record import Record

_GROWN = 0.2
"""The share by which a leak must grow or shrink to count as changed. Less is within what two runs differ by."""
_GROWN_IF_NOISY = 0.5
"""The same for a meter that holds compiled code or is derived from others, whose rates vary more."""


def differences(pair: Pair) -> Iterator[Difference]:
    """One for each meter that leaks, the worst first. The count of a leak's blocks is not a leak of its own."""
    before, after = pair.base.result.leaks, pair.head.result.leaks
    found = []
    for meter in largest_first(before | after):
        if METERS[meter].count_of in before.keys() & after.keys() or not pair.base_has(meter):
            continue
        if METERS[meter].count_of not in before | after and (difference := _of_one(pair, meter)):
            found.append(difference)
    told: set[str] = set()
    for each in sorted(found, key=lambda each: -each.severity):
        yield each.replace(details=[text for text in each.details if text not in told])
        told |= set(each.details)


def _of_one(pair: Pair, meter: str) -> Difference | None:
    then, now = pair.base.result.leaks.get(meter), pair.head.result.leaks.get(meter)
    what, share = (
        METERS[meter].title,
        _GROWN_IF_NOISY if METERS[meter].holds_code or METERS[meter].is_derived else _GROWN,
    )
    causes = _causes(pair.head, meter)

    def told(kind: ChangeKind, text: str, about: Sequence[Cause], record: Record = pair.head) -> Difference:
        source = about[0].source if about else None
        groups = {cause.group for cause in about}
        whole = [cause for cause in record.result.causes if cause.group in groups]
        details = [each.sentence for each in about_causes(whole, record.observed)] if kind != "fix" else []
        details = details or [cause.remedy for cause in about[:1] if cause.remedy and kind != "fix"]
        if not details and kind == "regression" and meter in (*IN_THE_WASM_HEAP, GPU_BUFFERS):
            details = record.result.sentences_of("known-leak", "runtime-at-fault")
        # A new cause beside a known one counts in full, even if the known one has shrunk.
        added = max((now or 0) - (then or 0), sum(each.rate for each in _new_causes(about, pair.base, meter)))
        severity = SEVERITY_STEPS * added if kind == "regression" and not METERS[meter].counts else 0
        text = f"{text}{pair.place(source)}."
        return pair.difference(kind, text, meter, source=source, causes=about, details=details, severity=severity)

    def amount(rate: float) -> str:
        return f"{format_value(meter, rate)} a step"

    if now is None:
        is_gone = (
            then
            and symptoms.leak_rate(pair.head, meter) == 0
            and then > (1 + share) * _under_the_floor(pair.head, meter)
        )
        text = f"The leak of {what} is gone. It was {amount(then or 0)}"
        return told("fix", text, _causes(pair.base, meter), pair.base) if is_gone else None
    if pair.head.result.expected and pair.head.trial.expect.at_most:
        return told("verdict", f"An allowed leak of {what}: {amount(now)}", causes)
    known = {cause.id for cause in pair.base.result.causes if cause.accepted}
    if then is None and causes and all(cause.id in known for cause in causes):
        return told("verdict", f"A leak of {what} that the base has accepted: {amount(now)}", causes)
    if then is None and symptoms.leak_rate(pair.base, meter) is None:
        return told("regression", f"A leak of {what} that the base could not tell of: {amount(now)}", causes)
    if then is None and (now > (1 + share) * _under_the_floor(pair.base, meter) or _was_looked_for(causes, pair.base)):
        return told("regression", f"A new leak of {what}: {amount(now)}", causes)
    new = _new_causes(causes, pair.base, meter)
    if then and now > (1 + share) * then + _padding(meter):
        return told(
            "regression", f"The leak of {what} grew from {format_value(meter, then)} to {amount(now)}", new or causes
        )
    if then and new:
        return told(
            "regression", f"A new leak of {what}, beside the known one: {amount(sum(each.rate for each in new))}", new
        )
    if then and then > (1 + share) * now + _padding(meter):
        return told("level", f"The leak of {what} fell from {format_value(meter, then)} to {amount(now)}", causes)
    return told("verdict", f"A leak of {what} that the base has too: {amount(now)}", causes)


def _new_causes(causes: Sequence[Cause], base: Record, meter: str) -> list[Cause]:
    """The causes whose id the base lacks.

    A part of the base's leak may have no lasting id. The new causes then count only if they are larger than that part.
    """
    trace = base.observed.trace
    known = {each.id for each in (*base.result.causes, *(trace.kept if trace else ()))}
    new = [cause for cause in causes if _has_a_lasting_id(cause) and cause.id not in known]
    unnamed = sum(cause.rate for cause in _causes(base, meter) if not _has_a_lasting_id(cause))
    unnamed -= sum(cause.rate for cause in causes if not _has_a_lasting_id(cause))
    return new if sum(cause.rate for cause in new) > (1 + _GROWN) * unnamed else []


def _has_a_lasting_id(cause: Cause) -> bool:
    line = cause.kept_at or (cause.made_at[0] if is_own(cause) else None)
    return bool(cause.id and cause.group is not None and not (line and line.column))


def _was_looked_for(causes: Sequence[Cause], base: Record) -> bool:
    """Whether the base's holders were counted where these grow, so that it cannot have had them below the floor."""
    trace = base.observed.trace
    return bool(
        trace and any(each.source in trace.counted_holders for each in causes) and _new_causes(causes, base, JS_HEAP)
    )


def _under_the_floor(record: Record, meter: str) -> float:
    """How much a trial without this leak grew in a step. Growth just over the floor is then not called new."""
    floor = METERS[meter].leak_floor
    if not floor or METERS[meter].is_derived:
        return 0
    evidence = Evidence.for_trial(record.trial, record.observed)
    trend = evidence.trends.get(meter)
    return min(floor, max(trend.hides, trend.rise / max(1, record.result.steps))) if trend else 0


def _padding(meter: str) -> float:
    """By how much the rate of one leak differs between trials, whatever its size."""
    return METERS[meter].leak_floor or 0 if METERS[meter].is_noisy else METERS[meter].noise


def _causes(record: Record, meter: str) -> list[Cause]:
    return [cause for cause in record.result.causes if cause.meter == meter and not cause.accepted]
