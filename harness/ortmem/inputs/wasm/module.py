"""A WebAssembly module as its sections, with the parts of them that rewriting and naming need.

Instructions are never decoded, so a proposal that adds some changes nothing here.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import NamedTuple, TypeVar

from ortmem.inputs.wasm.binary import HEADER, WasmError, leb128, sections, take
from ortmem.util import cache
from ortmem.util.files import sha256

T = TypeVar("T")

I32 = b"\x7f"
F64 = b"\x7c"
FUNCREF = b"\x70"
_PLAIN_TYPES = frozenset(b"\x7f\x7e\x7d\x7c\x7b\x70\x6f\x69")
_FUNCTION_TYPE = 0x60
_FUNCTION_NAMES = 1
_MAX_STATIC_BYTES = 256 * 1024 * 1024
_NUMBER = rb"[\x80-\xff]{0,4}[\x00-\x7f]"
# i32.const ADDRESS, i32.const 0, i32.const LENGTH, memory.init SEGMENT
_MEMORY_INIT = re.compile(rb"\x41(%b)\x41\x00\x41%b\xfc\x08(%b)\x00" % (_NUMBER, _NUMBER, _NUMBER))


class Id(IntEnum):
    """The kinds of section, in the order that they must have in a file. Custom ones go anywhere."""

    CUSTOM = 0
    TYPE = 1
    IMPORT = 2
    FUNCTION = 3
    TABLE = 4
    MEMORY = 5
    TAG = 13
    GLOBAL = 6
    EXPORT = 7
    START = 8
    ELEMENT = 9
    DATA_COUNT = 12
    CODE = 10
    DATA = 11


_PLACES = {kind: place for place, kind in enumerate(Id)}


class Kind(IntEnum):
    FUNCTION = 0
    TABLE = 1
    MEMORY = 2
    GLOBAL = 3
    TAG = 4


class FunctionType(NamedTuple):
    """A function's type, with a byte for each parameter and result."""

    params: bytes
    results: bytes

    def encode(self) -> bytes:
        return bytes([_FUNCTION_TYPE]) + sized(self.params) + sized(self.results)


class Export(NamedTuple):
    name: str
    kind: Kind
    number: int

    def encode(self) -> bytes:
        return sized(self.name.encode()) + bytes([self.kind]) + unsigned(self.number)


@dataclass(frozen=True)
class Section:
    id: Id
    content: bytes
    size_width: int = 0
    """A linker may pad the size to five bytes. Keeping that makes a round trip exact."""


@dataclass(frozen=True)
class Module:
    """A module. Any member may raise `WasmError`."""

    sections: tuple[Section, ...]

    @classmethod
    def parse(cls, binary: bytes) -> "Module":
        stream, found, start = BytesIO(binary), [], len(HEADER)
        for number, size in sections(stream):
            if number not in _PLACES:
                raise WasmError(f"it has a section of the unknown kind {number}")
            width = stream.tell() - start - 1
            found.append(Section(Id(number), take(stream, size), width))
            start = stream.tell()
        places = [_PLACES[section.id] for section in found if section.id != Id.CUSTOM]
        if places != sorted(set(places)):
            raise WasmError("its sections are out of order")
        module = cls(tuple(found))
        module._check()
        return module

    def encode(self) -> bytes:
        parts = [HEADER]
        for section in self.sections:
            parts += [bytes([section.id]), unsigned(len(section.content), section.size_width), section.content]
        return b"".join(parts)

    def count(self, kind: Kind) -> int:
        """How many there are of a kind, imported ones included: the number that the next would get."""
        own = {Kind.FUNCTION: Id.FUNCTION, Kind.TABLE: Id.TABLE, Kind.MEMORY: Id.MEMORY, Kind.GLOBAL: Id.GLOBAL}
        return self._imports.count(kind) + leb128(self._stream(own[kind]))

    @cached_property
    def types(self) -> list[FunctionType]:
        return self._entries(Id.TYPE, _signature)

    @cached_property
    def exports(self) -> list[Export]:
        return self._entries(Id.EXPORT, lambda stream: Export(_name(stream), _kind(stream), leb128(stream)))

    @cached_property
    def bodies(self) -> dict[int, bytes]:
        """The locals and instructions of each function that is not imported, by its number."""
        return dict(enumerate(self._entries(Id.CODE, _sized), self._imports.count(Kind.FUNCTION)))

    @cached_property
    def type_numbers(self) -> dict[int, int]:
        return dict(enumerate(self._entries(Id.FUNCTION, leb128), self._imports.count(Kind.FUNCTION)))

    def signature(self, function: int) -> FunctionType:
        return self.types[self.type_numbers[function]]

    @cached_property
    def names(self) -> dict[int, str]:
        """The functions that the name section names. A stock build has none."""
        for section in self.sections:
            stream = BytesIO(section.content)
            if section.id == Id.CUSTOM and _name(stream) == "name":
                while part := stream.read(1):
                    content = BytesIO(_sized(stream))
                    if part[0] == _FUNCTION_NAMES:
                        return {leb128(content): _name(content) for _ in range(leb128(content))}
        return {}

    def static_data(self) -> bytes:
        """The start of linear memory as the module fills it."""
        segments = self._entries(Id.DATA, _segment)
        # A build with threads copies its segments in by code, so that only the first thread does.
        copied = {
            leb128(BytesIO(number)): leb128(BytesIO(address))
            for start in self._start_function()
            for address, number in _MEMORY_INIT.findall(self.bodies.get(start, b""))
        }
        image = bytearray()
        for number, (address, content) in enumerate(segments):
            at = copied.get(number) if address is None else address
            if at is not None and at + len(content) <= _MAX_STATIC_BYTES:
                image.extend(bytes(max(0, at + len(content) - len(image))))
                image[at : at + len(content)] = content
        return bytes(image)

    def extended(self, entries: Mapping[Id, Sequence[bytes]], bodies: Mapping[int, bytes]) -> "Module":
        """With entries appended to sections, and other bodies for some functions. Nothing is renumbered."""
        code = b"".join(sized(body) for body in (self.bodies | dict(bodies)).values())
        changed = list(self.sections)
        for kind, added in {Id.CODE: (), **entries}.items():
            stream = self._stream(kind)
            count = unsigned(leb128(stream) + len(added))
            section = Section(kind, b"".join([count, code if kind == Id.CODE else stream.read(), *added]))
            later = (index for index, each in enumerate(changed) if _PLACES[each.id] >= _PLACES[kind])
            index = next(later, len(changed))
            changed[index : index + any(each.id == kind for each in changed)] = [section]
        return Module(tuple(changed))

    def _check(self) -> None:
        if not self.bodies:
            raise WasmError("it has no code")
        if len(self.bodies) != len(self.type_numbers):
            raise WasmError("its functions and their code differ in number")
        if max(self.type_numbers.values()) >= len(self.types):
            raise WasmError("a function has a type that does not exist")
        if not all(body.endswith(b"\x0b") for body in self.bodies.values()):
            raise WasmError("a function's code does not end")
        if any(each.kind != Kind.TAG and each.number >= self.count(each.kind) for each in self.exports):
            raise WasmError("it exports something that does not exist")

    @cached_property
    def _imports(self) -> list[Kind]:
        return self._entries(Id.IMPORT, _import)

    def _start_function(self) -> Iterator[int]:
        return (leb128(BytesIO(section.content)) for section in self.sections if section.id == Id.START)

    def _stream(self, kind: Id) -> BytesIO:
        """A section that is a list. One that is absent is an empty list."""
        return BytesIO(next((section.content for section in self.sections if section.id == kind), b"\0"))

    def _entries(self, kind: Id, read: Callable[[BytesIO], T]) -> list[T]:
        stream = self._stream(kind)
        entries = [read(stream) for _ in range(leb128(stream))]
        if stream.read(1):
            raise WasmError(f"its {kind.name.lower()} section is longer than what it lists")
        return entries


def unsigned(value: int, width: int = 0) -> bytes:
    """A number in LEB128, in at least `width` bytes."""
    count = max(width, 1, -(-value.bit_length() // 7))
    return bytes((value >> 7 * place) & 0x7F | (0x80 if place < count - 1 else 0) for place in range(count))


def sized(content: bytes) -> bytes:
    return unsigned(len(content)) + content


def _sized(stream: BytesIO) -> bytes:
    return take(stream, leb128(stream))


def _name(stream: BytesIO) -> str:
    return _sized(stream).decode(errors="replace")


def _kind(stream: BytesIO) -> Kind:
    try:
        return Kind(take(stream, 1)[0])
    except ValueError as error:
        raise WasmError("it is cut short, or imports or exports an unknown kind of thing") from error


def _plain(types: bytes) -> bytes:
    if not _PLAIN_TYPES.issuperset(types):
        raise WasmError("it uses typed references")
    return types


def _signature(stream: BytesIO) -> FunctionType:
    if take(stream, 1)[0] != _FUNCTION_TYPE:
        raise WasmError("it defines a type that is not a function's")
    return FunctionType(_plain(_sized(stream)), _plain(_sized(stream)))


def _import(stream: BytesIO) -> Kind:
    _name(stream), _name(stream)
    kind = _kind(stream)
    if kind in (Kind.TABLE, Kind.GLOBAL):
        _plain(take(stream, 1))
    first = leb128(stream)  # a type, a global's mutability, a tag's attribute, or the flags of limits
    more = {Kind.TAG: 1, Kind.TABLE: 1 + (first & 1), Kind.MEMORY: 1 + (first & 1)}
    for _ in range(more.get(kind, 0)):
        leb128(stream)
    return kind


def _segment(stream: BytesIO) -> tuple[int | None, bytes]:
    """A data segment's address, unless it is passive, and its bytes."""
    flags = leb128(stream)
    if flags == 1:
        return None, _sized(stream)
    if flags == 2:
        leb128(stream)
    opcode, address, end = take(stream, 1), leb128(stream), take(stream, 1)
    if flags > 2 or opcode + end != b"\x41\x0b":
        raise WasmError("a data segment has no fixed address")
    return address, _sized(stream)


def derived(path: Path, kind: str, file: str, make: Callable[[Module], bytes]) -> Path:
    """Make a file from a wasm module, or take it from the cache. Blocks. Use a new `kind` when the output changes."""
    return cache.ensure_file(
        "profiling", f"{kind}-{sha256(path)[:16]}", file, lambda: make(Module.parse(path.read_bytes()))
    )
