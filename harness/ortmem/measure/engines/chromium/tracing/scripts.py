"""Gets the scripts of a JavaScript heap from its debugger, with their source maps."""

from collections.abc import Callable, Collection, Coroutine
from contextlib import suppress
from typing import Any

from ortmem.inputs.scripts import Script, is_ortmems, owner_of, package_of, served_path
from ortmem.inputs.served_scripts import Fetch, fetch_map
from ortmem.measure.engines.protocol import ProtocolError, Session
from ortmem.util.background import start_task
from ortmem.util.text import Json


class Scripts:
    def __init__(self, session: Session, fetch: Fetch, wasm_modules: Collection[str]) -> None:
        self._session, self._fetch, self._wasm_modules = session, fetch, wasm_modules
        self._listed: dict[str, Json] = {}
        self._read: dict[str, Script] = {}
        self._is_open = False
        self.debugger_id: str | None = None
        self.on_pause: Callable[[Json], Coroutine[Any, Any, None]] | None = None
        """Has the debugger go on, in place of a plain resume."""

    async def open(self) -> None:
        """Start the debugger, which lists the scripts and slows wasm down. A `debugger` statement does not stop it."""
        if not self._is_open:
            self._is_open = True
            self._session.on("Debugger.paused", self._resume)
            self._session.on("Debugger.scriptParsed", self._parsed)
            await self._session.send("Debugger.disable")  # one that is running already would not list them again
            self.debugger_id = (await self._session.send("Debugger.enable"))["debuggerId"]

    async def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._session.off("Debugger.paused", self._resume)
            self._session.off("Debugger.scriptParsed", self._parsed)
            await self._session.send("Debugger.disable")

    def id_of(self, url: str) -> str:
        return next((number for number, about in self._listed.items() if about["url"] == url), "")

    def is_wasm(self, script_id: str) -> bool:
        return self._listed.get(script_id, {}).get("scriptLanguage") == "WebAssembly"

    def wasm_urls(self) -> set[str]:
        return {about["url"] for number, about in self._listed.items() if self.is_wasm(number)}

    async def get(self, script_id: str) -> Script | None:
        """None for one of ortmem's or Playwright's, and for wasm."""
        about = self._listed.get(script_id, {})
        url = about.get("url", "")
        if not url or is_ortmems(url) or self.is_wasm(script_id):
            return None
        if script_id not in self._read:
            self._read[script_id] = await self._load(about)
        return self._read[script_id]

    async def _load(self, about: Json) -> Script:
        path, text = served_path(about["url"]), ""
        package, is_a_guess = owner_of(about["url"], self._wasm_modules)
        named = about.get("sourceMapURL", "")
        may_have_a_map = is_a_guess and (named.startswith("data:") or not about["startLine"])
        source_map = await fetch_map(self._fetch, about["url"], named) if may_have_a_map else None
        with suppress(ProtocolError):
            text = (await self._session.send("Debugger.getScriptSource", {"scriptId": about["scriptId"]}))[
                "scriptSource"
            ]
        return Script(path, package_of(path) if source_map else package, text, about["startLine"] + 1, source_map)

    def _parsed(self, event: Json) -> None:
        self._listed[event["scriptId"]] = event

    def _resume(self, event: Json) -> None:
        start_task(self.on_pause(event) if self.on_pause else self._session.send("Debugger.resume"))
