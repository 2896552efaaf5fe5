"""Finds dlmalloc's functions in a module that has no names.

They are the only code that addresses the fields of `malloc_state`. Two of them are exported: `malloc`, from a
number to a number, and `free`, from a number to nothing. That holds whatever the glue code calls them.
"""

import re
from dataclasses import dataclass
from io import BytesIO
from itertools import product

from ortmem.inputs.wasm.binary import WasmError, leb128
from ortmem.inputs.wasm.module import I32, FunctionType, Kind, Module

MALLOC = FunctionType(I32, I32)
FREE = FunctionType(I32, b"")
DISPOSE = FunctionType(I32 + I32, b"")
RESIZE = FunctionType(I32 + I32, I32)

_STATE_BYTES = 512
_SHARED_BY_FREE = 6
_SHARED_BY_HELPERS = 4
_LOWEST_STATIC = 1024
# A number of two bytes or more after i32.const, or as the offset of an aligned i32.load or i32.store.
_ADDRESS = re.compile(rb"(?:\x41|[\x28\x36]\x02)([\x80-\xff]{1,3}[\x00-\x3f])")


@dataclass(frozen=True)
class Allocator:
    """Function numbers. calloc, realloc, memalign and `new` all get their blocks from `malloc`."""

    malloc: int
    free: int
    disposers: tuple[int, ...]
    """`dispose_chunk`, through which memalign and realloc give back part of a block."""
    resizers: tuple[int, ...]
    """`realloc` or its helper, which may grow a block where it lies."""


def find(module: Module) -> Allocator:
    exported = {each.number for each in module.exports if each.kind == Kind.FUNCTION and each.number in module.bodies}
    mallocs, frees = (
        {number: _addresses(module.bodies[number]) for number in exported if module.signature(number) == signature}
        for signature in (MALLOC, FREE)
    )
    pairs = [
        (malloc, free, fields)
        for malloc, free in product(mallocs, frees)
        if len(fields := _densest(mallocs[malloc].keys() & frees[free].keys())) >= _SHARED_BY_FREE
    ]
    if len(pairs) != 1:
        raise WasmError("it exports no malloc and free that can be recognised as dlmalloc's")
    malloc, free, fields = pairs[0]
    spelled = [mallocs[malloc][field] for field in fields]

    def helpers(signature: FunctionType) -> tuple[int, ...]:
        return tuple(
            number
            for number, body in module.bodies.items()
            if module.signature(number) == signature and sum(field in body for field in spelled) >= _SHARED_BY_HELPERS
        )

    return Allocator(malloc, free, helpers(DISPOSE), helpers(RESIZE))


def _addresses(body: bytes) -> dict[int, bytes]:
    """What could be addresses of words in static data, each with the instruction that holds it."""
    found = {leb128(BytesIO(match[1])): match[0] for match in _ADDRESS.finditer(body)}
    return {address: code for address, code in found.items() if address >= _LOWEST_STATIC and address % 4 == 0}


def _densest(addresses: set[int]) -> list[int]:
    windows = ([each for each in addresses if 0 <= each - first < _STATE_BYTES] for first in addresses)
    return max(windows, key=len, default=[])
