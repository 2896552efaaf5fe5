"""Checks the flags as `ortmem check` will, and then writes them."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from ortmem.inputs.checks import PROJECT_FILE, Check, read_checks
from ortmem.inputs.projects.toolchains import Setup, setup_of
from ortmem.jobs.building import check_building
from ortmem.jobs.session import Caller
from ortmem.util.errors import InputError, explaining_os_errors
from ortmem.util.files import read_typed_text, write_text
from ortmem.util.flags import listed
from ortmem.util.secrets.placeholders import Placeholders
from ortmem.util.secrets.variables import PLACEHOLDER
from ortmem.util.urls import redact_argument
from ortmem.verbs.init import InitRequest

_HEAD = "# `ortmem check` runs these. Paths and builds are relative to this file.\n"


def perform(request: InitRequest, caller: Caller) -> None:
    path, given = Path(PROJECT_FILE), request.given() - {"keep_text"}
    setup = _setup_for(request)
    fields = {"name": request.name, "app": str(request.app)} | (setup.flags if setup else {})
    fields |= {name: value for name, value in request.values.items() if name in given}
    fields |= {"app": setup.app} if setup else {}
    check = Check.parse(fields)
    # A variable need not be set until the check runs.
    Check.parse(json.loads(PLACEHOLDER.sub("text", json.dumps(fields, default=str)))).trial(Path())
    check_building(check.building)
    if re.match(r"\w+://[^/?#]*@", str(request.app)):
        raise InputError(f"That address has a login, which does not belong in {PROJECT_FILE}. Use --storage-state.")
    arguments = [*listed(request.actions.browser_arg), *listed(request.actions.attach)]
    if not request.keep_text and any(redact_argument(each) != each for each in arguments):
        raise InputError(
            f"An address in --browser-arg or --attach has a login, a query or a key, which would be in {PROJECT_FILE}. "
            "Leave that part out, or add --keep-text if it is no secret."
        )
    if path.exists() and any(each.name == request.name for each in read_checks(path).check):
        raise InputError(
            f'{path} has a check called "{request.name}" already. Edit it, or give this one another --name.'
        )
    placeholders = Placeholders("" if request.name == "app" else request.name)
    fields = fields if request.keep_text else placeholders.in_flags(fields)
    lines = ["[[check]]", *(f"{name} = {_as_toml(value)}" for name, value in fields.items())]
    before = read_typed_text(path).rstrip() + "\n" if path.exists() else _HEAD
    with explaining_os_errors(f"Cannot write {path}"):
        write_text(path, "\n".join([before, *lines, ""]))
    if placeholders.purposes:
        caller.progress.tell(placeholders.in_words(str(path)))
    if setup:
        found = [line for line in lines if line.partition(" ")[0] in ("app", *setup.flags)]
        caller.progress.tell("\n  ".join([f"This is {setup.title}, so the check has:", *found]))
    run = f"Set {', '.join(placeholders.purposes)}, then run" if placeholders.purposes else "Run"
    caller.progress.answer(f'{path} has the check "{request.name}". {run} it: ortmem check')


def _setup_for(request: InitRequest) -> Setup | None:
    """For a request that names this folder, and does not say how to build or serve it there."""
    building = request.building
    is_as_given = building.build is not None or building.serve or Path(request.app) != Path()
    return None if is_as_given else setup_of(Path())


def _as_toml(value: object) -> str:
    if isinstance(value, Mapping):
        keys = {key: key if re.fullmatch(r"[\w-]+", key, re.ASCII) else _as_toml(key) for key in value}
        return f"{{ {', '.join(f'{keys[key]} = {_as_toml(each)}' for key, each in value.items())} }}"
    if isinstance(value, list | tuple):
        is_one_word = len(value) == 1 and isinstance(value[0], str)
        return _as_toml(value[0]) if is_one_word else f"[{', '.join(map(_as_toml, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
