"""WebKitGTK's MiniBrowser, on a virtual display. Its inspector is used only to collect garbage."""

import asyncio
import json
import os
import re
import shutil
import socket
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import aiohttp
import psutil

from ortmem.measure.engines import protocol
from ortmem.measure.engines.launched import POLL_S, LaunchedBrowser, output_of, remedy
from ortmem.measure.engines.protocol import GoneError, Session
from ortmem.util.background import in_thread, start_task
from ortmem.util.errors import UnavailableError
from ortmem.util.text import Json

_PLACES = ("lib/*/webkit*gtk-*/MiniBrowser", "lib*/webkit*gtk-*/MiniBrowser")
_VARIABLES = {"WEBKIT_DISABLE_COMPOSITING_MODE": "1", "JSC_useSharedArrayBuffer": "1", "NO_AT_BRIDGE": "1"}
_XVFB = ("Xvfb", "-nolisten", "tcp", "-terminate", "-displayfd")
"""It writes a free number to the file descriptor that follows, and ends with its last client."""
_WORKER_PATIENCE_S = 0.5
"""How long to wait for a worker's collection. A wasm thread that blocks never answers."""


class WebKit(LaunchedBrowser):
    name = "webkit"
    _inspector: "_Inspector | None" = None
    _port = 0

    @classmethod
    def usual_programs(cls) -> Iterable[str]:
        found = [str(path) for place in _PLACES for path in sorted(Path("/usr").glob(place), reverse=True)]
        # The one for GTK 4 needs a sandbox that a container may not allow.
        return sorted(found, key=lambda path: "webkit2gtk" not in path)

    @classmethod
    def describe(cls, program: str) -> str:
        if not shutil.which("Xvfb"):
            raise UnavailableError(f"WebKitGTK needs a virtual display, and there is no Xvfb. {remedy(cls.name)}")
        # MiniBrowser needs a display even to print its version.
        with subprocess.Popen([*_XVFB, "1"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as display:
            assert display.stdout
            try:
                # GTK 4 has no --display.
                variables = {"DISPLAY": f":{display.stdout.readline().decode().strip()}", "GDK_BACKEND": "x11"}
                found = re.search(r"WebKitGTK [\d.]+", output_of([program, "--version"], cls.name, variables))
            finally:
                display.terminate()
        return found[0] if found else "WebKitGTK"

    async def visit(self, url: str) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        variables = {
            "DISPLAY": await self._start_display(),
            "GDK_BACKEND": "x11",
            "WEBKIT_INSPECTOR_HTTP_SERVER": f"127.0.0.1:{self._port}",
        }
        self.process = self.start([self.program, "--enable-developer-extras=true", url], _VARIABLES | variables)

    async def tab_pid(self) -> int | None:
        self._inspector = self._inspector or await self._connect()
        assert self.process
        with suppress(psutil.Error):
            tabs = [each for each in self.process.children(recursive=True) if each.name().startswith("WebKitWebProces")]
            # A cross-origin isolated page moves to a new process, so take the newest.
            return max(tabs, key=lambda each: (each.create_time(), each.pid)).pid if tabs else None
        return None

    async def collect(self) -> None:
        assert self._inspector
        await self._inspector.collect()

    async def _start_display(self) -> str:
        reading, writing = os.pipe()
        with os.fdopen(reading, encoding="ascii") as told:
            try:
                self.start([*_XVFB, str(writing)], {}, [writing])
            finally:
                os.close(writing)
            if number := (await in_thread(told.readline)).strip():
                return f":{number}"
        raise UnavailableError(f"Xvfb, the virtual display, did not start. {remedy(self.name)}")

    async def _connect(self) -> "_Inspector":
        while True:
            try:
                async with aiohttp.request("GET", f"http://127.0.0.1:{self._port}/") as listing:
                    paths = re.findall(r"/socket/\d+/\d+/WebPage", await listing.text())
            except aiohttp.ClientError as error:
                raise GoneError(str(error)) from error
            if paths:
                address = f"ws://127.0.0.1:{self._port}{paths[-1]}"
                inspector = _Inspector(await protocol.connect(address, self.stack))
                await inspector.has_page.wait()
                await inspector.collect()  # once this is answered, the inspector is reporting workers
                return inspector
            await asyncio.sleep(POLL_S)


class _Inspector:
    """Commands for the page go inside those for its target, and a worker's inside the page's."""

    def __init__(self, browser: Session) -> None:
        self.has_page, self._target = asyncio.Event(), ""
        self._page = page = Session(
            lambda message: browser.send("Target.sendMessageToTarget", self._wrapped(message)), {}
        )
        self._workers: dict[str, Session] = {}
        self._collections: dict[str, asyncio.Task[Json]] = {}
        browser.on_close.append(page.close)
        browser.on("Target.targetCreated", lambda event: self._target_created(event["targetInfo"]))
        browser.on("Target.dispatchMessageFromTarget", lambda event: page.receive(json.loads(event["message"])))
        page.on("Worker.workerCreated", lambda event: self._worker_created(event["workerId"]))
        page.on("Worker.workerTerminated", lambda event: self._workers.pop(event["workerId"], None))
        page.on("Worker.dispatchMessageFromWorker", self._from_a_worker)

    async def collect(self) -> None:
        await self._page.send("Heap.gc")
        blocked = {name: task for name, task in self._collections.items() if not task.done()}
        started = {
            name: start_task(each.send("Heap.gc")) for name, each in self._workers.items() if name not in blocked
        }
        self._collections = blocked | started
        if started:
            await asyncio.wait(started.values(), timeout=_WORKER_PATIENCE_S)

    def _wrapped(self, message: Json) -> Json:
        return {"targetId": self._target, "message": json.dumps(message)}

    def _target_created(self, about: Json) -> None:
        if about["type"] == "page":
            self._target = about["targetId"]
            start_task(self._page.send("Worker.enable"))
            self.has_page.set()

    def _worker_created(self, name: str) -> None:
        send, about = self._page.send, {"workerId": name}
        self._workers[name] = Session(
            lambda each: send("Worker.sendMessageToWorker", about | {"message": json.dumps(each)}), {}
        )
        start_task(send("Worker.initialized", about))

    def _from_a_worker(self, event: Json) -> None:
        if worker := self._workers.get(event["workerId"]):
            worker.receive(json.loads(event["message"]))
