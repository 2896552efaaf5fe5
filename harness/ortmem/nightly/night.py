"""One night: measure what the history lacks, compare each version with the one before, bisect what changed."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise

from semver import Version

from ortmem.analysis import changes, symptoms
from ortmem.batch import Batch
from ortmem.bisection import Bisection, bisect
from ortmem.builds import versions
from ortmem.builds.catalog import Catalog
from ortmem.errors import Exit
from ortmem.nightly.config import Config
from ortmem.nightly.history import CheckState, Event, History
from ortmem.record import Record
from ortmem.trial import Trial


@dataclass(frozen=True)
class CheckResult:
    """One check tonight."""

    name: str
    row: list[Record]
    """The watched versions, oldest first."""
    state: CheckState
    new: list[Event]
    """What came with versions that no earlier night has reported on."""
    notes: list[str]


@dataclass(frozen=True)
class Night:
    """Every check tonight."""

    checks: list[CheckResult]
    conditions: str
    measured: int

    def events(self, kinds: Sequence[str], *, new: bool) -> list[Event]:
        """The changes of some kinds that are new tonight, or those that are known."""
        return [
            event
            for check in self.checks
            for event in check.state.events
            if event.kind in kinds and (event in check.new) == new
        ]

    @property
    def exit_status(self) -> Exit:
        """Only a new regression fails, or a night on which nothing could be measured at all."""
        if self.events(["regression"], new=True):
            return Exit.FINDING
        usable = any(symptoms.is_usable(record) for check in self.checks for record in check.row)
        return Exit.OK if usable else Exit.UNMEASURED


async def run(config: Config, catalog: Catalog, batch: Batch, history: History) -> Night:
    """Do the night's work. The history's state is left for the caller to commit once it has reported."""
    watched = versions.resolve(config.spec, catalog.index(), dev=config.dev)
    watched.sort(key=Version.parse)
    checks = [
        await _Check(name, trial, history.state.checks.get(name, CheckState()), catalog, batch).run(
            watched, config.last, history.conditions
        )
        for name, trial in config.checks.items()
    ]
    return Night(checks, history.conditions, len(batch.store.records))


@dataclass(frozen=True)
class _Check:
    name: str
    trial: Trial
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
        compared = {record.trial.build.version for record in usable[1:]}
        events = [event async for event in self._events(usable)]
        oldest_seen = min(map(Version.parse, seen), default=None)
        new = [
            event
            for event in events
            if event.after not in seen and oldest_seen is not None and Version.parse(event.after) > oldest_seen
        ]
        state = CheckState(
            seen=sorted({*seen, *(record.trial.build.version for record in usable)}, key=Version.parse),
            conditions=conditions,
            definition=self.trial.id,
            verdicts={record.trial.build.version: record.result.verdict for record in usable},
            events=[event for event in self.earlier.events if event.after not in compared] + events,
        )
        return CheckResult(self.name, row, state, new, self._notes(state))

    def _on(self, version: str, repeat: int = 0) -> Trial:
        return self.trial.model_copy(update={"build": self.catalog.published(version), "repeat": repeat})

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
        causes = [f"the conditions changed from {earlier.conditions}"] * (earlier.conditions != state.conditions)
        causes += ["the scenario, model or settings changed"] * (earlier.definition != state.definition)
        if not causes:
            return []
        moved = [
            f"{version} went from {earlier.verdicts[version]} to {verdict}"
            for version, verdict in state.verdicts.items()
            if earlier.verdicts.get(version, verdict) != verdict
        ]
        effect = f"{'; '.join(moved)}. That is not ort-web's doing." if moved else "No verdict moved."
        return [f"Measured afresh, because {' and '.join(causes)}. {effect}"]
