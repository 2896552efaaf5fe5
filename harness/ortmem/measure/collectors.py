"""Gathers what is too costly for every sample, between the end of warm-up and the last step."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ortmem.analysis.verdict.opaque import CONTENTS
from ortmem.measure.engines.chromium.peaks import PEAKS_SIGNAL
from ortmem.measure.subject import Gauges, Subject
from ortmem.schema.app_trial import AppTrial
from ortmem.schema.meter import ARRAY_BUFFERS
from ortmem.schema.trial import Trial
from ortmem.util.text import Json

SOURCE_LINES = "source_lines"


class Collector(NamedTuple):
    """The signals that one collector sends to the probes, and the details that it later reads from them."""

    details: Sequence[str] = ()
    demand: str | None = None
    """The collector runs only in a trial that has this among its `demands`."""
    first_signal: str | None = None
    """Sent before any of the page's code runs."""
    last_warmup_signal: str | None = None
    baseline_signal: str | None = None
    """Sent when the warm-up ends."""
    spoils_samples: bool = False
    """The collector and the meters disturb each other, so only the first and the last measured step are sampled."""


COLLECTORS = (
    Collector(["nodes"], "nodes", "trace", spoils_samples=True),
    Collector(["outputs"], "outputs"),
    Collector(demand="buffer-peaks", first_signal=PEAKS_SIGNAL),
    Collector(["stacks"], "trace", "trace", "prepare", "restart-tracing", spoils_samples=True),
    Collector(["survivors", "holders", "heap_map", CONTENTS], baseline_signal="measure"),
    Collector(demand="heap-text", baseline_signal="read-heap-text"),
    Collector(["timings"], "time", baseline_signal="restart-timing", spoils_samples=True),
)


class Collecting:
    def __init__(self, trial: Trial) -> None:
        asked = {"buffer-peaks": ARRAY_BUFFERS in trial.budgets, "heap-text": trial.heap_text}
        demands = {None, *trial.demands, *(name for name, is_asked in asked.items() if is_asked)}
        self._trial, self._wanted = trial, [each for each in COLLECTORS if each.demand in demands]
        self.first_signals = [each.first_signal for each in self._wanted if each.first_signal]
        self.spoils_samples = any(each.spoils_samples for each in self._wanted)
        self._steps_done = -1

    async def reach(self, gauges: Gauges, steps_done: int) -> None:
        """Send the signals that are due. With `reload` none are sent, since no document lives through two steps."""
        warmup, before, self._steps_done = self._trial.warmup, self._steps_done, steps_done
        for each in () if "reload" in self._trial.demands else self._wanted:
            for signal, due in ((each.last_warmup_signal, max(0, warmup - 1)), (each.baseline_signal, warmup)):
                if signal and before < due <= steps_done:
                    await gauges.signal(signal)

    async def finish(self, subject: Subject) -> list[Json]:
        found: list[Json] = []
        for each in self._wanted:
            found += await subject.gauges.details(each.details) if each.details else ()
        # An application's scripts and their source maps can be fetched only while it runs.
        if (
            isinstance(self._trial, AppTrial)
            and "trace" in self._trial.demands
            and (tracer := subject.tracer(Path(), ()))
        ):
            lines = await tracer.source_lines({line for detail in found for line in detail.get("lines", ())})
            await tracer.close()
            found.append({"name": SOURCE_LINES, "lines": {text: line.model_dump() for text, line in lines.items()}})
        return found
