"""Which node runs at the peak of a run, and which tensors are live then. `web/runner/nodes.js` gives the events."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ortmem.schema.profile import NodeLevel, PeakTensor
from ortmem.util.groups import grouped

_TIE = 0.98
"""Layers repeat, so many nodes come near the peak. The first that reaches this share of it is named."""
_PADDING = 160
"""The most by which a block is larger than its tensor: a header, and what alignment adds."""
_ALIASES = ("Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity")
_ELEMENT_SIZES = {"float": 4, "double": 8, "bool": 1, "MLFloat16": 2, "BFloat16": 2}


@dataclass(frozen=True)
class RunPeak:
    node: NodeLevel
    tensors: list[PeakTensor]
    parts: dict[str, int]
    by_node: list[NodeLevel]


@dataclass
class _Block:
    size: int
    made: int
    """The index of the event that allocated it. `freed` is such an index too."""
    kernel: int | None
    """The kernel that was running when it was made. None before the first, when the inputs are copied in."""
    freed: float = math.inf
    tensors: list[tuple[int, PeakTensor]] = field(default_factory=list)
    """What it holds from each kernel on. ort uses a buffer again for a later tensor of the same size."""


def find_peak(run: Mapping[str, Any]) -> RunPeak | None:
    """None if no node ran."""
    kernels = sorted(run["kernels"], key=lambda kernel: kernel["ticks"][0])
    if not kernels:
        return None
    blocks: dict[int, _Block] = {}
    levels, moments, live = [0] * len(kernels), [0] * len(kernels), 0
    started, last_events = 0, [0] * len(kernels)
    for index, (tick, number, change) in enumerate(run["events"]):
        while started < len(kernels) and kernels[started]["ticks"][0] <= tick:
            levels[started], moments[started], last_events[started] = live, index - 1, index - 1
            started += 1
        kernel, live = started - 1 if started else None, live + change
        if change > 0:
            blocks[number] = _Block(change, index, kernel)
        else:
            blocks[number].freed = index
        if kernel is not None and tick < kernels[kernel]["ticks"][1]:
            last_events[kernel] = index
        if kernel is not None and live > levels[kernel]:
            levels[kernel], moments[kernel] = live, index
    _name_blocks(kernels, run["graph"], list(blocks.values()), last_events)
    by_node = [
        NodeLevel(node=each["node"], op=each["op"], bytes=level) for each, level in zip(kernels, levels, strict=True)
    ]
    at = next(index for index, level in enumerate(levels) if level >= _TIE * max(levels))
    parts, tensors = dict.fromkeys(("inputs", "tensors", "scratch"), 0), []
    for block in (block for block in blocks.values() if block.made <= moments[at] < block.freed):
        held = [tensor for since, tensor in block.tensors if since <= at]
        tensors += held[-1:]
        parts["tensors" if held else "inputs" if block.kernel is None else "scratch"] += block.size
    return RunPeak(by_node[at], sorted(tensors, key=lambda each: -each.bytes), parts, by_node)


def _name_blocks(
    kernels: Sequence[Mapping[str, Any]],
    graph: Sequence[Mapping[str, Any]],
    blocks: Sequence[_Block],
    ends: Sequence[int],
) -> None:
    """A node's output is a block of its size that it made and that outlives it, or else one that is done with."""
    nodes = {node["name"]: node for node in graph}
    last_use = _last_uses(kernels, nodes)
    made_by = grouped(blocks, lambda block: block.kernel)
    named: list[_Block] = []
    for index, kernel in enumerate(kernels):
        named = [block for block in named if block.freed > ends[index]]
        done = [block for block in named if last_use.get(block.tensors[-1][1].tensor, math.inf) < index]
        new = [block for block in made_by.get(index, ()) if block.freed > ends[index]]
        for tensor in _outputs(kernel, nodes.get(kernel["node"])):
            candidates = [*new, *(() if kernel["op"] in _ALIASES else done)]
            free = [each for each in candidates if not each.tensors or each.tensors[-1][0] < index]
            if fitting := next((each for each in free if 0 <= each.size - tensor.bytes <= _PADDING), None):
                named += [] if fitting.tensors else [fitting]
                fitting.tensors.append((index, tensor))


def _last_uses(kernels: Sequence[Mapping[str, Any]], nodes: Mapping[str, Mapping[str, Any]]) -> dict[str, float]:
    """The last kernel that reads each tensor, or a reshaped view of it."""
    found: dict[str, float] = {}
    for index, kernel in reversed(list(enumerate(kernels))):
        node = nodes.get(kernel["node"], {})
        for name in node.get("inputs", ()):
            is_viewed = kernel["op"] in _ALIASES and name == node["inputs"][0]
            until = found.get(node["outputs"][0], math.inf) if is_viewed else index
            found[name] = max(until, found.get(name, 0))
    return found


def _outputs(kernel: Mapping[str, Any], node: Mapping[str, Any] | None) -> Iterator[PeakTensor]:
    names = [name for name in node["outputs"] if name] if node else []
    for index, (kind, shape) in enumerate(kernel["outputs"]):
        bits = re.search(r"int(\d+)", kind)
        size = math.prod(shape) * (int(bits[1]) / 8 if bits else _ELEMENT_SIZES.get(kind, 2))
        name = names[index] if len(names) == len(kernel["outputs"]) else f"output {index} of {kernel['node']}"
        yield PeakTensor(tensor=name, node=kernel["node"], shape=shape, bytes=math.ceil(size))
