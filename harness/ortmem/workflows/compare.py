"""`ortmem compare`, and `--baseline`: the results of a change, with how they differ from those of its base."""

from pathlib import Path

from ortmem.analysis import comparison
from ortmem.reports import comparison as pages
from ortmem.reports import junit, markdown
from ortmem.schema.comparison import Gap
from ortmem.schema.run import Run
from ortmem.storage import merge, store
from ortmem.storage.store import Contents, Store
from ortmem.util.files import user_path
from ortmem.workflows.caller import Caller
from ortmem.workflows.folders import writing
from ortmem.workflows.requests import CompareRequest


def perform(request: CompareRequest, caller: Caller) -> Contents:
    """Make a new folder of the head's trials."""
    base, head = (store.read(user_path(folder)) for folder in (request.base, request.head))
    with writing(request.out, request.verb, caller.spell(request)) as joined:
        merge.merge([head], joined)
        conclude(joined, base, head.run)
    return joined.contents


def read_baseline(folder: str | Path | None) -> Contents | None:
    """Before anything is measured, so that a wrong name costs no time."""
    return store.read(user_path(folder)) if folder else None


def conclude(into: Store, base: Contents, head: Run | None = None) -> None:
    """Compare a store's trials with the base's. `head` says how they were made, if that was earlier."""
    gaps = [
        Gap(text=f"The {side}: {run.unfinished.sentence}", blocks=side == "head")
        for side, run in (("base", base.run), ("head", head))
        if run and run.unfinished
    ]
    found = comparison.compare(base.records, into.records, str(base.folder), gaps)
    into.describe(workflow="compare", conclusions=found.model_dump(mode="json"))
    into.conclude(found)
    finished = Contents(into.folder, into.run.model_copy(update={"unfinished": None}), into.records)
    into.attach(pages.MARKDOWN_FILE, markdown.report(finished))
    into.attach(junit.FILE, pages.as_junit(found, into.records))
