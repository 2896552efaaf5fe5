"""Reading a WebAssembly binary as a stream. `module.py` reads a whole one."""

from collections.abc import Iterator
from typing import BinaryIO, Protocol

PAGE = 65536
HEADER = b"\0asm\1\0\0\0"
_MEMORY_SECTION = 5
_CODE_SECTION = 10


class WasmError(ValueError):
    """The bytes are not a whole WebAssembly module."""


class Stream(Protocol):
    def read(self, size: int, /) -> bytes: ...


def declared_maximum(stream: Stream) -> int | None:
    """The most bytes that the memory defined by a module may grow to. Reads only the file's start.

    None when the module imports its memory, or declares no maximum.
    """
    for section, size in sections(stream):
        if section == _CODE_SECTION:
            break
        if section == _MEMORY_SECTION and leb128(stream):
            has_maximum = leb128(stream) & 1
            leb128(stream)
            return leb128(stream) * PAGE if has_maximum else None
        take(stream, size - (section == _MEMORY_SECTION))
    return None


def check_whole(file: BinaryIO) -> None:
    length = file.seek(0, 2)
    file.seek(0)
    seen = set()
    for section, size in sections(file):
        seen.add(section)
        if file.seek(size, 1) > length:
            raise WasmError("it is cut short")
    if _CODE_SECTION not in seen:
        raise WasmError("it has no code")


def sections(stream: Stream) -> Iterator[tuple[int, int]]:
    """Each section's id and size. The caller moves the stream past its contents."""
    if stream.read(len(HEADER)) != HEADER:
        raise WasmError("it is not WebAssembly")
    while section := stream.read(1):
        yield section[0], leb128(stream)


def leb128(stream: Stream) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = take(stream, 1)[0]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise WasmError("a number in it never ends")


def take(stream: Stream, size: int) -> bytes:
    data = stream.read(size) if 0 <= size < 2**30 else b""
    if len(data) != size:
        raise WasmError("it is cut short")
    return data
