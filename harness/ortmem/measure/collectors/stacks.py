"""The stack of each allocation, GPU buffer and session."""

from pathlib import Path
from typing import Any

from ortmem.measure.collectors.collector import Collector
from ortmem.measure.subject import Subject
from ortmem.schema.trial import Trial

SOURCE_LINES = "source_lines"


class StacksCollector(Collector):
    """See `Collector`."""

    first_cues = ("trace",)
    spoils_samples = True

    @staticmethod
    def applies_to(trial: Trial) -> bool:
        return "trace" in trial.demands

    async def prepare(self, subject: Subject) -> None:
        await subject.cue("prepare")

    async def baseline(self, subject: Subject) -> None:
        await subject.cue("restart-tracing")

    async def finish(self, subject: Subject) -> list[dict[str, Any]]:
        details = await subject.details(["stacks"])
        # An application's scripts and their maps can be had only while it runs.
        if not subject.brings_its_own_files or not (tracer := subject.tracer(Path(), ())):
            return details
        lines = await tracer.source_lines({line for detail in details for line in detail.get("lines", ())})
        await tracer.close()
        return [*details, {"name": SOURCE_LINES, "lines": {text: line.model_dump() for text, line in lines.items()}}]
