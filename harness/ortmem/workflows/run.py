"""`ortmem run`: every combination of scenario, build, provider and bundle, or one shard of them."""

from functools import partial

from ortmem.analysis import changes
from ortmem.schema.data import short_hash
from ortmem.storage.store import Contents
from ortmem.util.background import in_thread
from ortmem.util.errors import InputError
from ortmem.workflows import compare
from ortmem.workflows.batch import Batch
from ortmem.workflows.caller import Caller
from ortmem.workflows.flags import listed
from ortmem.workflows.planning import as_asked, keeping_snapshots, open_catalog, plan_of
from ortmem.workflows.requests import RunRequest
from ortmem.workflows.session import Session

MAX_SHARDS = 10_000


def perform(request: RunRequest, caller: Caller) -> Contents:
    """Measure the trials, and note where their versions differ."""
    session = Session(request, caller, jobs=request.jobs, scheduler=request.scheduler)
    index, count = parse_shard(request.shard)
    baseline = compare.read_baseline(request.baseline)
    if request.snapshots and request.scheduler:
        raise InputError("--snapshots writes files where a trial runs, and --scheduler runs it elsewhere. Drop one.")
    resolved = plan_of(request).resolved(
        open_catalog(request.cdn, caller.progress), listed(request.ort), dev=request.dev
    )
    trials = [as_asked(trial, request) for trial in resolved]
    orders = range(index - 1, len(trials), count)
    own = [trials[order] for order in orders]

    async def work(batch: Batch) -> None:
        if request.export:
            from ortmem.workflows.serve.export import export

            await in_thread(partial(export, trials, request.export, caller.progress))
        batch.store.expect(own)
        if count > 1:
            whole = short_hash(" ".join(trial.id for trial in trials))
            batch.store.describe(shard={"index": index, "count": count, "of": whole})
        await batch.measure(keeping_snapshots(own, request, batch.store), orders)
        # A shard lacks the versions in between, so it would put a change at the wrong one.
        batch.store.conclude(changes.summary(batch.store.records) if count == 1 else {})
        if baseline:
            compare.conclude(batch.store, baseline)

    return session.measure(work, resume=request.resume)


def parse_shard(text: str | None) -> tuple[int, int]:
    """`I/N`, counted from 1. None is the only shard of one."""
    index, _, count = (part.strip() for part in (text or "1/1").partition("/"))
    if not (index.isdecimal() and count.isdecimal() and 1 <= float(index) <= float(count) <= MAX_SHARDS):
        raise InputError(f'--shard "{text}" is not I/N, as in 1/4, with I from 1 to N and N up to {MAX_SHARDS:,}.')
    return int(index), int(count)
