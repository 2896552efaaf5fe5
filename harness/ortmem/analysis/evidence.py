"""The figures that a verdict and its findings are both drawn from."""

import math
from dataclasses import dataclass, replace
from typing import Self

from ortmem.analysis import census, frames
from ortmem.analysis.account import UNEXPLAINED, Account
from ortmem.analysis.allocations import Flows
from ortmem.analysis.frames import StepTable
from ortmem.analysis.growth import LEAST_STEPS
from ortmem.analysis.inspector import without_handles
from ortmem.analysis.rules import Rules
from ortmem.analysis.trends import Place, Trend, trends
from ortmem.schema.meters import COLLECTED_METERS, FLOW_METERS, METERS
from ortmem.schema.meters.wasm import OPAQUE
from ortmem.schema.record import FAILURE, STEP, MemoryReading, Observed
from ortmem.util.units import format_size

_NO_SUCH_METER = "this subject has no such meter"


@dataclass(frozen=True)
class Evidence:
    """A trial's samples, digested."""

    observed: Observed
    rules: Rules
    window: StepTable
    """The measured steps."""
    trends: dict[str, Trend]
    account: Account
    peak: dict[str, int]
    final: dict[str, int]
    failed: dict[str, str]
    """The meters that failed in a measured step."""
    flows: Flows

    @classmethod
    def from_observed(cls, observed: Observed, rules: Rules) -> Self:
        """Digest what was observed."""
        samples = observed.samples
        steps = frames.by_step(samples)
        window = steps.rows(steps.steps >= rules.warmup - 1)
        first = rules.warmup - 1 if len(window) > LEAST_STEPS else 0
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
        found = trends(samples, rules)
        if census.METER in found:
            found[census.METER] = census.with_census(found[census.METER], observed)
        has_pile = any(METERS[meter].has_unknown_size and trend.kind == "steady" for meter, trend in found.items())
        account = Account.from_samples(samples, rules, has_pile=has_pile)
        if (trace := observed.trace) and trace.inspectors:
            found = trends(without_handles(samples, trace.inspectors), rules)
            if census.METER in found and not any(census.METER in rates for rates in trace.inspectors.values()):
                found[census.METER] = census.with_census(found[census.METER], observed)
        if account.leaks:
            places = {Place(each.process): each.growth for each in account.leaks}
            found[UNEXPLAINED] = Trend("steady", sum(growth.rate for growth in places.values()), places=places)
        if observed.cut_short == "time-limit":  # on a faster machine, the steps that were left might have levelled it
            found = {name: replace(each, kind="unclear") if each.rate else each for name, each in found.items()}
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
        """Growth per step, for the meters that leak."""
        judged = self.of_kind("steady")
        return {
            meter: tidy(trend.rate)
            for meter, trend in self.trends.items()
            if meter in judged or (trend.kind == "steady" and METERS[meter].leaks_with in judged)
        }

    def grows(self, meter: str) -> bool:
        """Whether a meter grows steadily, judged or not."""
        return meter in self.trends and self.trends[meter].kind == "steady"

    def memory_at(self, place: Place) -> MemoryReading | None:
        """A wasm memory as it was last read."""
        readings = (memory for sample in reversed(self.observed.samples) for memory in sample.memories)
        return next((memory for memory in readings if (memory.source, memory.number) == place), None)

    @property
    def floor(self) -> int | None:
        """The most bytes a step by which a judged meter could be growing although none is seen to."""
        judged = {meter: trend for meter, trend in self.trends.items() if meter in self.rules.judged}
        floors = [max(self.rules.floor(name) or 0, judged[name].hides) for name in judged if not METERS[name].counts]
        return math.ceil(max(floors)) if floors else None

    @property
    def seconds_per_step(self) -> float | None:
        """Of the measured steps, with their sampling."""
        ends = [each for each in self.observed.samples if each.phase == STEP and each.step >= self.rules.warmup - 1]
        return (ends[-1].time - ends[0].time) / (ends[-1].step - ends[0].step) if len(ends) > 1 else None

    @property
    def exceeded(self) -> dict[str, int]:
        """The budgets that a peak passed."""
        return {meter: limit for meter, limit in self.rules.budgets.items() if self.peak.get(meter, 0) > limit}

    @property
    def most_live(self) -> int | None:
        """What live wasm memory cannot have passed at any time. Its `peak` is what it is known to have reached."""
        if "wasm_heap_span" not in self.peak or "wasm_live" not in self.peak:
            return None
        sampled = max(frames.total(sample).get("wasm_size", 0) for sample in self.observed.samples)
        came_and_went = max(0, self.peak.get("wasm_size", 0) - sampled)
        return self.peak["wasm_heap_span"] + came_and_went

    @property
    def unmeasured(self) -> dict[str, str]:
        """Why each meter is missing, from all samples or from some."""
        reasons = {meter: why for sample in self.observed.samples for meter, why in sample.failed.items()}
        if self.flows.doubt:
            reasons |= dict.fromkeys(FLOW_METERS, self.flows.doubt)
        budget, most = self.rules.budgets.get("wasm_live"), self.most_live
        if budget is not None and most and self.peak["wasm_live"] <= budget < most:
            reasons["wasm_live"] = (
                f"its peak inside a create or a run lies between {format_size(self.peak['wasm_live'])} and "
                f"{format_size(most)}, on either side of the budget. `ortmem profile` gives it exactly"
            )
        measured = {*self.peak, "wasm_opaque"}
        if self.account.remainders:
            measured.add(UNEXPLAINED)
            reasons.pop(UNEXPLAINED, None)
        for meter in dict.fromkeys((*self.rules.meters, *self.rules.budgets)):
            is_wanted = meter in self.rules.budgets or not METERS[meter].is_evidence or meter == "wasm_size"
            if meter not in measured and meter not in reasons and is_wanted:
                ended = self.observed.ending is not None and not self.observed.steps_done
                why = "the trial ended first" if ended else METERS[meter].why_absent
                why = self.rules.unreadable.get(meter, why)
                reasons[meter] = why if meter in self.rules.meters else _NO_SUCH_METER
        return reasons

    @property
    def is_partial(self) -> bool:
        """Whether the heap meters leave out a memory that outlasted the steps. One that has gone has kept nothing."""
        return "wasm_opaque" in self.window and bool((self.window["wasm_opaque"][-1:] > 0).any())

    @property
    def blind(self) -> dict[str, str]:
        """The missing meters without which the trial cannot be called clean."""
        decisive = set(self.rules.judged) - self.rules.unreadable.keys()
        judged = {meter: why for meter, why in self.failed.items() if meter in decisive}
        unmeasured = self.unmeasured
        judged = {meter: why for meter, why in judged.items() if meter in unmeasured}
        if self.is_partial and self.rules.strict:
            judged = {meter: OPAQUE for meter in ("wasm_live", "wasm_blocks") if meter in self.rules.judged} | judged
        has_account = self.account.remainders and UNEXPLAINED in self.rules.judged
        if not has_account and self.trends.keys().isdisjoint(self.rules.judged):
            judged |= {meter: unmeasured[meter] for meter in self.rules.judged if meter in unmeasured}
        return judged | {meter: unmeasured[meter] for meter in self.rules.budgets if meter in unmeasured}


def tidy(rate: float) -> int | float:
    """A rate without digits that mean nothing."""
    rounded = round(rate) if rate >= 100 else float(f"{rate:.3g}")
    return int(rounded) if rounded == int(rounded) else rounded
