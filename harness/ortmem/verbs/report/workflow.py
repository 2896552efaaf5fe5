"""Writes the report of one folder again, or makes a new folder of what was named."""

from ortmem.analysis.compare import changes
from ortmem.jobs.session import Caller, writing
from ortmem.measure.targets import by_hand
from ortmem.render import html
from ortmem.storage import merge, store
from ortmem.storage.store import REPORT_FILE, Contents
from ortmem.util.files import user_path, write_text
from ortmem.util.flags import listed
from ortmem.verbs.report import ReportRequest


def perform(request: ReportRequest, caller: Caller) -> Contents:
    paths = [user_path(folder) for folder in listed(request.folders)]
    read = [by_hand.read(path) if path.is_file() else store.read(path) for path in paths]
    if missing := merge.missing_shards(read):
        caller.progress.warn(f"these are not all the shards of their run. Missing: {', '.join(missing)}.")
    first, is_alone = read[0], len(read) == 1
    if is_alone and not request.out and not paths[0].is_file():
        try:
            write_text(first.folder / REPORT_FILE, html.render(caller.view(first)))
        except OSError as error:
            caller.progress.warn(f"cannot write {first.folder / REPORT_FILE}: {error.strerror}. Use --out.")
        return first
    commands = "\n".join(dict.fromkeys(each.run.command for each in read if each.run.command))
    with writing(request.out, first.run.workflow if is_alone else "report", commands or None, caller.view) as joined:
        merge.merge(read, joined)
        joined.describe(shard=first.run.shard if is_alone else None, unfinished=merge.unfinished(read))
        if is_alone:
            joined.conclude(first.run.conclusions)
        else:
            joined.conclude(changes.summary(joined.records) if joined.run.is_whole else {})
    return joined.contents
