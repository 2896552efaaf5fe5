"""The wasm reader and the rewriting, on generated modules and on a real one."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ortmem.inputs.wasm import allocator
from ortmem.inputs.wasm.binary import HEADER, WasmError
from ortmem.inputs.wasm.module import I32, Export, FunctionType, Id, Kind, Module, sized, unsigned
from ortmem.inputs.wasm.rewrite import rewrite, rewritten
from ortmem.inputs.wasm.symbols import Symbol, symbols
from support import TINY_WASM, real_files

FIELDS = b"".join(b"\x41" + unsigned(4096 + 4 * word) + b"\x1a" for word in range(8))  # i32.const, drop
MALLOC = (allocator.MALLOC, b"\0" + FIELDS + b"\x20\0\x0b")  # gives its argument back
FREE = (allocator.FREE, b"\0" + FIELDS + b"\x0b")


def vector(entries):
    return unsigned(len(entries)) + b"".join(entries)


def build(functions, *, exported=None, imports=(), extra=None, width=0):
    """A module from (signature, body) pairs. Function N is exported as fN."""
    first = sum(entry[4] == Kind.FUNCTION for entry in imports)
    numbers = range(first, first + len(functions)) if exported is None else exported
    contents = {
        Id.TYPE: vector([signature.encode() for signature, _ in functions]),
        Id.IMPORT: vector(imports),
        Id.FUNCTION: vector([unsigned(index) for index in range(len(functions))]),
        Id.EXPORT: vector([Export(f"f{number}", Kind.FUNCTION, number).encode() for number in numbers]),
        Id.CODE: vector([sized(body) for _, body in functions]),
    } | (extra or {})
    order = [kind for kind in [*list(Id)[1:], Id.CUSTOM] if kind in contents]
    return HEADER + b"".join(bytes([kind]) + unsigned(len(contents[kind]), width) + contents[kind] for kind in order)


types = st.lists(st.sampled_from(b"\x7f\x7e\x7d\x7c\x7b"), max_size=4).map(bytes)
functions = st.tuples(st.builds(FunctionType, types, types), st.binary(max_size=200).map(lambda code: code + b"\x0b"))
IMPORTS = [b"\1a\1b" + rest for rest in (b"\0\0", b"\1\x70\1\1\2", b"\2\3\1\x80\x80\4", b"\3\x7f\0", b"\4\0\0")]
modules = st.builds(
    lambda own, imports, custom, width: build(
        own, imports=imports, extra={Id.CUSTOM: sized(b"x") + custom}, width=width
    ),
    st.lists(functions, min_size=1, max_size=6),
    st.lists(st.sampled_from(IMPORTS), max_size=5),
    st.binary(max_size=20),
    st.integers(0, 5),
)


@given(modules)
def test_a_round_trip_is_exact(binary):
    assert Module.parse(binary).encode() == binary


@given(st.lists(functions, min_size=1, max_size=6), st.lists(st.sampled_from(IMPORTS), max_size=5))
def test_functions_are_numbered_after_the_imported_ones(own, imports):
    module = Module.parse(build(own, imports=imports))
    first = imports.count(IMPORTS[0])
    assert [(module.signature(number), body) for number, body in module.bodies.items()] == own
    assert list(module.bodies) == list(range(first, first + len(own)))
    assert module.count(Kind.GLOBAL) == imports.count(IMPORTS[3])


@given(st.lists(functions, min_size=1, max_size=6), st.data())
def test_a_truncated_binary_is_refused(own, data):
    binary = build(own)
    with pytest.raises(WasmError):
        Module.parse(binary[: data.draw(st.integers(0, len(binary) - 1))])


@given(st.one_of(modules, st.just(build([MALLOC, FREE]))), st.data())
def test_an_altered_binary_is_read_exactly_or_refused(binary, data):
    altered = bytearray(binary)
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(altered) - 1))
        altered[at : at + data.draw(st.integers(0, 2))] = data.draw(st.binary(min_size=1, max_size=6))
    try:
        module = Module.parse(bytes(altered))
        assert module.encode() == altered
        symbols(module)
        assert Module.parse(rewrite(module).encode()).bodies.keys() > module.bodies.keys()
    except WasmError:
        pass


@pytest.mark.parametrize(
    "binary",
    [
        TINY_WASM,
        build([MALLOC, FREE], exported=[0]),
        build([MALLOC, (allocator.FREE, b"\0\x0b")]),
        build([MALLOC, MALLOC, FREE]),
        rewrite(Module.parse(build([MALLOC, FREE]))).encode(),
    ],
    ids=["no allocator", "free is not exported", "no state in common", "two candidates", "rewritten"],
)
def test_an_allocator_that_is_not_understood_is_refused(binary, tmp_path, empty_cache):
    (tmp_path / "ort.wasm").write_bytes(binary)
    with pytest.raises(WasmError):
        rewritten(tmp_path / "ort.wasm")
    assert not list(empty_cache.glob("profiling/*"))


def test_only_blocks_that_come_or_go_are_counted(tmp_path, empty_cache):
    (tmp_path / "ort.wasm").write_bytes(build([MALLOC, FREE]))
    script = """
        const { exports: e } = new WebAssembly.Instance(new WebAssembly.Module(fs.readFileSync(process.argv[1])));
        const given = [e.f0(24), e.f0(0), e.f0(-8)];
        e.f1(24), e.f1(0);
        console.log(...given, e.ortmem_allocations.value, e.ortmem_frees.value, e.ortmem_bytes.value);
    """
    path = rewritten(tmp_path / "ort.wasm")
    printed = subprocess.run(["node", "-e", script, path], capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["24", "0", "-8", "2", "1", str(24 + 2**32 - 8)]
    written = path.stat().st_mtime_ns
    assert rewritten(tmp_path / "ort.wasm").stat().st_mtime_ns == written


def test_a_real_binary_keeps_every_function_but_the_allocators():
    (binary,) = real_files("1.20.1", "ort-wasm-simd-threaded.wasm").values()
    module = Module.parse(binary)
    assert module.encode() == binary
    found, changed = allocator.find(module), Module.parse(rewrite(module).encode())
    wrapped = [found.malloc, found.free, *found.disposers, *found.resizers]
    assert len(wrapped) == 4
    assert {number for number, body in module.bodies.items() if changed.bodies[number] != body} == set(wrapped)
    assert list(changed.bodies.values())[-4:] == [module.bodies[number] for number in wrapped]


def test_a_name_section_is_believed():
    names = sized(b"name") + b"\0" + sized(sized(b"module")) + b"\1" + sized(vector([b"\1" + sized(b"dlfree")]))
    module = Module.parse(build([MALLOC, FREE], extra={Id.CUSTOM: names}))
    assert symbols(module) == {1: Symbol("dlfree", None, inferred=False)}


@pytest.mark.parametrize("passive", [False, True])
def test_strings_are_found_wherever_their_segment_goes(passive):
    text = b"\0/src/core/tensor.cc\0void onnxruntime::Tensor::Init(int)\0"
    points = b"".join(b"\x41" + unsigned(2048 + text.index(start)) + b"\x1a" for start in (b"/src", b"void"))
    copy = b"\0\x41" + unsigned(2048) + b"\x41\0\x41" + unsigned(len(text)) + b"\xfc\x08\0\0\x0b"
    segment = b"\1" if passive else b"\0\x41" + unsigned(2048) + b"\x0b"
    extra = {Id.DATA: vector([segment + sized(text)])} | ({Id.START: b"\1"} if passive else {})
    module = Module.parse(
        build([(FunctionType(I32, b""), b"\0" + points + b"\x0b"), (FunctionType(b"", b""), copy)], extra=extra)
    )
    assert symbols(module) == {0: Symbol("Tensor::Init", "tensor.cc", inferred=True)}
