"""Gets the scripts of a JavaScript heap from its debugger, with their source maps."""

import re
from collections.abc import Callable, Collection, Coroutine
from contextlib import suppress
from typing import Any

from ortmem.inputs.script_loader import ScriptLoader
from ortmem.inputs.scripts import Script, is_ortmems
from ortmem.measure.engines.protocol import ProtocolError, Session
from ortmem.util.background import start_task
from ortmem.util.secrets.masking import is_secret, looks_random
from ortmem.util.text import Json

_HTML = "html"


class Scripts:
    def __init__(self, session: Session, loader: ScriptLoader, wasm_modules: Collection[str]) -> None:
        self._session, self._loader, self._wasm_modules = session, loader, wasm_modules
        self._listed: dict[str, Json] = {}
        self._read: dict[str, Script] = {}
        self._texts: dict[str, str] = {}
        self._words: dict[str, bool] = {}
        self._is_open = False
        self.debugger_id: str | None = None
        self.on_pause: Callable[[Json], Coroutine[Any, Any, None]] | None = None
        """If set, it handles each pause of the debugger. Otherwise the debugger is resumed at once."""

    async def open(self) -> None:
        """Start the debugger, which lists the scripts and slows wasm down. A `debugger` statement does not stop it."""
        if not self._is_open:
            self._is_open = True
            self._session.on("Debugger.paused", self._resume)
            self._session.on("Debugger.scriptParsed", self._parsed)
            # a debugger that is already running would not list the scripts again
            await self._session.send("Debugger.disable")
            self.debugger_id = (await self._session.send("Debugger.enable"))["debuggerId"]

    async def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._session.off("Debugger.paused", self._resume)
            self._session.off("Debugger.scriptParsed", self._parsed)
            await self._session.send("Debugger.disable")

    def id_of(self, url: str) -> str:
        return next((number for number, about in self._listed.items() if about["url"] == url), "")

    def has(self, script_id: str) -> bool:
        return script_id in self._listed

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

    async def has_word(self, word: str) -> bool:
        """Whether a word occurs in a script or in the page's HTML.

        A secret that a bundler has put there does not count.
        """
        if word not in self._words:
            self._words[word] = not (is_secret(word) or looks_random(word)) and await self._search_for(word)
        return self._words[word]

    async def _search_for(self, word: str) -> bool:
        whole_word = re.compile(rf"{re.escape(word)}(?![\w$])(?<![\w$]{re.escape(word)})")
        own = [number for number, about in self._listed.items() if about["url"] and not self.is_wasm(number)]
        for number in sorted(own, key=lambda each: each not in self._texts):
            if whole_word.search(await self._text_of(number)):
                return True
        return bool(whole_word.search(await self._html()))

    async def _text_of(self, script_id: str) -> str:
        if script_id not in self._texts:
            self._texts[script_id] = ""
            with suppress(ProtocolError):
                answer = await self._session.send("Debugger.getScriptSource", {"scriptId": script_id})
                self._texts[script_id] = answer["scriptSource"]
        return self._texts[script_id]

    async def _html(self) -> str:
        """The page's HTML as it was served. The DOM would also contain what the page made at run time."""
        if _HTML not in self._texts:
            self._texts[_HTML] = ""
            with suppress(ProtocolError):  # a worker has none
                url = (await self._session.send("Page.getFrameTree"))["frameTree"]["frame"]["url"]
                self._texts[_HTML] = (await self._loader.fetch(url) or b"").decode(errors="replace")
        return self._texts[_HTML]

    async def _load(self, about: Json) -> Script:
        text, named_map = await self._text_of(about["scriptId"]), about.get("sourceMapURL", "")
        return await self._loader.load(about["url"], text, named_map, about["startLine"] + 1, self._wasm_modules)

    def _parsed(self, event: Json) -> None:
        self._listed[event["scriptId"]] = event

    def _resume(self, event: Json) -> None:
        start_task(self.on_pause(event) if self.on_pause else self._session.send("Debugger.resume"))
