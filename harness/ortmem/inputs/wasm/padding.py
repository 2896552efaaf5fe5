"""Makes a wasm file's large functions too large for JavaScriptCore's optimising compiler, which then skips them.

That compiler's time and memory grow much faster than a function's size. A padded function stays at the baseline tier.
"""

from io import BytesIO
from pathlib import Path

from ortmem.inputs.wasm.binary import leb128, take
from ortmem.inputs.wasm.module import Module
from ortmem.util import cache
from ortmem.util.files import sha256

_VERSION = 1
"""Raise it when the output changes, so that no cached file is used."""
_COSTLY_BYTES = 20_000
_MOST_OPTIMISED_BYTES = 100_000
"""JavaScriptCore's `maximumOMGCandidateCost`."""
_BLOCK_AND_LEAVE, _NOP, _END = b"\x02\x40\x0c\x00", b"\x01", b"\x0b"
_TYPED_REFERENCES = (b"\x63", b"\x64")


def padded(path: Path) -> Path:
    """The padded copy of a wasm file, from the cache if it is there. Blocks."""
    name = "module.wasm"

    def fill(staging: Path) -> None:
        (staging / name).write_bytes(pad(Module.parse(path.read_bytes())).encode())

    key = f"padded-{_VERSION}-{sha256(path)[:16]}"
    return cache.ensure("profiling", key, fill, lambda folder: (folder / name).is_file()) / name


def pad(module: Module) -> Module:
    """Each costly function begins with a block of `nop`s that it branches over."""
    costly = {
        number: body for number, body in module.bodies.items() if _COSTLY_BYTES <= len(body) <= _MOST_OPTIMISED_BYTES
    }
    return module.extended({}, {number: _padded_body(body) for number, body in costly.items()})


def _padded_body(body: bytes) -> bytes:
    stream = BytesIO(body)
    for _ in range(leb128(stream)):  # the declarations of its locals
        leb128(stream)
        if take(stream, 1) in _TYPED_REFERENCES:
            leb128(stream)
    start, nops = stream.tell(), _MOST_OPTIMISED_BYTES + 1 - len(body)
    return b"".join([body[:start], _BLOCK_AND_LEAVE, _NOP * nops, _END, body[start:]])
