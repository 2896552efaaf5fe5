"""What an application needs of its browser: devices, a login, flags, or one that is running already."""

import json
from pathlib import Path
from typing import Any

from ortmem.inputs.options import Actions
from ortmem.util import urls
from ortmem.util.errors import InputError, explaining_os_errors
from ortmem.util.files import sha256, user_path
from ortmem.util.flags import listed
from ortmem.util.text import Json

_FAKE_DEVICES = (
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
    "--autoplay-policy=no-user-gesture-required",
)
_PLAYWRIGHTS_OWN = ("--user-data-dir", "--remote-debugging-pipe")
_VIDEO_STARTS = {".y4m": b"YUV4MPEG2", ".mjpeg": b"\xff\xd8"}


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
    """As Playwright takes it. Nothing of its content is repeated in a message."""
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
