"""Reads heap snapshots."""

import json
from collections import Counter

import numpy as np

from ortmem.measure.engines.chromium.cdp import Session

_BUFFER = "system / JSArrayBufferData"


async def buffer_sizes(session: Session) -> list[tuple[int, int]]:
    """Each size that the live ArrayBuffers of a JavaScript heap have, and how many have it."""
    chunks: list[str] = []
    with session.listening("HeapProfiler.addHeapSnapshotChunk", lambda event: chunks.append(event["chunk"])):
        await session.send("HeapProfiler.takeHeapSnapshot")
    await session.send("HeapProfiler.disable")  # or the renderer keeps a number for every object
    snapshot = json.loads("".join(chunks))
    fields = snapshot["snapshot"]["meta"]["node_fields"]
    nodes = np.array(snapshot["nodes"], dtype=np.int64).reshape(-1, len(fields))
    names = [index for index, text in enumerate(snapshot["strings"]) if text == _BUFFER]
    sizes = nodes[np.isin(nodes[:, fields.index("name")], names), fields.index("self_size")]
    return sorted(Counter(sizes.tolist()).items())
