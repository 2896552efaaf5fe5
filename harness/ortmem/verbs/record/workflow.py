"""Records, writes the action file, replays it, and says how to measure with it."""

import os
from contextlib import AsyncExitStack
from pathlib import Path

from ortmem.inputs.application import app_trial
from ortmem.inputs.options import Actions
from ortmem.inputs.settings import Settings
from ortmem.jobs.session import Caller
from ortmem.measure.engines.chromium.find import named_browser
from ortmem.measure.runner import Runner
from ortmem.measure.server import static_folder
from ortmem.schema.app_trial import App
from ortmem.util.background import run_blocking
from ortmem.util.errors import InputError, UnavailableError, explaining_os_errors
from ortmem.util.files import user_path, write_text
from ortmem.util.secrets import masking
from ortmem.util.secrets.placeholders import Placeholders
from ortmem.util.system import shell_join
from ortmem.verbs.record import RecordRequest, window
from ortmem.verbs.record.recording import Recording

_REPLAY = Settings(warmup=0, steps=2)
"""Replay two steps, to check that a step leaves the page in a state from which it can be taken again."""


def perform(request: RecordRequest, caller: Caller) -> None:
    address, out = str(request.address), user_path(request.out)
    app = app_trial(address, _REPLAY, Actions(isolate=request.isolate)).app
    if out.suffix != ".py" or out.exists() or not out.absolute().parent.is_dir():
        raise InputError(
            f"{out} {'is there already' if out.exists() else 'is no place for a .py file'}. Name a new one with --out."
        )
    if app.is_extension:
        raise InputError(f"{address} is an extension, which `record` cannot load. Use --click, or write an --action.")
    window.check_display()
    recording = run_blocking(_record(app, named_browser(request.browser), caller))
    if not recording.actions:
        raise InputError("Nothing was done in the window, so no file was written.")
    recording.keeps_text = request.keep_text
    for text in recording.secrets:
        masking.hide_typed(text)
    _write(recording, out)
    caller.progress.tell(f"Wrote {out}. Replaying it twice, to check it.")
    os.environ.update({variable.name: text for text, variable in recording.secrets.items()})
    try:
        run_blocking(_replay(request, out))
    finally:
        for variable in recording.secrets.values():
            del os.environ[variable.name]
    placeholders = Placeholders()
    placeholders.purposes |= {name: masking.mask(purpose) for name, purpose in recording.secrets.values()}
    shown = address if request.keep_text else placeholders.in_address(address)
    if placeholders.purposes:
        caller.progress.tell(placeholders.in_words("the file and the command", offers_keeping=not request.keep_text))
    isolate = ["--isolate"] if request.isolate else []
    caller.progress.answer(shell_join(["ortmem", "app", shown, "--action", str(request.out), *isolate]))


async def _record(app: App, browser: str | None, caller: Caller) -> Recording:
    async with AsyncExitStack() as stack:
        url = app.url or ""
        if app.entry_path:
            url = await stack.enter_async_context(static_folder.serving(app, lambda *_: None))
        return await window.record(url, browser, caller.progress)


def _write(recording: Recording, out: Path) -> None:
    files = out.with_name(f"{out.stem}-files")
    with explaining_os_errors(f"Cannot write {out}"):
        for name, content in recording.files.items():
            files.mkdir(exist_ok=True)
            (files / name).write_bytes(content)
        write_text(out, recording.as_python(files.name))


async def _replay(request: RecordRequest, out: Path) -> None:
    trial = app_trial(str(request.address), _REPLAY, Actions(action=out, isolate=request.isolate))
    async with Runner.open(named_browser(request.browser)) as runner:
        record = await runner.measure(trial)
    if record.observed.ending or record.has_failed_steps:
        raise UnavailableError(
            f"{out} did not replay: {record.result.findings[0]}\nEdit it, or record again. A step must end where "
            "it can begin again."
        )
