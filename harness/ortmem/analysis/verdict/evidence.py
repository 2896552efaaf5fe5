"""The figures that a verdict and its findings are both drawn from."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

from ortmem.analysis import frames
from ortmem.analysis.frames import StepTable
from ortmem.analysis.growth.curve import LEAST_GAINS
from ortmem.analysis.growth.small_leaks import small_leaks_of_their_own
from ortmem.analysis.growth.trends import Place, Trend, lessened, steady_at, trends
from ortmem.analysis.verdict.account import Account
from ortmem.analysis.verdict.allocations import Flows
from ortmem.analysis.verdict.opaque import OpaqueMemory, opaque_memories
from ortmem.analysis.verdict.rules import Rules
from ortmem.schema.causes import Trace
from ortmem.schema.meter import JS_HEAP, UNEXPLAINED, WASM_HEAP_SPAN, WASM_LIVE, WASM_OPAQUE, WASM_SIZE
from ortmem.schema.meters import COLLECTED_METERS, FLOW_METERS, IN_THE_WASM_HEAP, METERS, OPAQUE
from ortmem.schema.record import FAILURE, STEP, MemoryReading, Observed
from ortmem.schema.trial import Trial
from ortmem.util.units import format_size

_NO_SUCH_METER = "this subject has no such meter"


@dataclass(frozen=True)
class Evidence:
    observed: Observed
    rules: Rules
    window: StepTable
    trends: dict[str, Trend]
    account: Account
    peak: dict[str, int]
    final: dict[str, int]
    failed: dict[str, str]
    """The meters that failed in a measured step."""
    flows: Flows

    @classmethod
    def for_trial(cls, trial: Trial, observed: Observed, known: Mapping[str, Trend] | None = None) -> Self:
        """If an early end left too few steps after the warm-up, a leak may be judged from those of the warm-up."""
        rules = Rules.for_trial(trial, observed.facts)
        evidence = cls.from_observed(observed, rules, known)
        has_died = observed.ending is not None and observed.ending.cause != "interrupted"
        if (
            not (has_died or observed.cut_short == "time-limit")
            or len(evidence.window) > LEAST_GAINS
            or rules.warmup <= 1
        ):
            return evidence
        # V8 compiles most in the first steps, which would pass for growth in these meters.
        judged = tuple(name for name in rules.judged if not METERS[name].holds_code and name != UNEXPLAINED)
        early = cls.from_observed(observed, replace(rules, warmup=1, judged=judged))
        return early if early.leaks else evidence

    @classmethod
    def from_observed(cls, observed: Observed, rules: Rules, known: Mapping[str, Trend] | None = None) -> Self:
        """`known` are the trends of these samples, if the caller has already worked them out."""
        samples = observed.samples
        steps = frames.by_step(samples)
        window = steps.rows(steps.steps >= rules.warmup - 1)
        first = rules.warmup - 1 if len(window) > LEAST_GAINS else 0
        ends = [sample for sample in samples if sample.phase == STEP]
        failed = {meter: why for end in ends if end.step >= first for meter, why in end.failed.items()}
        # After an error the page can still be read in full, and that is the state that it ended in.
        thrown = observed.ending is not None and observed.ending.cause == "thrown"
        last = [sample for sample in samples if sample.phase == FAILURE and thrown] or ends
        final = frames.at_rest(last[-1]) if last else {}
        if last and not frames.is_collected(last[-1]):
            collected = next((frames.at_rest(end) for end in reversed(ends) if frames.is_collected(end)), {})
            final |= {meter: collected[meter] for meter in COLLECTED_METERS if meter in collected}
        flows = Flows.from_samples(samples, rules.warmup)
        peak = frames.peaks(samples) | flows.highest
        found = trends(samples, rules, observed.heaps) if known is None else dict(known)
        has_pile = any(METERS[meter].has_unknown_size and trend.kind == "steady" for meter, trend in found.items())
        account = Account.from_samples(samples, rules, has_pile=has_pile)
        if (trace := observed.trace) and trace.inspectors:
            found = trends(lessened(samples, trace.inspectors), rules, observed.heaps)
        if account.leaks:
            found[UNEXPLAINED] = steady_at({Place(each.process): each.growth for each in account.leaks})
        if JS_HEAP in found:
            found[JS_HEAP] = small_leaks_of_their_own(found, trace or Trace(steps=0), rules)
        return cls(observed, rules, window, found, account, peak, final, failed, flows)

    def of_kind(self, kind: str, *, judged: bool = True) -> dict[str, Trend]:
        """The meters with one kind of growth, among those that decide the verdict or those that do not."""
        return {
            meter: growth
            for meter, growth in self.trends.items()
            if growth.kind == kind and (meter in self.rules.judged) == judged
        }

    @property
    def leaks(self) -> dict[str, int | float]:
        judged = self.of_kind("steady")
        return {
            meter: tidy(trend.rate)
            for meter, trend in self.trends.items()
            if meter in judged or (trend.kind == "steady" and METERS[meter].leaks_with in judged)
        }

    def grows(self, meter: str) -> bool:
        return meter in self.trends and self.trends[meter].kind == "steady"

    def memory_at(self, place: Place) -> MemoryReading | None:
        readings = (memory for sample in reversed(self.observed.samples) for memory in sample.memories)
        return next((memory for memory in readings if (memory.source, memory.number) == place), None)

    @property
    def floor(self) -> int | None:
        """The most bytes a step by which a judged meter could be growing without being detected."""
        judged = {meter: trend for meter, trend in self.trends.items() if meter in self.rules.judged}
        floors = [max(self.rules.floor(name) or 0, judged[name].hides) for name in judged if not METERS[name].counts]
        return math.ceil(max(floors)) if floors else None

    @property
    def seconds_per_step(self) -> float | None:
        ends = [each for each in self.observed.samples if each.phase == STEP and each.step >= self.rules.warmup - 1]
        checkpoints = {step for heap in self.observed.heaps for step in heap.steps}  # which make the next step longer
        pairs = [pair for pair in pairwise(ends) if pair[0].step not in checkpoints] or list(pairwise(ends))
        steps = sum(after.step - before.step for before, after in pairs)
        return sum(after.time - before.time for before, after in pairs) / steps if steps else None

    @property
    def exceeded(self) -> dict[str, int]:
        return {meter: limit for meter, limit in self.rules.budgets.items() if self.peak.get(meter, 0) > limit}

    @property
    def most_live(self) -> int | None:
        """An upper bound on live wasm memory at any time. `peak` has the highest value that was actually seen."""
        if WASM_HEAP_SPAN not in self.peak or WASM_LIVE not in self.peak:
            return None
        sampled = max(frames.total(sample).get(WASM_SIZE, 0) for sample in self.observed.samples)
        came_and_went = max(0, self.peak.get(WASM_SIZE, 0) - sampled)
        return self.peak[WASM_HEAP_SPAN] + came_and_went

    @property
    def unmeasured(self) -> dict[str, str]:
        reasons = {meter: why for sample in self.observed.samples for meter, why in sample.failed.items()}
        if self.flows.doubt:
            reasons |= dict.fromkeys(FLOW_METERS, self.flows.doubt)
        budget, most = self.rules.budgets.get(WASM_LIVE), self.most_live
        if budget is not None and most and self.peak[WASM_LIVE] <= budget < most:
            reasons[WASM_LIVE] = (
                f"its peak inside a create or a run lies between {format_size(self.peak[WASM_LIVE])} and "
                f"{format_size(most)}, on either side of the budget. `ortmem profile` gives it exactly"
            )
        measured = {*self.peak, WASM_OPAQUE}
        if self.account.remainders:
            measured.add(UNEXPLAINED)
            reasons.pop(UNEXPLAINED, None)
        for meter in dict.fromkeys((*self.rules.meters, *self.rules.budgets)):
            is_wanted = meter in self.rules.budgets or not METERS[meter].is_evidence or meter == WASM_SIZE
            if meter not in measured and meter not in reasons and is_wanted:
                ended = self.observed.ending is not None and not self.observed.steps_done
                why = "the trial ended first" if ended else METERS[meter].why_absent
                why = self.rules.unreadable.get(meter, why)
                reasons[meter] = why if meter in self.rules.meters else _NO_SUCH_METER
        return reasons

    @property
    def opaque(self) -> list[OpaqueMemory]:
        """The memories that the heap meters leave out."""
        return opaque_memories(self.observed, self.rules.warmup)

    def could_hide_a_leak(self, memory: OpaqueMemory) -> bool:
        return not (memory.is_untouched or memory.id in self.rules.unread_heaps)

    @property
    def blind(self) -> dict[str, str]:
        """The missing meters without which the trial cannot be called clean."""
        decisive = set(self.rules.judged) - self.rules.unreadable.keys()
        judged = {meter: why for meter, why in self.failed.items() if meter in decisive}
        unmeasured = self.unmeasured
        judged = {meter: why for meter, why in judged.items() if meter in unmeasured}
        if not any(map(self.could_hide_a_leak, self.opaque)):
            judged = {meter: why for meter, why in judged.items() if why != OPAQUE or not self.rules.strict}
        elif self.rules.strict:
            judged = {meter: OPAQUE for meter in IN_THE_WASM_HEAP if meter in self.rules.judged} | judged
        has_account = self.account.remainders and UNEXPLAINED in self.rules.judged
        if not has_account and self.trends.keys().isdisjoint(self.rules.judged):
            judged |= {meter: unmeasured[meter] for meter in self.rules.judged if meter in unmeasured}
        return judged | {meter: unmeasured[meter] for meter in self.rules.budgets if meter in unmeasured}


def tidy(rate: float) -> int | float:
    rounded = round(rate) if rate >= 100 else float(f"{rate:.3g}")
    return int(rounded) if rounded == int(rounded) else rounded
