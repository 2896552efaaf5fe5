"""Finds a verb's workflow and view. They are imported only when needed, since `ortmem --help` should be quick."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ortmem.jobs.session import Caller
from ortmem.measure.progress import Progress
from ortmem.render.blocks import Block
from ortmem.schema.record import exit_status_of
from ortmem.storage.formats import checking
from ortmem.storage.store import Contents
from ortmem.util.errors import Exit
from ortmem.util.flags import Request
from ortmem.util.secrets import masking
from ortmem.verbs import VERBS
from ortmem.views.folder import folder_view
from ortmem.views.follow_ups import follow_ups


def perform(request: Request, progress: Progress, spell: Callable[[Request], str]) -> Contents | None:
    workflow = import_module(f"{__package__}.{request.verb}.workflow")
    with masking.scope():
        contents: Contents | None = workflow.perform(request, Caller(progress, spell, view_of))
    return contents


def view_of(contents: Contents) -> list[Block]:
    conclusion = conclusion_of(contents)
    own = conclusion and import_module(_view_name(contents)).show(conclusion, contents.records)
    return folder_view(contents, list(own or ()), list(follow_ups(contents, VERBS)))


def exit_status(contents: Contents) -> int:
    """A verb's conclusion decides it, or else the trials, taken each by itself."""
    conclusion, unfinished = conclusion_of(contents), contents.run.unfinished
    status = conclusion.exit_status(contents.records) if conclusion else exit_status_of(contents.records)
    return int(unfinished.exit_status or status or Exit.UNMEASURED) if unfinished else int(status)


def conclusion_of(contents: Contents) -> Any:
    """The stored `CONCLUSION` of a verb that has a view, if it got so far."""
    with checking(str(contents.folder / "run.json"), "Move it away to read the rest."):
        if contents.run.workflow not in ("pytest", *(each.verb for each in VERBS)):
            raise ValueError(contents.run.workflow)
        if contents.run.conclusions and contents.run.workflow != "pytest" and find_spec(_view_name(contents)):
            return import_module(_view_name(contents)).CONCLUSION.model_validate(contents.run.conclusions)
    return None


def _view_name(contents: Contents) -> str:
    return f"{__package__}.{contents.run.workflow}.view"
