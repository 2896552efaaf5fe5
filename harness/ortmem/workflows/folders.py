"""A results folder that gets its report."""

from contextlib import AbstractContextManager
from pathlib import Path

from ortmem.reports import html
from ortmem.schema.run import Run
from ortmem.storage.store import Store


def writing(
    out: str | Path | None, workflow: str, command: str | None, *, resume: bool = False
) -> AbstractContextManager[Store]:
    """A store to measure into. What it holds gets a report, however the block ends."""
    run = Run.model_validate({"workflow": workflow, "command": command})
    return Store.create(out, run, resume=resume, report=(html.FILE, html.render))
