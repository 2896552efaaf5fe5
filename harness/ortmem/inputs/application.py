"""From what the user said of an application to its trial. Bad input is refused here, before a browser starts."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args
from urllib.parse import unquote, urlsplit

from ortmem.inputs.options import Actions
from ortmem.inputs.settings import Settings
from ortmem.inputs.surroundings import app_surroundings
from ortmem.schema.app_trial import APP_TIMEOUT_S, App, AppTrial
from ortmem.schema.data import short_hash
from ortmem.schema.meters import leak_meters
from ortmem.schema.steps import DialogAnswer
from ortmem.schema.trial import DEFAULT_WARMUP
from ortmem.util import urls
from ortmem.util.errors import InputError, choose
from ortmem.util.files import sha256, user_path
from ortmem.util.flags import listed
from ortmem.util.units import GIB

_INDEX = "index.html"
_DEFAULT_DURATION_S, _MAX_DURATION_S = 30.0, 86400
_TICK_S, _LEAST_TICKS, _MOST_TICKS = 0.2, 20, 90
"""Measured steps of a watch. Over 80 let growth that keeps no time with them count as steady."""
_MOST_HASHED_FILES, _MOST_HASHED_BYTES = 10_000, 4 * GIB


def app_trial(address: str, settings: Settings, actions: Actions) -> AppTrial:
    action, clicks, wait_for, duration = actions.action, listed(actions.click), actions.wait_for, actions.duration
    app = app_surroundings(actions)
    if action and (clicks or wait_for):
        raise InputError("--action replaces --click and --wait-for. Do those in its step(page).")
    if duration is not None and (action or clicks):
        raise InputError("--duration is for watching with no action. Use --steps to repeat one more often.")
    if duration is not None and not 1 <= duration <= _MAX_DURATION_S:
        raise InputError(f"--duration must be from 1 to {_MAX_DURATION_S:,} seconds, not {duration:g}.")
    if actions.isolate and urls.is_url(address):
        raise InputError("--isolate sets the headers of a folder's server. A URL's own server decides its headers.")
    fields: dict[str, Any] = {"timeout": APP_TIMEOUT_S, **settings.model_dump(exclude_defaults=True)}
    is_its_own = app.get("attached") and "://" in address and not urls.is_url(address)  # as Electron's file: is
    app |= {"address": address.partition("?")[0], "url": address} if is_its_own else _located(address)
    app |= {"clicks": clicks, "wait_for": wait_for, "isolated": actions.isolate}
    app |= answers_and_excuses(actions.dialog, listed(actions.ignore_error))
    if action:
        path = user_path(action).absolute()
        if not path.is_file():
            raise InputError(f"The action {action} does not exist. Check the path.")
        app |= {"action": sha256(path), "action_path": str(path)}
    elif not clicks:
        seconds = duration or _DEFAULT_DURATION_S
        steps = fields.setdefault("steps", max(_LEAST_TICKS, min(_MOST_TICKS, int(seconds / _TICK_S))))
        app["interval"] = seconds / (fields.get("warmup", DEFAULT_WARMUP) + steps)
    judged = [choose("leak meter", meter.replace("-", "_"), leak_meters("browser")) for meter in listed(actions.meter)]
    return AppTrial(scenario="app", app=App(**app), meters=judged, **fields)


def answers_and_excuses(dialog: str | None, ignored_errors: Sequence[str]) -> dict[str, Any]:
    for pattern in ignored_errors:
        try:
            matches_all = re.search(pattern, "") is not None
        except (re.error, RecursionError, OverflowError) as error:
            raise InputError(
                f'"{pattern}" is no regular expression ({error}). Put a \\ before each bracket, or give a shorter part '
                "of the error to ignore."
            ) from error
        if matches_all:
            raise InputError(f'"{pattern}" would ignore every error. Give a part of the text or address of one.')
    answer = dialog and choose("answer to a dialog", dialog, get_args(DialogAnswer))
    return {"dialog": answer or None, "ignored_errors": list(ignored_errors)}


def base_path_of(url: str, folder: Path) -> str | None:
    """The start of an address on a folder's server, if the rest of it names a file there and the whole does not."""
    address = urlsplit(url)
    parts = unquote(address.path).split("/")[1:]
    if address.hostname != "127.0.0.1" or ".." in parts:
        return None
    for count in range(len(parts)):
        if os.path.isfile(folder.joinpath(*parts[count:])):  # noqa: PTH113 (it raises for no name)
            return f"/{'/'.join(parts[:count])}/" if count else None
    return None


def _located(address: str) -> dict[str, Any]:
    if urls.is_url(address):
        shown, parts = urls.redact(address), urlsplit(address)
        return {"address": shown, "url": address, "url_hash": short_hash([parts.query, parts.fragment])}
    page = _entry(address)
    return {"address": address, "entry_path": str(page), "content": _content_hash(page)}


def _entry(address: str) -> Path:
    path = user_path(address).absolute()
    if not path.exists():
        raise InputError(f'There is no folder "{address}". An address must start with http:// or https://.')
    if path.is_dir() and not user_path(path / _INDEX).is_file():
        raise InputError(f"{address} has no {_INDEX}. Name the folder that your build writes, or the page in it.")
    if path.is_file() and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{address} is not a page. Name a folder, an .html file or a URL; for a model, use `run`.")
    return path / _INDEX if path.is_dir() else path


def _content_hash(page: Path) -> str | None:
    """Names the files that the page can load, without results that lie among them. None if they are too many."""
    files: list[Path] = []
    size = 0
    for folder, subfolders, names in os.walk(page.parent, followlinks=True):
        subfolders[:] = [name for name in subfolders if name != ".git" and not _holds_results(Path(folder, name))]
        for path in (Path(folder, name) for name in names):
            with suppress(OSError):  # what cannot be read is not served either
                if path.is_file() and os.access(path, os.R_OK):
                    size += path.stat().st_size
                    files.append(path)
        if len(files) > _MOST_HASHED_FILES or size > _MOST_HASHED_BYTES:
            return None
    return short_hash([page.name, {path.relative_to(page.parent).as_posix(): sha256(path) for path in files}])


def _holds_results(folder: Path) -> bool:
    """Every results folder has its lock from the start."""
    with suppress(OSError):
        return (folder / ".lock").is_file() and ((folder / "run.json").is_file() or len(list(folder.iterdir())) == 1)
    return False
