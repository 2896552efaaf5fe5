"""The scripts by which a page brings the probe along. `web/relay/relay.js` asks for them."""

import json
import re
from collections.abc import Sequence

from ortmem.measure import probe
from ortmem.util.paths import shipped

PROBE = "ortmem/probe.js"
_WORKER = re.compile(r"\?ortmem-worker=(module|classic)-([\d.]+)&(.*)")


def probe_script(root: str, worker_id: str, cues: Sequence[str]) -> str:
    """For the page, or with an id, for a worker."""
    told = {"id": worker_id, "address": root + PROBE, "channel": root, "cues": list(cues)}
    relay = (shipped("web") / "relay" / "relay.js").read_text(encoding="utf-8")
    return f"globalThis.ortmemCarried = {json.dumps(told)};\n{probe.source()}\n{relay}"


def worker_script(root: str, path_and_query: str) -> str | None:
    """One that loads the probe and then the script at that path, if the request is for a new worker."""
    asked = _WORKER.search(path_and_query)
    if not asked:
        return None
    kind, worker_id, query = asked.groups()
    own = path_and_query[: asked.start()] + (f"?{query}" if query else "")
    first, second = json.dumps(f"{root}{PROBE}?id={worker_id}"), json.dumps(own)
    return f"import {first}; import {second};" if kind == "module" else f"importScripts({first}, {second});"
