"""`ortmem report`: stored results again, merged if they are several."""

from pathlib import Path

from ortmem.analysis import changes
from ortmem.reports import html
from ortmem.storage import merge, store
from ortmem.storage.store import Contents
from ortmem.util.files import user_path, write_text
from ortmem.workflows.caller import Caller
from ortmem.workflows.flags import listed
from ortmem.workflows.folders import writing
from ortmem.workflows.requests import ReportRequest


def perform(request: ReportRequest, caller: Caller) -> Contents:
    """Write the report of one folder again, or make a new folder of what was named."""
    paths = [user_path(folder) for folder in listed(request.folders)]
    read = [_read(path) for path in paths]
    if missing := merge.missing_shards(read):
        caller.progress.warn(f"these are not all the shards of their run. Missing: {', '.join(missing)}.")
    first, is_alone = read[0], len(read) == 1
    if is_alone and not request.out and not paths[0].is_file():
        try:
            write_text(first.folder / html.FILE, html.render(first))
        except OSError as error:
            caller.progress.warn(f"cannot write {first.folder / html.FILE}: {error.strerror}. Use --out.")
        return first
    commands = "\n".join(dict.fromkeys(each.run.command for each in read if each.run.command))
    with writing(request.out, first.run.workflow if is_alone else "report", commands or None) as joined:
        merge.merge(read, joined)
        joined.describe(shard=first.run.shard if is_alone else None, unfinished=merge.unfinished(read))
        if is_alone:
            joined.conclude(first.run.conclusions)
        else:
            joined.conclude(changes.summary(joined.records) if joined.run.is_whole else {})
    return joined.contents


def _read(path: Path) -> Contents:
    if not path.is_file():
        return store.read(path)
    from ortmem.measure.targets import by_hand

    return by_hand.read(path)
