"""How many steps a trial takes when the user names no number."""

from collections.abc import Sequence

from ortmem.analysis import frames
from ortmem.analysis.account import Account
from ortmem.analysis.rules import Rules
from ortmem.analysis.schedule import FIRST_LOOK
from ortmem.analysis.trends import trends
from ortmem.schema.meters import METERS, PROCESS_METERS
from ortmem.schema.meters.wasm import MOST_MEMORIES
from ortmem.schema.record import STEP, Sample
from ortmem.util.units import GIB, MIB

DEFAULT_STEPS, MOST_STEPS = 256, 1024
_QUIET_SECONDS, _GROWING_SECONDS = 15, 120
_LEAST_WHILE_UNCLEAR = 160
_COSTLY_LEAK = 24 * MIB
_MOST_GAINED = 2 * GIB
_STEPS_AHEAD, _SAFE_SHARE = 8, 0.75
_SPARE_MEMORIES = 20


class Horizon:
    """See docs/verdicts.md. It is asked after each stretch of steps."""

    def __init__(self, max_memory: int | None) -> None:
        self.steps = DEFAULT_STEPS
        """The measured steps that are planned."""
        self._max_memory = max_memory
        self._next_look = FIRST_LOOK - 1
        self._baseline: Sample | None = None

    def update(self, samples: Sequence[Sample], rules: Rules, done: int, seconds: float) -> None:
        """Shorten the plan to one more step, or lengthen it. `done` measured steps have taken `seconds`."""
        if self._is_at_risk(samples, rules, done):
            self.steps = min(self.steps, done + 1)
        elif done == self.steps:
            self.steps = max(done, self._wanted(samples, rules, done, seconds))
        elif seconds >= _QUIET_SECONDS and done >= self._next_look:
            self._next_look = min(done + 1 + done // 8, FIRST_LOOK * 2 ** ((done + 1) // FIRST_LOOK).bit_length() - 1)
            if self._wanted(samples, rules, done + 1, seconds) <= done + 1:
                self.steps = done + 1

    def _wanted(self, samples: Sequence[Sample], rules: Rules, done: int, seconds: float) -> int:
        found = trends(samples, rules, rules.judged)
        account = Account.from_samples(samples, rules, found)
        kinds = {trend.kind for trend in found.values()} | ({"steady"} if account.leaks else set())
        has_grown = any(trend.kind != "flat" and trend.rise > METERS[name].noise for name, trend in found.items())
        is_unclear = "unclear" in kinds and "steady" not in kinds
        if any(trend.rate > _COSTLY_LEAK for trend in found.values()) or kinds <= {"flat"}:
            least = FIRST_LOOK
        else:
            least = _LEAST_WHILE_UNCLEAR if is_unclear else 2 * FIRST_LOOK
        grows = has_grown or kinds & {"steady", "unclear"} or account.doubts
        if seconds >= (_GROWING_SECONDS if grows else _QUIET_SECONDS):
            return least
        most = MOST_STEPS if is_unclear else 2 * DEFAULT_STEPS if account.doubts and "steady" not in kinds else 0
        return max(DEFAULT_STEPS, min(most, 2 * done) if done >= self.steps else self.steps if most else 0)

    def _is_at_risk(self, samples: Sequence[Sample], rules: Rules, done: int) -> bool:
        """Whether a few more steps at this rate could end the tab, or much has been gained already."""
        last = next((sample for sample in reversed(samples) if sample.phase == STEP), None)
        if last is None or done < 0:
            return False
        first = self._baseline = self._baseline or last
        now, then = frames.total(last), frames.total(first)
        ahead = _STEPS_AHEAD / max(1, last.step - first.step)
        gains = {meter: max(0, value - then.get(meter, 0)) for meter, value in now.items()}
        memories = gains.get("wasm_memories", 0)
        if memories and now["wasm_memories"] + memories * ahead / 2 > MOST_MEMORIES - _SPARE_MEMORIES:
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
        metered = sum(gain for name, gain in gains.items() if name in rules.judged and METERS[name].lies_in)
        if self._max_memory:
            near.append((held, gained, self._max_memory))
        return max(gained, metered) > _MOST_GAINED or any(
            gain > MIB and value + gain * ahead > _SAFE_SHARE * limit for value, gain, limit in near
        )
