"""Takes heap snapshots."""

import mmap
import tempfile
from collections import Counter
from collections.abc import Collection
from pathlib import Path

import numpy as np

from ortmem.analysis.causes.heap.graph import HeapGraph, Mask
from ortmem.analysis.causes.heap.naming import Link, Namer
from ortmem.analysis.causes.heap.retention import Retention
from ortmem.measure.engines.protocol import Session
from ortmem.util import disk
from ortmem.util.text import Json


async def save(session: Session, path: Path, *, ends_tracking: bool = False) -> None:
    """Stream one to a file, which DevTools opens. One that ends tracking has the stack of each allocation."""
    failures: list[OSError] = []

    def write(event: Json) -> None:
        try:
            if not failures:
                file.write(event["chunk"].encode(errors="replace"))
        except OSError as error:  # raised here, it would end the connection's reader
            failures.append(error)

    with (
        disk.writing_temporary_files(),
        path.open("wb") as file,
        session.listening("HeapProfiler.addHeapSnapshotChunk", write),
    ):
        await session.send(f"HeapProfiler.{'stopTrackingHeapObjects' if ends_tracking else 'takeHeapSnapshot'}")
        if failures:
            raise failures[0]


def read(path: Path) -> HeapGraph:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        return HeapGraph(text)


async def buffer_sizes(session: Session) -> list[tuple[int, int]]:
    """Each size that the live ArrayBuffers of a JavaScript heap have, and how many have it."""
    graph = await _take(session)
    return sorted(Counter(graph.sizes[_buffers(graph)].tolist()).items())


async def buffer_paths(session: Session, sizes: Collection[int]) -> list[tuple[int, list[Link]]]:
    """The ArrayBuffers of these sizes that a page keeps, each with its size and the path to it."""
    graph = await _take(session)
    nodes = np.flatnonzero(_buffers(graph) & np.isin(graph.sizes, list(sizes))).tolist()
    namer = Namer(Retention(graph, graph, ()), {}) if nodes else None
    paths = [(int(graph.sizes[node]), namer.path(node)) for node in nodes if namer]
    return [(size, path[:-1] if path[-1].name == "buffer" else path) for size, path in paths if path]


async def _take(session: Session) -> HeapGraph:
    with tempfile.TemporaryDirectory() as folder:
        await save(session, path := Path(folder, "census.heapsnapshot"))
        await session.send("HeapProfiler.disable")  # or the renderer keeps a number for every object
        return read(path)


def _buffers(graph: HeapGraph) -> Mask:
    return graph.natives_named(lambda name: name == "system / JSArrayBufferData")
