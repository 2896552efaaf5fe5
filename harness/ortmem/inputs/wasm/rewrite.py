"""Rewrites a wasm file so that its allocator is counted, and can call `web/probe/allocations.js`.

Each allocator function's body moves to a new function at the end, and a wrapper takes its place. Every caller then
goes through the wrapper, and no number changes. The counters are new globals; the hook is a new table of one.
"""

import struct
from enum import IntEnum
from pathlib import Path

from ortmem.inputs.wasm import allocator
from ortmem.inputs.wasm.binary import WasmError
from ortmem.inputs.wasm.module import (
    F64,
    FUNCREF,
    I32,
    Export,
    FunctionType,
    Id,
    Kind,
    Module,
    derived,
    sized,
    unsigned,
)

_PREFIX = "ortmem_"
_COUNTERS = ("allocations", "frees", "bytes")
_HOOK = FunctionType(I32 * 3, b"")

_IF = b"\x04\x40"
_END = b"\x0b"
_CALL = b"\x10"
_CALL_INDIRECT = b"\x11"
_LOCAL_TEE = b"\x22"
_GLOBAL_GET = b"\x23"
_GLOBAL_SET = b"\x24"
_I32_CONST = b"\x41"
_F64_CONST = b"\x44"
_F64_ADD = b"\xa0"
_F64_FROM_U32 = b"\xb8"
_FIRST = b"\x20\0"  # local.get 0
_SECOND = b"\x20\1"  # local.get 1
_NO_LOCALS = b"\0"
_ONE_LOCAL = b"\1\1" + I32
_MUTABLE = b"\1"


class Event(IntEnum):
    """The hook's first argument. The other two are given here."""

    ALLOCATED = 0  # the block, and the bytes asked for
    FREEING = 1  # the block
    DISPOSED = 2  # a chunk that was part of a block, and its size
    RESIZED = 3  # a block or its chunk, which may have another size now


def rewritten(path: Path) -> Path:
    return derived(path, "counted-1", "module.wasm", lambda module: rewrite(module).encode())


def rewrite(module: Module) -> Module:
    """The module with its allocator wrapped. Raises `WasmError` for one that is not understood."""
    if any(export.name.startswith(_PREFIX) for export in module.exports):
        raise WasmError("it has been rewritten already")
    found = allocator.find(module)
    first_global, table = module.count(Kind.GLOBAL), module.count(Kind.TABLE)
    numbers = {name: first_global + offset for offset, name in enumerate((*_COUNTERS, "hooked"))}
    moved = (found.malloc, found.free, *found.disposers, *found.resizers)
    original = {number: _CALL + unsigned(new) for new, number in enumerate(moved, module.count(Kind.FUNCTION))}

    def add(counter: str, amount: bytes = _F64_CONST + struct.pack("<d", 1)) -> bytes:
        number = unsigned(numbers[counter])
        return _GLOBAL_GET + number + amount + _F64_ADD + _GLOBAL_SET + number

    def tell(event: Event, first: bytes, second: bytes) -> bytes:
        call = _I32_CONST + b"\0" + _CALL_INDIRECT + unsigned(len(module.types)) + unsigned(table)
        arguments = _I32_CONST + unsigned(event) + first + second
        return _GLOBAL_GET + unsigned(numbers["hooked"]) + _IF + arguments + call + _END

    # Neither a malloc that fails nor free(0) is counted: no block comes or goes.
    allocated = add("allocations") + add("bytes", _FIRST + _F64_FROM_U32) + tell(Event.ALLOCATED, _SECOND, _FIRST)
    freeing = add("frees") + tell(Event.FREEING, _FIRST, _FIRST)
    wrappers = {
        found.malloc: [_ONE_LOCAL, _FIRST, original[found.malloc], _LOCAL_TEE, b"\1", _IF, allocated, _END, _SECOND],
        found.free: [_NO_LOCALS, _FIRST, _IF, freeing, _END, _FIRST, original[found.free]],
    }
    for event, helpers in ((Event.DISPOSED, found.disposers), (Event.RESIZED, found.resizers)):
        for number in helpers:
            wrappers[number] = [_NO_LOCALS, _FIRST, _SECOND, original[number], tell(event, _FIRST, _SECOND)]

    counter, flag = F64 + _MUTABLE + _F64_CONST + bytes(8) + _END, I32 + _MUTABLE + _I32_CONST + b"\0" + _END
    exports = [Export(_PREFIX + name, Kind.GLOBAL, number) for name, number in numbers.items()]
    added = {
        Id.TYPE: [_HOOK.encode()],
        Id.FUNCTION: [unsigned(module.type_numbers[number]) for number in moved],
        Id.TABLE: [FUNCREF + b"\0\1"],
        Id.GLOBAL: [counter] * len(_COUNTERS) + [flag],
        Id.EXPORT: [export.encode() for export in (*exports, Export(_PREFIX + "hook", Kind.TABLE, table))],
        Id.CODE: [sized(module.bodies[number]) for number in moved],
    }
    return module.extended(added, {number: b"".join([*parts, _END]) for number, parts in wrappers.items()})
