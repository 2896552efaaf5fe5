"""How many steps a trial takes. It reads no clock, and is told how long they have taken.

| What the evidence shows            | What follows                                                          |
| Nothing grows                      | `DEFAULT_STEPS`; or after `LOOKING_S`, as soon as `REST` are measured |
| Something grows, or may be         | `DEFAULT_STEPS`, whatever they take within the time limit              |
| It is still unclear then           | Twice as many, up to `MOST_STEPS`                                     |
| It is too large to be a cache      | One more, as when the tab is at risk or every step fails               |
"""

import math
from collections.abc import Callable, Sequence
from typing import Literal

from ortmem.analysis import frames
from ortmem.analysis.growth.classifier import REST
from ortmem.analysis.growth.curve import DWARFS, LEAST_GAINS
from ortmem.analysis.steps.schedule import DEFAULT_STEPS, FIRST_LOOK
from ortmem.analysis.verdict.assessments import assess
from ortmem.analysis.verdict.evidence import Evidence
from ortmem.analysis.verdict.rules import Rules
from ortmem.schema.app_trial import StepLog
from ortmem.schema.meter import WASM_MEMORIES
from ortmem.schema.meters import METERS, MOST_MEMORIES, PROCESS_METERS
from ortmem.schema.record import STEP, Observed, Sample
from ortmem.util.units import GIB, MIB

MOST_STEPS = 4 * DEFAULT_STEPS
"""By this many steps, a cache with 300 random keys has almost filled."""
LOOKING_S = 120
"""A trial that has shown no growth keeps looking for a rare leak for this many seconds."""
FIRST_WINDOW = 2
"""The steps between the first checkpoints. Three such windows fit between a warm-up of 10 steps and step 16."""
_MAX_CACHE_BYTES = 512 * MIB
"""Steady growth by this much is too large for a cache, so it gets no more steps in which to level off."""
_SAFE_SHARE = 0.75
"""The trial ends before the tab reaches this share of a memory limit, which leaves room for the traced steps."""
Digest = Callable[[Observed], Evidence]


class Protocol:
    def __init__(self, rules: Rules, seconds_allowed: float | None, max_memory: int | None) -> None:
        self.steps = rules.fixed_steps or DEFAULT_STEPS
        """The measured steps that are planned."""
        self.cut_short: Literal["time-limit", "memory-limit"] | None = None
        self._seconds_allowed, self._max_memory = seconds_allowed or math.inf, max_memory
        self._is_adaptive = not rules.fixed_steps
        self._baseline: Sample | None = None
        self._next_early_check = REST - 1
        """The number of measured steps at which next to check whether a slow trial without growth can end early."""
        self._steps_in_time = math.inf

    @property
    def is_ended_by_the_clock(self) -> bool:
        return self.steps < DEFAULT_STEPS and (self._is_adaptive or self.cut_short == "time-limit")

    def fix(self, steps: int) -> None:
        self.steps, self._is_adaptive = steps, False

    @property
    def shortest_window(self) -> int:
        """The steps between the first checkpoints, so that three windows fit into the steps and the time limit."""
        longest = FIRST_WINDOW if self._is_adaptive else 2 * FIRST_WINDOW
        return int(max(1, min(longest, min(self.steps, self._steps_in_time) // (LEAST_GAINS + 1))))

    def update(self, observed: Observed, rules: Rules, seconds: float, digest: Digest) -> None:
        """Revise the planned steps, after the steps so far have taken `seconds`.

        `digest` is slow, so it is called only when there is a decision to make.
        """
        done = observed.steps_done - rules.warmup
        self._steps_in_time = observed.steps_done * self._seconds_allowed / max(seconds, 1e-9) - rules.warmup
        last = next((sample for sample in reversed(observed.samples) if sample.phase == STEP), None)
        if self._is_adaptive and last and done >= 0:
            self._baseline = self._baseline or last
            if self._is_at_risk(self._baseline, last, rules, done) or self._is_decided(
                self._baseline, observed, rules, digest
            ):
                self._end_after(done, "memory-limit" if done + 1 < DEFAULT_STEPS else None)
            elif done >= self.steps:
                self._go_on_if_in_doubt(digest(observed), done)
            elif seconds >= LOOKING_S and self._next_early_check <= done < DEFAULT_STEPS - 1:
                self._next_early_check = done + max(2 * FIRST_WINDOW, done // 4)
                self.steps = self.steps if digest(observed).leaks else done + 1
        if seconds > self._seconds_allowed and done + 1 < self.steps and self.cut_short != "time-limit":
            self._end_after(done, "time-limit")

    def _end_after(self, done: int, why: Literal["time-limit", "memory-limit"] | None) -> None:
        """One more step is taken, so that the last ends with a collection."""
        self.steps, self.cut_short, self._is_adaptive = min(self.steps, done + 1), why, False

    def _go_on_if_in_doubt(self, evidence: Evidence, done: int) -> None:
        found = assess(evidence)
        is_decided = any(each.state in ("grows", "failed") for each in found)
        is_unclear = any(each.reason in ("unclear", "too-short") for each in found)
        if done < DEFAULT_STEPS:
            # A size that has only just levelled off may be a pool that will grow again.
            is_fresh = any((LEAST_GAINS + 1) * each.shown_in > done for each in evidence.of_kind("settled").values())
            self.steps = DEFAULT_STEPS if evidence.leaks or is_unclear or is_fresh else done
        elif is_unclear and not is_decided and done < MOST_STEPS:
            self.steps = min(2 * max(self.steps, DEFAULT_STEPS), MOST_STEPS)

    def _is_decided(self, first: Sample, observed: Observed, rules: Rules, digest: Digest) -> bool:
        """Whether further steps could not change the verdict: a leak is large, or all steps fail and leave nothing."""
        last = observed.samples[-1]
        # Decide only at a garbage collection, since the other steps at which this is called depend on the machine's
        # speed.
        if observed.steps_done - rules.warmup < FIRST_LOOK - 1 or not frames.is_collected(last):
            return False
        then, now = frames.total(first), frames.total(last)
        gained = max(now.get(name, 0) - then.get(name, 0) for name in (*_metered(rules), *PROCESS_METERS))
        never_works = _never_works(observed.step_log)
        if gained < _MAX_CACHE_BYTES and not never_works:
            return False
        evidence = digest(observed)
        if not evidence.leaks:
            return never_works and not evidence.of_kind("unclear")
        rates = [rate for name, rate in evidence.leaks.items() if not METERS[name].counts]
        return max(rates, default=0) * (last.step - first.step) >= _MAX_CACHE_BYTES

    def _is_at_risk(self, first: Sample, last: Sample, rules: Rules, done: int) -> bool:
        """Whether a few more steps at this rate could crash the tab, or it has already gained much memory."""
        now, then = frames.total(last), frames.total(first)
        ahead = REST / 2 / max(1, last.step - first.step)
        gains = {meter: max(0, value - then.get(meter, 0)) for meter, value in now.items()}
        memories = gains.get(WASM_MEMORIES, 0)
        if memories and now[WASM_MEMORIES] + memories * ahead / 2 > _SAFE_SHARE * MOST_MEMORIES:
            return done >= LEAST_GAINS
        if done < FIRST_LOOK - 1:
            return False
        limits = [
            (now[name], gains[name], limit.size) for name in now if name in METERS and (limit := METERS[name].limit)
        ]
        before = {(memory.source, memory.number): sum(memory.values.values()) for memory in first.memories}
        for memory in last.memories:
            used = sum(memory.values.values())
            limits.append((used, used - before.get((memory.source, memory.number), used), memory.limit or 4 * GIB))
        held, gained = (sum(each.get(meter, 0) for meter in PROCESS_METERS) for each in (now, gains))
        if self._max_memory:
            limits.append((held, gained, self._max_memory))
        return max(gained, sum(gains.get(name, 0) for name in _metered(rules))) > DWARFS * _MAX_CACHE_BYTES or any(
            gain > MIB and value + gain * ahead > _SAFE_SHARE * limit for value, gain, limit in limits
        )


def _metered(rules: Rules) -> Sequence[str]:
    return [name for name in rules.judged if METERS[name].lies_in]


def _never_works(log: StepLog | None) -> bool:
    return log is not None and bool(log.failures) and all(run.failed or run.is_idle for run in log.runs)
