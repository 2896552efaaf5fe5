"""One night: measure what the history lacks, compare each version with the one before, bisect what changed."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

from semver import Version

from ortmem.analysis.compare import changes, symptoms
from ortmem.analysis.compare.bisection import Bisection, bisect, with_what_changed
from ortmem.inputs.builds import versions
from ortmem.jobs.batch import Batch
from ortmem.jobs.local import LocalExecutor
from ortmem.jobs.session import Caller, Session, engines_of, open_catalog
from ortmem.render import junit, markdown
from ortmem.schema.record import Record
from ortmem.schema.refs import ORT_WEB
from ortmem.storage.store import Contents
from ortmem.util.files import user_path
from ortmem.verbs.nightly import NightlyRequest, config, view
from ortmem.verbs.nightly.history import CheckState, Event, History
from ortmem.verbs.nightly.night import CheckResult, summarise_night


def perform(request: NightlyRequest, caller: Caller) -> Contents:
    """Do one night's work, report it, and only then tell the history that it was reported."""
    session = Session(request, request.browser_options, caller)
    catalog = open_catalog(request.cdn, caller.progress)
    watched = config.load(Path(request.config), catalog, engines_of(request), rebuild=request.rebuild)
    for check in watched.checks.values():
        check.index()  # so that being offline fails at once

    async def work(batch: Batch) -> None:
        assert isinstance(batch.executor, LocalExecutor)
        conditions = await batch.executor.runners[0].conditions(
            sorted({each.trial.engine for each in watched.checks.values()})
        )
        with History.open(user_path(request.history or watched.history), conditions) as history:
            store, checks = batch.store, await run_checks(watched, replace(batch, archive=history), history)
            store.conclude(summarise_night(checks, conditions, len(store.records)))
            finished = Contents(store.folder, store.run.replace(unfinished=None), store.records)
            store.attach("nightly.md", markdown.render(caller.view(finished)))
            store.attach("junit.xml", junit.render("ortmem nightly", view.test_cases(checks)))
            history.commit({check.name: check.state for check in checks})

    return session.measure(work)


async def run_checks(watched: config.Config, batch: Batch, history: History) -> list[CheckResult]:
    found = []
    for name, each in watched.checks.items():
        window = sorted(versions.resolve(each.spec, each.index(), dev=watched.dev), key=Version.parse)
        check = _Check(name, each, history.state.checks.get(name, CheckState()), batch)
        found.append(await check.run(window, watched.last, history.conditions))
    return found


@dataclass(frozen=True)
class _Check:
    name: str
    watched: config.Watched
    earlier: CheckState
    batch: Batch

    async def run(self, watched: list[str], last: int | None, conditions: str) -> CheckResult:
        seen = self.earlier.seen
        window = watched[-last:] if last else watched
        if last and seen and window[0] not in seen:
            # More versions are new than the window holds, so compare them with the last known version.
            window = [version for version in watched[:-last] if version in seen][-1:] + window
        row = await self.batch.measure([await self.watched.trial_of(self.batch, version, 0) for version in window])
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
            definition=self.watched.trial.id,
            verdicts={record.build.version: record.result.verdict for record in usable},
            events=[event for event in self.earlier.events if event.after not in compared] + events,
        )
        return CheckResult(self.name, row, state, new, self._notes(state))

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
                        package=self.watched.package,
                        kind=change.kind,
                        bisection=bisection,
                        found=dates.get((change.kind, change.after, change.meter), today),
                        **change.model_dump(include={"before", "after", "text", "meter"}),
                    )

    async def _bisect(self, change: changes.Change) -> Bisection:
        index, measure = self.watched.index(), self.batch.along(self.watched.trial_of)
        line = versions.resolve(f"{change.before}..{change.after}", index, dev=index.package == ORT_WEB)
        found = await bisect(line[::-1] if change.kind == "fix" else line, measure, meter=change.meter)
        return with_what_changed(found, self.batch.store.records).dated(index.dates)

    def _notes(self, state: CheckState) -> list[str]:
        earlier = self.earlier
        if not earlier.seen:
            return [
                "This is the check's first night, so what it found is listed as known. Keep the history folder and "
                "run again: from now on, a regression in a new version fails the job."
            ]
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
        effect = (
            f"{'; '.join(moved)}. That is not {self.watched.index().title}'s doing." if moved else "No verdict moved."
        )
        return [f"Measured afresh, because {' and '.join(causes)}. {effect}"]
