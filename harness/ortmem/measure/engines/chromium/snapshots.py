"""Takes heap snapshots."""

import mmap
import tempfile
from collections import Counter
from pathlib import Path

from ortmem.analysis.causes.heap.graph import HeapGraph
from ortmem.measure.engines.protocol import Session


async def save(session: Session, path: Path, *, ends_tracking: bool = False) -> None:
    """Stream one to a file, which DevTools opens. One that ends tracking has the stack of each allocation."""
    with (
        path.open("wb") as file,
        session.listening(
            "HeapProfiler.addHeapSnapshotChunk",
            lambda event: file.writelines([event["chunk"].encode(errors="replace")]),
        ),
    ):
        await session.send(f"HeapProfiler.{'stopTrackingHeapObjects' if ends_tracking else 'takeHeapSnapshot'}")


def read(path: Path) -> HeapGraph:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        return HeapGraph(text)


async def buffer_sizes(session: Session) -> list[tuple[int, int]]:
    """Each size that the live ArrayBuffers of a JavaScript heap have, and how many have it."""
    with tempfile.TemporaryDirectory() as folder:
        await save(session, path := Path(folder, "census.heapsnapshot"))
        await session.send("HeapProfiler.disable")  # or the renderer keeps a number for every object
        graph = read(path)
    sizes = graph.sizes[graph.natives_named(lambda name: name == "system / JSArrayBufferData")]
    return sorted(Counter(sizes.tolist()).items())
