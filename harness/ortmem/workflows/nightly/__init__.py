"""`ortmem nightly`: the unattended job."""

from dataclasses import replace
from pathlib import Path

from ortmem.analysis.nights import summarise_night
from ortmem.reports import nightly as pages
from ortmem.storage.history import History
from ortmem.storage.store import Contents
from ortmem.util.files import user_path
from ortmem.workflows.batch import Batch
from ortmem.workflows.caller import Caller
from ortmem.workflows.nightly import config
from ortmem.workflows.nightly.night import run_checks
from ortmem.workflows.planning import engines_of, open_catalog
from ortmem.workflows.requests import NightlyRequest
from ortmem.workflows.session import Session


def perform(request: NightlyRequest, caller: Caller) -> Contents:
    """Do one night's work, report it, and only then tell the history that it was reported."""
    session, watched = (
        Session(request, caller, jobs=request.jobs),
        config.load(Path(request.config), engines_of(request)),
    )
    catalog = open_catalog(request.cdn, caller.progress)
    catalog.index()

    async def work(batch: Batch) -> None:
        engines = sorted({trial.engine for trial in watched.checks.values()})
        store, conditions = batch.store, await batch.executor.conditions(engines)
        with History.open(user_path(request.history or watched.history), conditions) as history:
            checks = await run_checks(watched, catalog, replace(batch, archive=history), history)
            night = summarise_night(checks, conditions, len(store.records))
            store.conclude(night)
            store.attach("nightly.md", pages.as_markdown(night))
            store.attach("junit.xml", pages.as_junit(checks))
            history.commit({check.name: check.state for check in checks})

    return session.measure(work)
