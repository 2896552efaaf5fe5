"""Makes a wasm file's large functions too large for JavaScriptCore's optimising compiler, which then skips them.

That compiler's time and memory grow much faster than a function's size. A padded function stays at the baseline tier.
"""

from io import BytesIO
from pathlib import Path

from ortmem.inputs.wasm.binary import leb128, take
from ortmem.inputs.wasm.module import Module, derived

_COSTLY_BYTES = 20_000
_MAX_OPTIMISED_BYTES = 100_000
"""JavaScriptCore's `maximumOMGCandidateCost`."""
_BLOCK_AND_LEAVE = b"\x02\x40\x0c\x00"  # block, br 0
_NOP = b"\x01"
_END = b"\x0b"
_TYPED_REFERENCES = (b"\x63", b"\x64")


def padded(path: Path) -> Path:
    return derived(path, "padded-1", "module.wasm", lambda module: pad(module).encode())


def pad(module: Module) -> Module:
    costly = {
        number: body for number, body in module.bodies.items() if _COSTLY_BYTES <= len(body) <= _MAX_OPTIMISED_BYTES
    }
    return module.extended({}, {number: _padded_body(body) for number, body in costly.items()})


def _padded_body(body: bytes) -> bytes:
    stream = BytesIO(body)
    for _ in range(leb128(stream)):  # the declarations of its locals
        leb128(stream)
        if take(stream, 1) in _TYPED_REFERENCES:
            leb128(stream)
    start, nops = stream.tell(), _MAX_OPTIMISED_BYTES + 1 - len(body)
    return b"".join([body[:start], _BLOCK_AND_LEAVE, _NOP * nops, _END, body[start:]])
