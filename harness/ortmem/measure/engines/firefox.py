"""The user's stock Firefox. WebDriver BiDi is used only to learn which process the tab is in."""

import asyncio
import json
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ortmem.measure.engines import protocol
from ortmem.measure.engines.launched import POLL_S, LaunchedBrowser, output_of
from ortmem.measure.engines.protocol import ProtocolError, Session
from ortmem.util.files import shipped

_FLAGS = ("--headless", "--no-remote", "--remote-debugging-port", "0", "--remote-allow-system-access")
_LONGEST_WRAPPER = 2**14
_TAB_PID = "gBrowser.selectedBrowser.browsingContext.currentWindowGlobal.osPid"
_VARIABLES = {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1", "MOZ_CRASHREPORTER_DISABLE": "1"}
"""A release build of Firefox obeys `services.settings.server` only if MOZ_REMOTE_SETTINGS_DEVTOOLS is set."""


class Firefox(LaunchedBrowser):
    name = "firefox"
    _bidi: Session | None = None

    @classmethod
    def usual_programs(cls) -> Iterable[str]:
        on_windows = f"{os.getenv('PROGRAMFILES', '')}/Mozilla Firefox/firefox.exe"
        return ("firefox", "firefox-esr", "/Applications/Firefox.app/Contents/MacOS/firefox", on_windows)

    @classmethod
    def describe(cls, program: str) -> str:
        return output_of([program, "--version"], cls.name).strip().removeprefix("Mozilla ") or "Firefox"

    @classmethod
    def confined_to(cls, program: str) -> Path | None:
        """Ubuntu's Firefox is a snap, for which /usr/bin/firefox is only a launcher."""
        real, start = Path(program).resolve(), b""
        with suppress(OSError), real.open("rb") as file:
            start = file.read(_LONGEST_WRAPPER)
        is_a_snap = real.name == "snap" or (start.startswith(b"#!") and b"/snap/bin/firefox" in start)
        return Path.home() / "snap" / "firefox" / "common" if is_a_snap else None

    async def visit(self, url: str) -> None:
        shutil.copyfile(shipped("web") / "templates" / "firefox-prefs.txt", self.folder / "user.js")
        self.process = self.start([self.program, *_FLAGS, "--profile", str(self.folder), url], _VARIABLES)

    async def tab_pid(self) -> int | None:
        with suppress(ProtocolError, LookupError):  # this Firefox refuses, so the process is reported as not measured
            if self._bidi is None:
                self._bidi = await protocol.connect(await self._address(), self.stack)
                await self._bidi.send("session.new", {"capabilities": {}})
            window = (await self._bidi.send("browsingContext.getTree", {"moz:scope": "chrome"}))["contexts"][0]
            asking = {"expression": _TAB_PID, "target": {"context": window["context"]}, "awaitPromise": False}
            return int((await self._bidi.send("script.evaluate", asking))["result"]["value"])
        return None

    async def _address(self) -> str:
        while True:
            with suppress(OSError, ValueError):
                told = json.loads((self.folder / "WebDriverBiDiServer.json").read_bytes())
                return f"ws://{told['ws_host']}:{told['ws_port']}/session"
            await asyncio.sleep(POLL_S)
