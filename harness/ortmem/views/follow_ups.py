"""The whole commands that a trial's findings suggest, so that they can be pasted."""

import shlex
from collections.abc import Iterable, Iterator
from itertools import product

from ortmem.render.blocks import Block, Code, Paragraph, Section
from ortmem.schema.app_trial import AppTrial
from ortmem.schema.findings import Finding
from ortmem.storage.store import Contents
from ortmem.util.flags import Request
from ortmem.util.system import shell_join

_PURPOSES = {
    "fit": "To find the largest input that fits:",
    "advise": "To measure which change to the model saves most, and to get the changed model:",
    "profile": "To see which tensors and allocations take the memory:",
}
"""By verb, the most useful first."""
_ABOUT_A_VERDICT = ("--steps", "--warmup", "--scenario")
"""`advise` takes steps of its own."""


def follow_ups(contents: Contents, verbs: Iterable[type[Request]]) -> Iterator[Block]:
    """For a folder with one trial: the most useful command that one of its findings asks for."""
    if len(contents.records) != 1:
        return
    result = contents.records[0].result
    # A leak that has its line, or a release that fixes it, needs no profile of its blocks.
    is_explained = any(cause.group is not None or cause.fixed_in for cause in result.causes)
    findings = [each for each in result.finding_data if not (is_explained and each.code == "survivors")]
    requests = {each.verb: each for each in verbs}
    for verb, finding in product(_PURPOSES, findings):
        is_asked = finding.figures.get("follow_up") == verb != contents.run.workflow
        if is_asked and (words := _arguments(contents, requests[verb], finding)):
            yield Section("", [Paragraph(_PURPOSES[verb]), Code(shell_join(["ortmem", verb, *words]))])
            return


def _arguments(contents: Contents, request: type[Request], finding: Finding) -> list[str]:
    """Empty if the command could not repeat what was measured."""
    record, grow = contents.records[0], ["--grow", str(dim)] if (dim := finding.figures.get("dim")) else []
    if not isinstance(record.trial, AppTrial):
        kept = _flags_of_the_run(contents.run.command or "", request)
        return [*kept, *grow] if kept else []
    sessions = list(enumerate(record.result.sessions, 1))
    named = [number for number, each in sessions if each.model == finding.figures.get("model")]
    chosen = ["--session", str(named[0])] if named and len({each.crc32 for _, each in sessions}) > 1 else []
    can_be_loaded = record.observed.running_ort_version and all(each.url or each.saved_as for _, each in sessions)
    return ["--from", str(contents.folder), *chosen, *grow] if sessions and can_be_loaded else []


def _flags_of_the_run(command: str, request: type[Request]) -> list[str]:
    """The model of an `ortmem run`, and those of its flags that another verb has too."""
    try:
        words = shlex.split(command)
    except ValueError:  # the folder was edited
        return []
    if words[:2] != ["ortmem", "run"]:
        return []
    known = _flag_names(request) - {*(_ABOUT_A_VERDICT if request.verb == "advise" else ())}
    kept, is_known = [], True
    for word in words[2:]:
        is_known = word in known if word.startswith("--") else is_known
        kept += [word] if is_known else []
    has_model = bool(kept) and not kept[0].startswith("--")
    return kept if has_model or request.verb == "profile" else []


def _flag_names(request: type[Request]) -> set[str]:
    return {name for each in request.flags() for name in (each.metadata["flag"].name or "").split("/")}
