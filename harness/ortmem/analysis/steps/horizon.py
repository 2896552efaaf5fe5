"""How many steps a trial takes when the user names no number. Nothing here knows the time."""

from collections.abc import Callable, Sequence
from typing import Literal

from ortmem.analysis import frames
from ortmem.analysis.steps.schedule import FIRST_LOOK
from ortmem.analysis.verdict.assessments import assess
from ortmem.analysis.verdict.evidence import Evidence
from ortmem.analysis.verdict.rules import Rules
from ortmem.schema.app_trial import StepLog
from ortmem.schema.meter import WASM_MEMORIES
from ortmem.schema.meters import METERS, MOST_MEMORIES, PROCESS_METERS
from ortmem.schema.record import STEP, Observed, Sample
from ortmem.util.units import GIB, MIB

DEFAULT_STEPS, MOST_STEPS = 256, 1024
_BEYOND_A_CACHE = 512 * MIB
"""Steady growth that has gained so much is not given more steps in which to level off."""
_MOST_GAINED = 2 * GIB
_STEPS_AHEAD, _SAFE_SHARE = 8, 0.75
_SPARE_MEMORIES = 20
Digest = Callable[[Observed], Evidence]


class Horizon:
    def __init__(self, max_memory: int | None) -> None:
        self.steps = DEFAULT_STEPS
        self._max_memory = max_memory
        self._baseline: Sample | None = None
        self._is_final = False

    @property
    def cut_short(self) -> Literal["memory-limit"] | None:
        return "memory-limit" if self.steps < DEFAULT_STEPS else None

    def update(self, observed: Observed, rules: Rules, digest: Digest) -> None:
        """Shorten the plan to one more step, or lengthen it. `digest` is slow, and is called only at a turn."""
        done = observed.steps_done - rules.warmup
        last = next((sample for sample in reversed(observed.samples) if sample.phase == STEP), None)
        if last is None or done < 0 or self._is_final:
            return
        self._baseline = self._baseline or last
        if self._is_at_risk(self._baseline, last, rules, done) or self._is_decided(
            self._baseline, observed, rules, digest
        ):
            self.steps, self._is_final = min(self.steps, done + 1), True
        elif done == self.steps < MOST_STEPS:
            found = assess(digest(observed))
            is_decided = any(each.state in ("grows", "failed") for each in found)
            if not is_decided and any(each.reason == "unclear" for each in found):
                self.steps *= 2

    def _is_decided(self, first: Sample, observed: Observed, rules: Rules, digest: Digest) -> bool:
        """Whether further steps could not change the verdict: a leak is large, or all steps fail and leave nothing."""
        last = observed.samples[-1]
        # Only at a collection, since the steps at which other stretches end depend on the machine.
        if observed.steps_done - rules.warmup < FIRST_LOOK - 1 or not frames.is_collected(last):
            return False
        then, now = frames.total(first), frames.total(last)
        gained = max(now.get(name, 0) - then.get(name, 0) for name in (*_metered(rules), *PROCESS_METERS))
        never_works = _never_works(observed.step_log)
        if gained < _BEYOND_A_CACHE and not never_works:
            return False
        evidence = digest(observed)
        if not evidence.leaks:
            return never_works and not evidence.of_kind("unclear")
        rates = [rate for name, rate in evidence.leaks.items() if not METERS[name].counts]
        return max(rates, default=0) * (last.step - first.step) >= _BEYOND_A_CACHE

    def _is_at_risk(self, first: Sample, last: Sample, rules: Rules, done: int) -> bool:
        """Whether a few more steps at this rate could end the tab, or much has been gained already."""
        now, then = frames.total(last), frames.total(first)
        ahead = _STEPS_AHEAD / max(1, last.step - first.step)
        gains = {meter: max(0, value - then.get(meter, 0)) for meter, value in now.items()}
        memories = gains.get(WASM_MEMORIES, 0)
        if memories and now[WASM_MEMORIES] + memories * ahead / 2 > MOST_MEMORIES - _SPARE_MEMORIES:
            return done >= 3
        if done < FIRST_LOOK - 1:
            return False
        near = [
            (now[name], gains[name], limit.size) for name in now if name in METERS and (limit := METERS[name].limit)
        ]
        before = {(memory.source, memory.number): sum(memory.values.values()) for memory in first.memories}
        for memory in last.memories:
            used = sum(memory.values.values())
            near.append((used, used - before.get((memory.source, memory.number), used), memory.limit or 4 * GIB))
        held, gained = (sum(each.get(meter, 0) for meter in PROCESS_METERS) for each in (now, gains))
        if self._max_memory:
            near.append((held, gained, self._max_memory))
        return max(gained, sum(gains.get(name, 0) for name in _metered(rules))) > _MOST_GAINED or any(
            gain > MIB and value + gain * ahead > _SAFE_SHARE * limit for value, gain, limit in near
        )


def _metered(rules: Rules) -> Sequence[str]:
    return [name for name in rules.judged if METERS[name].lies_in]


def _never_works(log: StepLog | None) -> bool:
    return log is not None and bool(log.failures) and all(run.failed or run.is_idle for run in log.runs)
