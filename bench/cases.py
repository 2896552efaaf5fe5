"""Trials whose right answer is known: arguments of `ortmem.run`."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any, NamedTuple

from bench import webnn
from bench.common import PAGES, VERSION
from ortmem.util.units import KIB, MIB

Arguments = dict[str, Any]

METERS = {"wasm": "wasm_live", "js": "js_heap", "buffer": "array_buffers", "gpu": "gpu_buffers"}
_SIZES = {
    "wasm": (16, 64, 256, KIB, 4 * KIB, 64 * KIB, MIB, 16 * MIB),
    "js": (256, 4 * KIB, 16 * KIB, 64 * KIB, MIB, 16 * MIB),
    **dict.fromkeys(("buffer", "gpu"), (4 * KIB, 16 * KIB, 64 * KIB, MIB, 16 * MIB)),
}


class Planted(NamedTuple):
    """A leak of a known size per step."""

    arguments: Arguments
    kind: str
    size: float


def clean(seed: int) -> Iterator[Arguments]:
    """A hundred trials in which nothing leaks."""
    yield {"ort": ["1.9.0..1.13.1", f"1.21.0..{VERSION}"]}
    every_third = ["1.9.0", "1.12.1", "1.14.0", "1.15.1", "1.16.3", "1.17.3", "1.18.0", "1.20.1", "1.23.2", VERSION]
    yield {"scenario": "steady-state", "ort": every_third}
    yield {"bundle": ["wasm", "webgpu", "all", "jspi"]}
    yield {"proxy": True, "ort": ["1.13.1", "1.22.0", VERSION]}
    yield {"threads": 2, "ort": ["1.13.1", "1.22.0", VERSION]}
    yield {"model": "generated:stack-external"}
    yield {"scenario": "high-water"}
    yield {"provider": "webgpu", "ort": ["1.21.0", "1.22.0"]}
    yield {"provider": "webgpu", "bundle": "all"}
    yield {"provider": "webgpu", "scenario": "steady-state", "ort": ["1.18.0", "1.20.1", "1.24.1", VERSION]}
    yield {"scenario": "dynamic-shapes", "ort": ["1.18.0", "1.22.0", VERSION]}
    yield {"scenario": "gpu-outputs", "params": {"outputs": "dispose"}, "ort": ["1.22.0", VERSION]}
    yield {"provider": "webnn", "scenario": ["cycle", "steady-state"], "browser": webnn.browser()}
    yield {"provider": "native", "scenario": ["cycle", "steady-state"], "ort": "1.23.2"}
    yield from _look_alikes(seed)


def _look_alikes(seed: int) -> Iterator[Arguments]:
    yield {"scenario": [PAGES / f"{name}.mjs" for name in ("noisy", "fragmenting", "preallocated")], "bundle": "wasm"}
    for how in ("releasing", "replaced"):
        yield {"scenario": PAGES / "workers.mjs", "params": {"how": how}, "ort": "1.22.0"}
    yield _planting(kind="js", bytes=256, last=50)
    yield _planting(kind="buffer", bytes=KIB, last=100)
    innocents: list[Arguments] = [
        {"until": 10},
        {"until": 35},
        {"from": 20, "until": 21, "bytes": 16 * MIB},
        {"flush": 3},
        {"flush": 13},
        {"keys": 10},
        {"keys": 30},
        {"last": 8},
        {"last": 25},
    ]
    for number, kind in enumerate(METERS):
        for innocent in innocents:
            yield _planting(**{"kind": kind, "bytes": 64 * KIB, "seed": 10 * seed + number, **innocent})


def planted() -> Iterator[Planted]:
    """Each size in every step and in every fourth, alone and beside a cycle of sessions, on three versions."""
    versions = cycle(("1.13.1", "1.22.0", VERSION))
    for kind, sizes in _SIZES.items():
        for size in sizes:
            for every, beside in ((1, False), (1, True), (4, False), (4, True)):
                # In JavaScript and its buffers, every fourth step keeps four steps' worth.
                kept = size * every if kind in ("js", "buffer") else size
                arguments = _planting(kind=kind, bytes=kept, every=every, cycle=beside) | {"ort": next(versions)}
                yield Planted(arguments, kind, kept / every)


def _planting(**params: Any) -> Arguments:
    return {"scenario": PAGES / "planted.mjs", "bundle": "wasm", "params": params}
