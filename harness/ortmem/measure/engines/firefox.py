"""The user's stock Firefox. WebDriver BiDi is used only to learn which process the tab is in."""

import asyncio
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ortmem.measure.engines.json_socket import Json, JsonSocket
from ortmem.measure.engines.launched import POLL_S, LaunchedBrowser, output_of

_FLAGS = ("--headless", "--no-remote", "--remote-debugging-port", "0", "--remote-allow-system-access")
_LONGEST_WRAPPER = 2**14
_TAB_PID = "gBrowser.selectedBrowser.browsingContext.currentWindowGlobal.osPid"
_PREFERENCES: dict[str, object] = {
    "dom.testing.testutils.enabled": True,  # TestUtils.gc()
    "fuzzing.enabled": True,
    "dom.max_script_run_time": 0,
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.newtab.preload": False,
    # Each of the rest stops a call that Firefox would make by itself.
    **dict.fromkeys(
        (
            "app.normandy.enabled",
            "app.update.enabled",
            "browser.aboutwelcome.enabled",
            "browser.ml.enable",
            "browser.newtabpage.enabled",
            "browser.preonboarding.enabled",
            "browser.region.update.enabled",
            "browser.safebrowsing.blockedURIs.enabled",
            "browser.safebrowsing.downloads.enabled",
            "browser.safebrowsing.malware.enabled",
            "browser.safebrowsing.phishing.enabled",
            "browser.search.update",
            "browser.topsites.contile.enabled",
            "browser.translations.enable",
            "datareporting.healthreport.uploadEnabled",
            "datareporting.policy.dataSubmissionEnabled",
            "datareporting.usage.uploadEnabled",
            "dom.push.connection.enabled",
            "extensions.blocklist.enabled",
            "extensions.getAddons.cache.enabled",
            "extensions.systemAddon.update.enabled",
            "extensions.update.enabled",
            "media.gmp-manager.updateEnabled",
            "network.captive-portal-service.enabled",
            "network.connectivity-service.enabled",
            "toolkit.telemetry.enabled",
        ),
        False,
    ),
    "browser.region.network.url": "",
    "browser.startup.homepage_override.mstone": "ignore",
    "media.gmp-manager.url": "data:,",
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}
_VARIABLES = {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1", "MOZ_CRASHREPORTER_DISABLE": "1"}
"""A release obeys `services.settings.server` only with the first."""


class Firefox(LaunchedBrowser):
    """See `LaunchedBrowser`."""

    name = "firefox"
    _bidi: JsonSocket | None = None

    @classmethod
    def usual_programs(cls) -> Iterable[str]:
        on_windows = f"{os.getenv('PROGRAMFILES', '')}/Mozilla Firefox/firefox.exe"
        return ("firefox", "firefox-esr", "/Applications/Firefox.app/Contents/MacOS/firefox", on_windows)

    @classmethod
    def describe(cls, program: str) -> str:
        return output_of([program, "--version"], cls.name).strip().removeprefix("Mozilla ") or "Firefox"

    @classmethod
    def confined_to(cls, program: str) -> Path | None:
        """Ubuntu's is a snap, which its /usr/bin/firefox only starts."""
        real, start = Path(program).resolve(), b""
        with suppress(OSError), real.open("rb") as file:
            start = file.read(_LONGEST_WRAPPER)
        is_a_snap = real.name == "snap" or (start.startswith(b"#!") and b"/snap/bin/firefox" in start)
        return Path.home() / "snap" / "firefox" / "common" if is_a_snap else None

    async def visit(self, url: str) -> None:
        lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in _PREFERENCES.items())
        (self.folder / "user.js").write_text("".join(lines), encoding="utf-8")
        self.process = self.start([self.program, *_FLAGS, "--profile", str(self.folder), url], _VARIABLES)

    async def tab_pid(self) -> int | None:
        if self._bidi is None:
            self._bidi = await JsonSocket.connect(await self._address(), self.stack, JsonSocket.settle)
            await self._ask("session.new", {"capabilities": {}})
        windows = (await self._ask("browsingContext.getTree", {"moz:scope": "chrome"})).get("contexts")
        if not windows:
            return None
        asking = {"expression": _TAB_PID, "target": {"context": windows[0]["context"]}, "awaitPromise": False}
        pid = (await self._ask("script.evaluate", asking)).get("result", {}).get("value")
        return pid if isinstance(pid, int) else None

    async def _ask(self, method: str, params: Json) -> Json:
        """Empty if this Firefox refuses. The tab's process is then reported as not measured."""
        assert self._bidi
        return dict((await self._bidi.ask(self._bidi.command(method, params))).get("result", {}))

    async def _address(self) -> str:
        while True:
            with suppress(OSError, ValueError):
                told = json.loads((self.folder / "WebDriverBiDiServer.json").read_bytes())
                return f"ws://{told['ws_host']}:{told['ws_port']}/session"
            await asyncio.sleep(POLL_S)
