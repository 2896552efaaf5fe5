"""A workload's page, as a subject."""

import asyncio
from contextlib import suppress

from ortmem import record
from ortmem.browser.cdp import CdpError, Json, value_of
from ortmem.browser.launch import Browser, Tab
from ortmem.browser.watch import Watch
from ortmem.errors import InputError
from ortmem.record import Ending
from ortmem.site import Site
from ortmem.subject import EndedError, Mark
from ortmem.trial import Trial


class WorkloadPage(Watch):
    """Drives `web/runner/headless.js` in one tab. With `reload`, each step is a visit of its own."""

    def __init__(self, browser: Browser, tab: Tab, site: Site, trial: Trial, max_memory: int) -> None:
        super().__init__(browser, tab, max_memory, ["trace"] * (trial.instrument == "trace"))
        self._site, self._reload = site, trial.reload
        self._loaded = asyncio.Event()
        self._driver = ""
        tab.transport.on("Page.loadEventFired", lambda _: self._loaded.set())
        tab.transport.on("Page.javascriptDialogOpening", lambda _: self._spawn(self._dismiss_dialog()))

    async def start(self, mark: Mark) -> None:
        """See `Subject`."""
        await self.attach()
        await self._visit("Page.navigate", {"url": self._site.url})
        await mark(record.LOAD)
        if not self._reload:
            await self._perform("setup", 0, mark)
            await mark(record.SETUP)

    async def step(self, index: int, mark: Mark | None) -> None:
        """See `Subject`."""
        if self._reload:
            await self._visit("Page.reload", {})
            await self._perform("setup", 0, mark)
        await self._perform("step", index, mark)

    async def finish(self, mark: Mark) -> None:
        """See `Subject`."""
        await self._perform("teardown", 0, mark)
        await mark(record.TEARDOWN)

    async def cue(self, name: str) -> None:
        """See `Subject`."""
        if not self._reload:  # no document lives to compare one step with another
            await super().cue(name)

    async def _visit(self, method: str, params: Json) -> None:
        await self._alive(self._navigate(method, params))
        await self._perform("load", 0, None)

    async def _navigate(self, method: str, params: Json) -> None:
        send = self._tab.transport.send
        self._loaded.clear()
        if refused := (await send(method, params)).get("errorText"):
            raise EndedError(Ending(cause="error", text=f"The browser could not open the page: {refused}."))
        await self._loaded.wait()
        driver = await send("Runtime.evaluate", {"expression": "ortmemDriver"})
        value_of(driver)
        self._driver = driver["result"]["objectId"]
        await self._follow_processes()

    async def _perform(self, stage: str, index: int, mark: Mark | None) -> None:
        # With nothing to collect and nobody else to ask, the page sends its sample along, which saves a round trip.
        marks = "skip" if mark is None else "wait" if mark.collect or self.realms.others else "sample"
        report = await self._call("start", stage, index, marks)
        while "mark" in report:
            if mark:
                self._reader.sent_along = report.get("sample")
                phase = report["mark"][:80]
                await mark(f"{phase} (marked)" if phase in record.OWN_PHASES else phase)
            report = await self._call("next")
        self._check_device()
        if failure := report["failure"]:
            decoded = await self._reader.explain(failure["address"]) if "address" in failure else None
            text = (decoded or failure["text"]).strip().replace(self._site.root, "") + self._missing_files()
            if failure.get("badInput"):
                raise InputError(text)
            raise EndedError(Ending(cause="thrown", text=text, during=failure.get("during")))

    def _missing_files(self) -> str:
        names = [name.removeprefix("files/") for name in self._site.missing if name.startswith("files/")]
        if not names:
            return ""
        return (
            f" (Not served: {', '.join(names)}. Check that it exists; if the workload computes its name, "
            "list it under `files` in a scenario.)"
        )

    async def _call(self, method: str, *arguments: object) -> Json:
        params = {
            "objectId": self._driver,
            "functionDeclaration": f"function (...args) {{ return this.{method}(...args); }}",
            "arguments": [{"value": argument} for argument in arguments],
            "awaitPromise": True,
            "returnByValue": True,
        }
        return dict(value_of(await self._alive(self._tab.transport.send("Runtime.callFunctionOn", params))))

    async def _dismiss_dialog(self) -> None:
        with suppress(CdpError):
            await self._tab.transport.send("Page.handleJavaScriptDialog", {"accept": True})
