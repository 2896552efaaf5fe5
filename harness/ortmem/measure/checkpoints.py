"""Takes the checkpoints of a subject's JavaScript heaps. `analysis/steps/checkpoints.py` says when each is due."""

from collections.abc import Sequence
from itertools import pairwise

from ortmem.analysis import frames
from ortmem.analysis.causes.heap.census import Cleared
from ortmem.analysis.growth.classifier import REST, classify
from ortmem.analysis.growth.curve import LEAST_GAINS
from ortmem.analysis.growth.owners import BEYOND_CODE, is_bounded
from ortmem.analysis.steps.checkpoints import HeapHistory
from ortmem.analysis.verdict.rules import Rules
from ortmem.measure.subject import Gauges
from ortmem.schema.meter import ARRAY_BUFFERS, JS_HEAP
from ortmem.schema.meters import METERS
from ortmem.schema.owners import LARGEST_HEAP, MOST_HEAPS, HeapOwners
from ortmem.schema.record import STEP, Sample, restarted
from ortmem.util.units import MIB

_LARGE_HEAP = 16 * MIB
"""A snapshot of a heap that is larger than this takes seconds."""


class Checkpoints:
    def __init__(self, gauges: Gauges, rules: Rules) -> None:
        self._gauges, self._rules = gauges, rules
        self._is_wanted = not {JS_HEAP, ARRAY_BUFFERS}.isdisjoint(set(rules.judged) - rules.unreadable.keys())
        self._histories: dict[str, HeapHistory] = {}
        self._sizes: dict[str, tuple[int, int]] = {}
        """By source, the sizes of its JavaScript heap and of its ArrayBuffers at its last checkpoint."""
        self._owners: dict[str, tuple[HeapOwners, list[int]]] = {}
        self._first_step = max(0, rules.warmup - 1)
        self._level: set[str] = set()
        """In a short trial, the heaps whose total was level as the warm-up ended."""
        self._paused: set[str] = set()
        """The heaps that are too large for a checkpoint, or grow too fast to need one. Their totals are judged."""
        self._sources: set[str] = set()
        self._has_begun = False
        self._is_short = (rules.fixed_steps or REST) < REST
        """A short trial does not look for growth under the floor, and skips the heaps that were level after warm-up."""

    @property
    def due(self) -> int | None:
        """The step that has to end with a garbage collection, so that the next checkpoint can be taken."""
        if not self._has_begun:
            return (self._first_step - 2 * self._is_short) if self._is_wanted else None
        return min((each.due for each in self._histories.values()), default=None)

    @property
    def heaps(self) -> list[HeapOwners]:
        """The owners of the heaps that still exist, and of the earlier lives of a restarted service worker."""
        kept = {*self._histories, *(life for lives in restarted(self._sources) for life in lives)}
        return [heap for source, (heap, _) in self._owners.items() if source in kept]

    def cleared(self, step: int) -> dict[str, Cleared]:
        """By source, the owners that the checkpoints up to this step have shown to be no cause of a leak."""
        return {
            heap.source: Cleared(
                bounded=[key for owner, key in zip(heap.owners, keys, strict=True) if is_bounded(owner, heap)],
                level=self._histories[heap.source].level_owners(self._first_step, step),
            )
            for heap, keys in (self._owners[each.source] for each in self.heaps if each.source in self._histories)
        }

    async def take(self, samples: Sequence[Sample], shortest: int, *, is_last: bool) -> None:
        """Take the checkpoints that are due after the last sample, which followed a garbage collection.

        `shortest` is the number of steps between a heap's first checkpoints.
        """
        step = samples[-1].step
        if not self._is_wanted or step < self._first_step:
            return
        ends = [each for each in samples if each.phase == STEP and each.step >= self._first_step]
        ends = [each for each in ends if frames.is_collected(each)]
        present = [source for source, values in ends[-1].values.items() if JS_HEAP in values]
        self._sources.update(present)
        self._histories = {source: each for source, each in self._histories.items() if source in present}
        # A realm that appears later may last for one step only, so wait until it is in two samples.
        lasting = [each for each in present if not self._has_begun or each in ends[-2].values]
        if self._is_short and not self._has_begun:
            self._level = {each for each in present if _was_level(each, samples)}
        self._has_begun = True
        for source in lasting[:MOST_HEAPS]:
            history = self._histories.get(source)
            if (history and step >= history.due) or bool(history) == is_last:
                await self._take_one(source, ends, shortest, is_last=is_last)

    async def _take_one(self, source: str, ends: Sequence[Sample], shortest: int, *, is_last: bool) -> None:
        step, values = ends[-1].step, ends[-1].values[source]
        if values[JS_HEAP] > LARGEST_HEAP or _grows_beyond_code(source, ends):
            self._paused.add(source)
            self._histories.setdefault(source, HeapHistory(source)).due = step + REST
            return
        # After so long a pause, the earlier checkpoints say nothing about the pattern of growth.
        if source in self._paused:
            self._paused.remove(source)
            self._histories.pop(source, None)
            self._owners.pop(source, None)
        history = self._histories.setdefault(source, HeapHistory(source))
        last, sizes = history.last, (values[JS_HEAP], values.get(ARRAY_BUFFERS, 0))
        if last and sizes == self._sizes[source]:
            history.add(step, last[1], shortest)  # nothing has changed, so the last snapshot serves again
        elif (
            last and self._shows_little(source, ends, step - last[0]) and self._can_wait(source, ends, is_last=is_last)
        ):
            history.postpone(step)
        elif (last or self._needs_owners(source, ends)) and (census := await self._gauges.census(source)):
            history.add(step, census, shortest)
            self._sizes[source] = sizes
        else:
            del self._histories[source]
            return
        self._owners[source] = history.owners()

    def _needs_owners(self, source: str, ends: Sequence[Sample]) -> bool:
        """Whether a heap needs a first checkpoint, because its totals alone cannot decide the verdict."""
        return _buffers_swing(source, ends) or (JS_HEAP in self._rules.judged and source not in self._level)

    def _shows_little(self, source: str, ends: Sequence[Sample], steps: int) -> bool:
        """Whether a heap's totals alone prove that it has gained less than the floor since its last checkpoint."""
        size, meter = ends[-1].values[source][JS_HEAP], METERS[JS_HEAP]
        little = steps * (meter.leak_floor or 0) + (size > _LARGE_HEAP) * meter.noise
        has_grown = JS_HEAP in self._rules.judged and size - self._sizes[source][0] > little
        return not (has_grown or (ARRAY_BUFFERS in self._rules.judged and _buffers_swing(source, ends)))

    def _can_wait(self, source: str, ends: Sequence[Sample], *, is_last: bool) -> bool:
        """Whether a checkpoint that would only find growth under the floor can be postponed.

        A short trial does not look for such growth. A large heap, or a trial that leaks already, looks only at the end.
        """
        if self._is_short:
            return not is_last or self._histories[source].is_at_its_first
        has_other_leak = frames.always_rising(ends[-1 - LEAST_GAINS :], self._rules.judged) - {JS_HEAP}
        return not is_last and bool(has_other_leak or ends[-1].values[source][JS_HEAP] > _LARGE_HEAP)


def _was_level(source: str, samples: Sequence[Sample]) -> bool:
    """Whether one of the last two steps added less than the floor to a heap, which rules out a leak in every step."""
    read = [each for each in samples if each.phase == STEP and JS_HEAP in each.values.get(source, {})][-3:]
    return any(
        after.step == before.step + 1
        and after.values[source][JS_HEAP] - before.values[source][JS_HEAP] < (METERS[JS_HEAP].leak_floor or 0)
        for before, after in pairwise(read)
    )


def _buffers_swing(source: str, ends: Sequence[Sample]) -> bool:
    """Whether a realm's ArrayBuffers fall as well as rise. Only their owners can then reveal a leak among them."""
    sizes = [each.values.get(source, {}).get(ARRAY_BUFFERS, 0) for each in ends]
    return any(before - after > METERS[ARRAY_BUFFERS].noise for before, after in pairwise(sizes))


def _grows_beyond_code(source: str, ends: Sequence[Sample]) -> bool:
    read = {each.step: each.values[source][JS_HEAP] for each in ends if JS_HEAP in each.values.get(source, {})}
    steps, sizes = list(read), list(read.values())
    return (
        sizes[-1] - sizes[0] > BEYOND_CODE and classify(sizes, steps=steps).rate * (steps[-1] - steps[0]) > BEYOND_CODE
    )
