"""Measures the trials, or one shard of them, and notes where their versions differ."""

from ortmem.analysis.compare import changes
from ortmem.jobs.batch import Batch
from ortmem.jobs.export import export
from ortmem.jobs.recorded import with_the_recorded_session
from ortmem.jobs.session import Caller, Session, as_asked, measure_all, open_catalog, plan_of
from ortmem.schema.data import short_hash
from ortmem.storage.store import Contents
from ortmem.util.background import in_thread
from ortmem.util.errors import InputError
from ortmem.util.flags import listed
from ortmem.verbs.run import RunRequest

MAX_SHARDS = 10_000


def perform(request: RunRequest, caller: Caller) -> Contents:
    session, request = Session(request, request.browser_options, caller), with_the_recorded_session(request)
    sweep = request.sweep
    index, count = parse_shard(request.shard)
    if request.leaks.snapshots and request.scheduler:
        raise InputError("--snapshots writes files where a trial runs, and --scheduler runs it elsewhere. Drop one.")
    resolved = plan_of(request).resolved(open_catalog(request.cdn, caller.progress), listed(sweep.ort), dev=sweep.dev)
    trials = [as_asked(trial, request.leaks) for trial in resolved]

    async def work(batch: Batch) -> None:
        if request.export:
            await in_thread(export, trials, request.export, caller.progress)
        if count > 1:
            whole = short_hash(" ".join(trial.id for trial in trials))
            batch.store.describe(shard={"index": index, "count": count, "of": whole})
        await measure_all(trials[index - 1 :: count], range(index - 1, len(trials), count), request.leaks, batch)
        # A shard lacks the versions in between, so it would put a change at the wrong one.
        batch.store.conclude(changes.summary(batch.store.records) if count == 1 else {})

    return session.measure(work)


def parse_shard(text: str | None) -> tuple[int, int]:
    index, _, count = (part.strip() for part in (text or "1/1").partition("/"))
    if not (index.isdecimal() and count.isdecimal() and 1 <= float(index) <= float(count) <= MAX_SHARDS):
        raise InputError(f'--shard "{text}" is not I/N, as in 1/4, with I from 1 to N and N up to {MAX_SHARDS:,}.')
    return int(index), int(count)
