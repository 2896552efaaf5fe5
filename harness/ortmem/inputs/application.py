"""From what the user said of an application to its trial. Bad input is refused here, before a browser starts."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from ortmem.inputs import extension, hosting
from ortmem.inputs.hosting import INDEX
from ortmem.inputs.options import Actions, Building, Names
from ortmem.inputs.own_output import holds_results
from ortmem.inputs.projects import toolchains
from ortmem.inputs.settings import Settings
from ortmem.schema.app_trial import (
    APP_TIMEOUT_S,
    EXTENSION_MANIFEST,
    App,
    AppServer,
    AppTrial,
    Built,
    DialogAnswer,
    Gesture,
)
from ortmem.schema.data import short_hash
from ortmem.schema.meters import leak_meters
from ortmem.schema.trial import DEFAULT_WARMUP, ENGINE_TITLES, EngineName
from ortmem.util import urls
from ortmem.util.errors import InputError, choose, explaining_os_errors
from ortmem.util.files import sha256, user_path
from ortmem.util.flags import gestures_in, listed
from ortmem.util.secrets.fingerprint import fingerprint
from ortmem.util.secrets.masking import without_queries
from ortmem.util.secrets.variables import command_with_placeholders, expand
from ortmem.util.text import Json
from ortmem.util.units import GIB

_DEFAULT_DURATION_S = 30.0
_MAX_DURATION_S = 86400
# A page that is only watched gets a measured step every `_TICK_S`, within these limits.
_TICK_S = 0.2
_MIN_TICKS = 20
_MAX_TICKS = 90
"""Irregular growth counts as steady only after 80 steps, so this is a little more."""
# A larger folder gets no content hash, so a stored result never stands in for measuring it.
_MAX_HASHED_FILES = 10_000
_MAX_HASHED_BYTES = 4 * GIB
_FOLDERS_ABOVE_A_PAGE = 3
"""A bundler writes into a folder such as `dist` or `.output/public`, and its project lies above that."""
_FAKE_DEVICES = (
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
    "--autoplay-policy=no-user-gesture-required",
)
_WEBKITS_IDLE_S = 30.0
"""WebKit's compiler goes on after the work has ended, and may then take more memory than all the rest."""
_PLAYWRIGHTS_OWN = ("--user-data-dir", "--remote-debugging-pipe")
_VIDEO_STARTS = {".y4m": b"YUV4MPEG2", ".mjpeg": b"\xff\xd8"}


def app_trial(
    address: str,
    settings: Settings,
    actions: Actions,
    meters: Names = (),
    building: Building | None = None,
    here: Path = Path(),
) -> AppTrial:
    """Check the user's options, and make the trial of an application.

    A folder that is still to be built gets its files later, from `on_build`. A server starts in `here`.
    """
    building = building or Building()
    action, wait_for, duration = actions.action, actions.wait_for, actions.duration
    step = [_gesture(*each) for each in gestures_in(vars(actions))]
    clicks = [each.selector for each in step if each.kind == "click"]
    app = app_surroundings(actions)
    if action and (step or wait_for):
        raise InputError("--action replaces --click, --fill, --upload and --wait-for. Do those in its step(page).")
    if duration is not None and (action or step):
        raise InputError("--duration is for watching with no action. Use --steps to repeat one more often.")
    if duration is not None and not 1 <= duration <= _MAX_DURATION_S:
        raise InputError(f"--duration must be from 1 to {_MAX_DURATION_S:,} seconds, not {duration:g}.")
    if actions.isolate and urls.is_url(address):
        raise InputError("--isolate sets the headers of a folder's server. A URL's own server decides its headers.")
    if (actions.base or actions.page) and urls.is_url(address):
        raise InputError(f"--{'base' if actions.base else 'page'} is for a folder. Put the path into the URL.")
    fields: dict[str, Any] = {"timeout": APP_TIMEOUT_S, **settings.model_dump(exclude_defaults=True)}
    # such as Electron's file: addresses
    has_own_scheme = app.get("attached") and "://" in address and not urls.is_url(address)
    app |= (
        {"address": without_queries(address), "url": address}
        if has_own_scheme
        else _at_url(address)
        if urls.is_url(address)
        else {"address": address}
    )
    app |= _server(building.serve, address, here) | _opened_page(actions.page)
    app |= {"asked_base": hosting.checked_base(actions.base)} if actions.base else {}
    app |= {
        "gestures": step if len(step) > len(clicks) else [],
        "clicks": clicks,
        "wait_for": wait_for,
        "isolated": actions.isolate,
    }
    app |= answers_and_excuses(actions.dialog, listed(actions.ignore_error))
    if action:
        path = user_path(action).absolute()
        if not path.is_file():
            raise InputError(f"The action {action} does not exist. Check the path.")
        app |= {"action": sha256(path), "action_path": str(path)}
    elif not step:
        seconds = duration or _DEFAULT_DURATION_S
        steps = fields.setdefault("steps", max(_MIN_TICKS, min(_MAX_TICKS, int(seconds / _TICK_S))))
        app["interval"] = seconds / (fields.get("warmup", DEFAULT_WARMUP) + steps)
    judged = [choose("leak meter", meter.replace("-", "_"), leak_meters("browser")) for meter in listed(meters)]
    trial = AppTrial(scenario="app", app=App(**app), meters=judged, **fields)
    if ("://" in address and (has_own_scheme or urls.is_url(address))) or building.build is not None:
        return trial
    toolchains.refuse_unbuilt(address)
    return _with_files(trial, address)


def _server(command: str | None, address: str, here: Path) -> Json:
    if command is None:
        return {}
    if not command.strip():
        raise InputError('--serve needs a command, such as "npm start".')
    if not urls.is_url(address):
        raise InputError(
            f'With --serve, name the URL at which the server answers, such as http://localhost:3000, not "{address}".'
        )
    shown, expanded = command_with_placeholders(command), expand(command, "--serve")
    return {"server": AppServer(command=shown, shell_command=expanded, folder=str(here.absolute()))}


def _opened_page(page: str | None) -> Json:
    if page and urls.is_url(page):
        found = _at_url(page)
        return {"page": found.pop("address"), **found}
    if page and "?" in page:
        raise InputError("--page takes a path without a query, which would be stored. Go there in an --action.")
    return {"page": (page and page.lstrip("/")) or None}


def _gesture(kind: Any, selector: str, given: str | None = None) -> Gesture:
    if kind == "upload":
        _start_of(path := user_path(str(given)).absolute(), "--upload", 0)
        return Gesture(kind=kind, selector=selector, path=str(path), content=sha256(path))
    if given is None:
        return Gesture(kind=kind, selector=selector)
    text = expand(given, f'--fill "{selector}"')
    return Gesture(kind=kind, selector=selector, text=text, content=fingerprint(text))


def in_engine(trial: AppTrial, engine: EngineName) -> AppTrial:
    """Return the trial for an engine.

    Raises if it has an option that needs Chromium's protocol and the engine is another.
    """
    app = trial.app
    needs = {
        "An extension": app.is_extension,
        "A URL": app.url,
        "--action": app.action,
        "--microphone": app.microphone,
        "--camera": app.camera,
        "--storage-state": app.storage_state_path,
        "--browser-arg": app.browser_args,
        "--attach": app.attached,
        "--accept": trial.expect.accepted,
    }
    if engine != "chromium" and (lacking := next((name for name, is_asked in needs.items() if is_asked), None)):
        raise InputError(
            f"{lacking} works only in Chromium. In {ENGINE_TITLES[engine]}, give a folder, and --click, --fill, "
            "--upload or --duration."
        )
    return trial.replace(engine=engine, idle=trial.idle or (_WEBKITS_IDLE_S if engine == "webkit" else 0))


def on_build(trial: AppTrial, folder: Path, built: Built, repeat: int) -> AppTrial:
    trial = trial.replace(app=trial.app.replace(built=built), repeat=repeat)
    if built.failure:
        return trial.replace(app=trial.app.replace(content=short_hash(built.failure)))
    return in_engine(_with_files(trial, str(folder)), trial.engine)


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


def _at_url(address: str) -> Json:
    shown = urls.redact(address)
    start = re.split("[?#]", address)[0]
    rest = expand(address.removeprefix(start), f"The address {shown}")
    return {"address": shown, "url": start + rest, "url_hash": fingerprint(rest) if rest else None}


def _with_files(trial: AppTrial, address: str) -> AppTrial:
    entry = _entry(address)
    app = trial.app.replace(entry_path=str(entry), content=_content_hash(entry))
    if app.is_extension:
        extension.check(app)
    elif app.url:
        raise InputError(f"--page takes a URL only with an extension. Give a path in {app.address}, such as /settings.")
    else:
        app = app.replace(base=app.asked_base or hosting.base_of(entry))
        app = app.replace(page=app.page and f"/{app.page}".removeprefix(app.base).lstrip("/"))
    return trial.replace(app=app)


def _entry(address: str) -> Path:
    path = user_path(address).absolute()
    if not path.exists():
        raise InputError(f'There is no folder "{address}". An address must start with http:// or https://.')
    if extension.is_in(folder := path.parent if path.name == EXTENSION_MANIFEST else path):
        return folder / EXTENSION_MANIFEST
    if path.is_dir() and not user_path(path / INDEX).is_file():
        raise InputError(f"{address} has no {INDEX}. Name the folder that your build writes, or the page in it.")
    if path.is_file() and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{address} is not a page. Name a folder, an .html file or a URL; for a model, use `run`.")
    return path / INDEX if path.is_dir() else path


def project_folders(app: App) -> list[Path]:
    """Where an application's sources and `.env` files may lie."""
    above = Path(app.entry_path).parents[:_FOLDERS_ABOVE_A_PAGE] if app.entry_path else ()
    return [*([Path(app.server.folder)] if app.server else []), *above, Path()]


def app_files(trial: AppTrial) -> dict[Path, str]:
    """The hash of each local file that a trial needs."""
    entry = trial.app.entry_path
    served = _served_files(Path(entry)) if entry else []
    if served is None:
        raise InputError(f"{trial.subject} has too many files to send to a cluster. Drop --scheduler, or give its URL.")
    hidden = [
        path for path in served if entry and any(part[0] == "." for part in path.relative_to(Path(entry).parent).parts)
    ]
    return {path: sha256(path) for path in {*served, *map(Path, trial.app.paths)} - set(hidden)}


def _content_hash(page: Path) -> str | None:
    files = _served_files(page)
    hashes = {path.relative_to(page.parent).as_posix(): sha256(path) for path in files or ()}
    return None if files is None else short_hash([page.name, hashes])


def _served_files(page: Path) -> list[Path] | None:
    """The files that the page can load, without any results folders among them. None if there are too many."""
    files: list[Path] = []
    size = 0
    for folder, subfolders, names in os.walk(page.parent, followlinks=True):
        subfolders[:] = [name for name in subfolders if name != ".git" and not holds_results(Path(folder, name))]
        for path in (Path(folder, name) for name in names):
            with suppress(OSError):  # what cannot be read is not served either
                if path.is_file() and os.access(path, os.R_OK):
                    size += path.stat().st_size
                    files.append(path)
        if len(files) > _MAX_HASHED_FILES or size > _MAX_HASHED_BYTES:
            return None
    return files


def app_surroundings(actions: Actions) -> Json:
    microphone, camera, storage_state = actions.microphone, actions.camera, actions.storage_state
    browser_args, attach = listed(actions.browser_arg), actions.attach
    if attach:
        if microphone or camera or storage_state or browser_args:
            raise InputError(
                "--attach takes a browser as it is, with its own devices and logins. Drop --microphone, --camera, "
                "--storage-state and --browser-arg, or start the browser with the flags that it needs."
            )
        return _attached(attach)
    for argument in browser_args:
        if not argument.startswith("-") or argument.startswith(_PLAYWRIGHTS_OWN):
            remedy = (
                "Use --attach for a profile of your own" if argument.startswith("-") else "Write --browser-arg=--NAME"
            )
            raise InputError(f'The browser cannot be started with "{urls.redact_argument(argument)}". {remedy}.')
    fields: dict[str, Any] = {"camera": bool(camera), "browser_args": list(map(urls.redact_argument, browser_args))}
    flags = [*(_FAKE_DEVICES if microphone or camera else ()), *browser_args]
    if microphone:
        path = _sound(microphone)
        fields |= {"microphone": sha256(path), "microphone_path": str(path)}
        flags.append(f"--use-file-for-fake-audio-capture={path}")
    if camera and camera is not True:
        path = _video(camera)
        fields |= {"camera": sha256(path), "camera_path": str(path)}
        flags.append(f"--use-file-for-fake-video-capture={path}")
    if storage_state:
        read_storage_state(path := user_path(storage_state).absolute())
        fields["storage_state_path"] = str(path)
    return fields | {"launch_args": flags}


def read_storage_state(path: Path) -> Any:
    """Read a storage state as Playwright takes it. Error messages never quote its content."""
    remedy = "Save one with `playwright codegen --save-storage FILE`, or with context.storage_state()."
    content = _start_of(path, "--storage-state", -1)
    try:
        state = json.loads(content)
    except ValueError as error:
        raise InputError(f"{path} is not JSON. {remedy}") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to be a storage state. {remedy}") from error
    if not isinstance(state, dict) or not any(isinstance(state.get(key), list) for key in ("cookies", "origins")):
        raise InputError(f'{path} has neither "cookies" nor "origins". {remedy}')
    return state


def _attached(address: str) -> dict[str, Any]:
    url = address if "://" in address else f"http://{'127.0.0.1:' if address.isdecimal() else ''}{address}"
    if not url.startswith(("http", "ws")):
        raise InputError("--attach takes the browser's debugging address, such as http://127.0.0.1:9222.")
    # The path of a WebSocket address is all that it takes to control the browser.
    return {"attached": "/".join(urls.redact(url).split("/")[:3]), "attach_url": url}


def _sound(name: str | Path) -> Path:
    path = user_path(name).absolute()
    start = _start_of(path, "--microphone", 12)
    if (start[:4], start[8:]) != (b"RIFF", b"WAVE"):
        raise InputError(f"{name} is not a WAV file, and Chromium plays no other. Convert it: ffmpeg -i IN OUT.wav")
    return path


def _video(name: str | Path) -> Path:
    path = user_path(name).absolute()
    if not _start_of(path, "--camera", 9).startswith(_VIDEO_STARTS.get(path.suffix.lower(), b"\0" * 10)):
        raise InputError(
            f"{name} is not a .y4m or .mjpeg file, and Chromium plays no other. "
            "Convert it: ffmpeg -i IN -pix_fmt yuv420p OUT.y4m"
        )
    return path


def _start_of(path: Path, flag: str, size: int) -> bytes:
    with explaining_os_errors(f"Cannot read {path} for {flag}", "Check the path."), path.open("rb") as file:
        return file.read(size)
