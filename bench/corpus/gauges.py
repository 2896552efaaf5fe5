"""Reads a plain tab's memory with the browser's own tools, so that no truth rests on ortmem's code."""

import json
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

from playwright.sync_api import Page

from bench.corpus.packages import HERE

Send = Callable[[str, dict[str, Any]], Any]

BYTE_GAUGES = ("js_heap", "array_buffers", "wasm_written", "blobs")
"""These do not overlap, so their sum is the size of a leak."""

_POLL_MS, _POLLS = 10, 3000


class Gauges:
    """Made before the page loads. With `has_threads`, workers are only counted: a waiting thread answers nothing."""

    def __init__(self, page: Page, *, has_threads: bool) -> None:
        source = (HERE / "gauges.js").read_text("utf-8")
        page.add_init_script(f"{source}\ninstallGauges({json.dumps(has_threads)});")
        self._page, self._has_threads = page, has_threads
        self._session = page.context.new_cdp_session(page)
        self._replies: dict[int, Any] = {}
        self._ids = count(1)
        self._session.on("Target.receivedMessageFromTarget", self._on_message)

    def read(self) -> dict[str, int]:
        values = Counter(_read_realm(self._session.send))
        workers = [each for each in self._session.send("Target.getTargets")["targetInfos"] if each["type"] == "worker"]
        for worker in [] if self._has_threads else workers:
            attached = self._session.send("Target.attachToTarget", {"targetId": worker["targetId"], "flatten": False})
            values.update(_read_realm(partial(self._send_to, attached["sessionId"])))
            self._session.send("Target.detachFromTarget", attached)
        dom = self._session.send("Memory.getDOMCounters")
        counts = {"dom_nodes": dom["nodes"], "listeners": dom["jsEventListeners"], "workers": len(workers)}
        return {**values, **counts}

    def _send_to(self, session: str, method: str, parameters: dict[str, Any]) -> Any:
        """Playwright offers no CDP session for a worker, so the page's session passes the messages on."""
        number = next(self._ids)
        message = json.dumps({"id": number, "method": method, "params": parameters})
        self._session.send("Target.sendMessageToTarget", {"sessionId": session, "message": message})
        for _ in range(_POLLS):
            if number in self._replies:
                return self._replies.pop(number)["result"]
            self._page.wait_for_timeout(_POLL_MS)
        raise TimeoutError(f"A worker did not answer {method}.")

    def _on_message(self, event: dict[str, Any]) -> None:
        if "id" in (reply := json.loads(event["message"])):
            self._replies[reply["id"]] = reply


def _read_realm(send: Send) -> dict[str, int]:
    send("Runtime.discardConsoleEntries", {})
    for _ in range(2):  # the second takes what the first one's finalizers let go
        send("HeapProfiler.collectGarbage", {})
    heap = send("Runtime.getHeapUsage", {})
    others = send("Runtime.evaluate", {"expression": "readGauges()", "returnByValue": True})["result"]["value"]
    return {"js_heap": heap["usedSize"], "array_buffers": heap["backingStorageSize"], **others}
