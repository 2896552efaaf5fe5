"""One night: measure what the history lacks, compare each version with the one before, bisect what changed."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise

from semver import Version

from ortmem.analysis import changes, symptoms
from ortmem.analysis.nights import CheckResult
from ortmem.inputs.builds import versions
from ortmem.inputs.builds.catalog import Catalog
from ortmem.schema.bisection import Bisection
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.nightly import CheckState, Event
from ortmem.schema.record import Record
from ortmem.schema.trial import Trial
from ortmem.storage.history import History
from ortmem.workflows.batch import Batch
from ortmem.workflows.bisection import bisect
from ortmem.workflows.nightly.config import Config


async def run_checks(config: Config, catalog: Catalog, batch: Batch, history: History) -> list[CheckResult]:
    """Do the night's work. The history's state is left for the caller to commit once it has reported."""
    watched = versions.resolve(config.spec, catalog.index(), dev=config.dev)
    watched.sort(key=Version.parse)
    return [
        await _Check(name, trial, history.state.checks.get(name, CheckState()), catalog, batch).run(
            watched, config.last, history.conditions
        )
        for name, trial in config.checks.items()
    ]


@dataclass(frozen=True)
class _Check:
    name: str
    trial: ModelTrial
    earlier: CheckState
    catalog: Catalog
    batch: Batch

    async def run(self, watched: list[str], last: int | None, conditions: str) -> CheckResult:
        seen = self.earlier.seen
        window = watched[-last:] if last else watched
        if last and seen and window[0] not in seen:
            # More versions have come than the window holds; the last one known spans the gap.
            window = [version for version in watched[:-last] if version in seen][-1:] + window
        row = await self.batch.measure([self._on(version) for version in window])
        usable = [record for record in row if symptoms.is_usable(record)]
        compared = {record.build.version for record in usable[1:]}
        events = [event async for event in self._events(usable)]
        oldest_seen = min(map(Version.parse, seen), default=None)
        new = [
            event
            for event in events
            if event.after not in seen and oldest_seen is not None and Version.parse(event.after) > oldest_seen
        ]
        state = CheckState(
            seen=sorted({*seen, *(record.build.version for record in usable)}, key=Version.parse),
            conditions=conditions,
            definition=self.trial.id,
            verdicts={record.build.version: record.result.verdict for record in usable},
            events=[event for event in self.earlier.events if event.after not in compared] + events,
        )
        return CheckResult(self.name, row, state, new, self._notes(state))

    def _on(self, version: str, repeat: int = 0) -> Trial:
        return self.trial.on_build(self.catalog.published(version), repeat)

    async def _events(self, usable: list[Record]) -> AsyncIterator[Event]:
        dates = {(event.kind, event.after, event.meter): event.found for event in self.earlier.events}
        today = datetime.now(UTC).date().isoformat()
        for before, after in pairwise(usable):
            for change in changes.between(before, after):
                bisection = await self._bisect(change) if change.kind != "level" or change.meter else None
                # A difference that is gone when it is measured again was chance.
                if change.kind != "verdict" and (
                    bisection is None or (bisection.outcome == "found" and not bisection.swapped)
                ):
                    yield Event(
                        check=self.name,
                        kind=change.kind,
                        bisection=bisection,
                        found=dates.get((change.kind, change.after, change.meter), today),
                        **change.model_dump(include={"before", "after", "text", "meter"}),
                    )

    async def _bisect(self, change: changes.Change) -> Bisection:
        async def measure(version: str, repeat: int) -> Record:
            return (await self.batch.measure([self._on(version, repeat)]))[0]

        index = self.catalog.index()
        line = versions.resolve(f"{change.before}..{change.after}", index, dev=True)
        found = await bisect(line[::-1] if change.kind == "fix" else line, measure, meter=change.meter)
        return found.dated(index.dates)

    def _notes(self, state: CheckState) -> list[str]:
        earlier = self.earlier
        if not earlier.seen:
            return ["This is the check's first night. What it finds is the baseline, and is listed as known."]
        causes = []
        if earlier.conditions != state.conditions:
            causes.append(f"the conditions changed from {earlier.conditions}")
        if earlier.definition != state.definition:
            causes.append("the scenario, model or settings changed")
        if not causes:
            return []
        moved = [
            f"{version} went from {earlier.verdicts[version]} to {verdict}"
            for version, verdict in state.verdicts.items()
            if earlier.verdicts.get(version, verdict) != verdict
        ]
        effect = f"{'; '.join(moved)}. That is not ort-web's doing." if moved else "No verdict moved."
        return [f"Measured afresh, because {' and '.join(causes)}. {effect}"]
