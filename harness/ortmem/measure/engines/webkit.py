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

from ortmem.measure.engines.json_socket import Json, JsonSocket
from ortmem.measure.engines.launched import POLL_S, LaunchedBrowser, output_of, remedy
from ortmem.measure.server.channel import PageGoneError
from ortmem.util.background import in_thread
from ortmem.util.errors import UnavailableError

_PLACES = ("lib/*/webkit*gtk-*/MiniBrowser", "lib*/webkit*gtk-*/MiniBrowser")
_VARIABLES = {"WEBKIT_DISABLE_COMPOSITING_MODE": "1", "JSC_useSharedArrayBuffer": "1", "NO_AT_BRIDGE": "1"}
_XVFB = ("Xvfb", "-nolisten", "tcp", "-terminate", "-displayfd")
"""It writes a free number to the file descriptor that follows, and ends with its last client."""
_WORKER_PATIENCE_S = 0.5
"""A wasm thread that blocks never answers."""


class WebKit(LaunchedBrowser):
    """See `LaunchedBrowser`."""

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
        # It wants a display even to say its version.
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
            # A page that is cross-origin isolated moves to a new one.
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
        inspector = _Inspector()
        while True:
            try:
                async with aiohttp.request("GET", f"http://127.0.0.1:{self._port}/") as listing:
                    paths = re.findall(r"/socket/\d+/\d+/WebPage", await listing.text())
            except aiohttp.ClientError as error:
                raise PageGoneError(str(error)) from error
            if paths:
                address = f"ws://127.0.0.1:{self._port}{paths[-1]}"
                inspector.socket = await JsonSocket.connect(address, self.stack, inspector.hear)
                await inspector.has_page.wait()
                await inspector.collect()  # by its answer, workers are being reported
                return inspector
            await asyncio.sleep(POLL_S)


class _Inspector:
    """Commands for the page go inside those for its target, and a worker's inside the page's."""

    socket: JsonSocket

    def __init__(self) -> None:
        self.has_page = asyncio.Event()
        self._target = ""
        self._workers: dict[str, asyncio.Task[Json] | None] = {}
        """Each with its last collection."""

    async def collect(self) -> None:
        command = self.socket.command("Heap.gc")
        await self.socket.ask(command, self._for_the_page(command))
        started = []
        for worker, last in self._workers.items():
            if last is None or last.done():
                command = self.socket.command("Heap.gc")
                task = asyncio.create_task(self.socket.ask(command, self._for_a_worker(worker, command)))
                task.add_done_callback(lambda done: done.cancelled() or done.exception())
                self._workers[worker] = task
                started.append(task)
        if started:
            await asyncio.wait(started, timeout=_WORKER_PATIENCE_S)

    def hear(self, connection: JsonSocket, message: Json) -> None:
        self.socket, params = connection, message.get("params", {})
        match message.get("method"):
            case "Target.dispatchMessageFromTarget" | "Worker.dispatchMessageFromWorker":
                self.hear(connection, json.loads(params["message"]))
            case "Target.targetCreated" if params["targetInfo"]["type"] == "page":
                self._target = params["targetInfo"]["targetId"]
                connection.post(self._for_the_page(connection.command("Worker.enable")))
                self.has_page.set()
            case "Worker.workerCreated":
                self._workers[params["workerId"]] = None
                resuming = connection.command("Worker.initialized", {"workerId": params["workerId"]})
                connection.post(self._for_the_page(resuming))
            case "Worker.workerTerminated":
                if last := self._workers.pop(params["workerId"], None):
                    last.cancel()
            case _:
                connection.settle(message)

    def _for_the_page(self, command: Json) -> Json:
        params = {"targetId": self._target, "message": json.dumps(command)}
        return self.socket.command("Target.sendMessageToTarget", params)

    def _for_a_worker(self, worker: str, command: Json) -> Json:
        params = {"workerId": worker, "message": json.dumps(command)}
        return self._for_the_page(self.socket.command("Worker.sendMessageToWorker", params))
