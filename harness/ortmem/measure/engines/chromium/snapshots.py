"""Takes heap snapshots."""

import re
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np

from ortmem.analysis.causes.heap.graph import HeapGraph
from ortmem.analysis.causes.heap.naming import Link, Namer
from ortmem.analysis.causes.heap.parser import SnapshotParser, TooLargeError
from ortmem.analysis.causes.heap.retention import Retention
from ortmem.measure.engines.protocol import Session
from ortmem.util import disk
from ortmem.util.text import Json
from ortmem.util.units import MIB

_NUMBER = re.compile(rb'\n"\d+"')
"""Matches a numeric string in a snapshot. There is one for each index and value, which can be a third of its size."""


async def save(session: Session, path: Path, *, ends_tracking: bool = False) -> None:
    """Stream a snapshot to a file that DevTools can open. With `ends_tracking`, it has each allocation's stack."""
    with disk.writing_temporary_files(), path.open("wb") as file:
        await _stream(session, "stopTrackingHeapObjects" if ends_tracking else "takeHeapSnapshot", file.write)


def read(path: Path) -> HeapGraph:
    parser = SnapshotParser()
    with path.open("rb") as file:
        while piece := file.read(MIB):
            parser.feed(piece)
    return HeapGraph(parser.finish())


async def take(session: Session) -> HeapGraph:
    """Take a snapshot without the values of numbers.

    The renderer then forgets its ids, so they match no other snapshot.
    """
    parser = SnapshotParser()
    try:
        await _stream(session, "takeHeapSnapshot", lambda piece: parser.feed(_NUMBER.sub(b'\n"0"', piece)))
    finally:
        await session.send("HeapProfiler.disable")
    return HeapGraph(parser.finish())


async def buffer_paths(session: Session, sizes: Collection[int]) -> list[tuple[int, list[Link]]]:
    """The ArrayBuffers of these sizes that a page keeps, each with its size and the path to it."""
    graph = await take(session)
    is_buffer = graph.natives_named(lambda name: name == "system / JSArrayBufferData")
    nodes = np.flatnonzero(is_buffer & np.isin(graph.sizes, list(sizes))).tolist()
    namer = Namer(Retention(graph, graph, ()), {}) if nodes else None
    paths = [(int(graph.sizes[node]), namer.path(node)) for node in nodes if namer]
    return [(size, path[:-1] if path[-1].name == "buffer" else path) for size, path in paths if path]


async def _stream(session: Session, method: str, consume: Callable[[bytes], object]) -> None:
    failures: list[Exception] = []

    def receive(event: Json) -> None:
        try:
            if not failures:
                consume(event["chunk"].encode(errors="replace"))
        except (OSError, TooLargeError) as error:  # raised here, it would end the connection's reader
            failures.append(error)

    with session.listening("HeapProfiler.addHeapSnapshotChunk", receive):
        await session.send(f"HeapProfiler.{method}")
    if failures:
        raise failures[0]
