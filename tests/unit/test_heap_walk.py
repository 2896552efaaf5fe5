"""The probe's heap walker, in Node.js, on heaps that are laid out here."""

import json
import random
import subprocess

import pytest

from ortmem.measure import probe

SIZE, STATE, START, FOOT = 2**18, 2048, 8192, 40
WALK = """
const memory = new WebAssembly.Memory({ initial: input.size / 65536 });
const words = new Uint32Array(memory.buffer);
for (const [address, value] of Object.entries(input.words)) words[address / 4] = value;
if (input.later) ortmemProbe.sample();
for (const [address, value] of Object.entries(input.later ?? {})) words[address / 4] = value;
console.log(JSON.stringify(ortmemProbe.sample()));
"""


def heap(chunks, *, start=START, size=SIZE):
    """The words of a dlmalloc heap with these (size, in use) chunks, by address."""
    words, address = {}, start
    for length, in_use in chunks:
        words[address + 4] = length | 1 | (2 if in_use else 0)
        address += length
    top_size = size - address - FOOT
    fields = {3: top_size, 4: start, 6: address, 9: 0x5EED, 108: size - start}
    return words | {address + 4: top_size | 1} | {STATE + 4 * index: value for index, value in fields.items()}


def walk(words, size=SIZE, later=None):
    """The sample of a memory. With `later`, it is the second one, after those words have been written too."""
    script = f"{probe.source()}\nconst input = {json.dumps({'words': words, 'size': size, 'later': later})};{WALK}"
    return json.loads(subprocess.run(["node"], input=script, capture_output=True, text=True, check=True).stdout)


@pytest.mark.parametrize("seed", range(3))
def test_a_heap_is_summed_exactly(seed):
    choices = random.Random(seed)
    chunks = [(8 * choices.randint(2, 100), choices.random() < 0.7) for _ in range(300)]
    live, holes = ([size for size, in_use in chunks if in_use == wanted] for wanted in (True, False))
    values = walk(heap(chunks))["values"]
    assert (values["wasm_live"], values["wasm_blocks"], values["wasm_holes"]) == (sum(live), len(live), sum(holes))
    assert values["wasm_largest_free"] == SIZE - START - sum(live) - sum(holes) - 64
    assert values["wasm_free"] == sum(holes) + values["wasm_largest_free"]


def test_addresses_and_sizes_past_two_gib():
    chunks = [(2**31 + 16, True), (2**20, False), (24, True)]
    values = walk(heap(chunks, size=2**31 + 2**21), size=2**31 + 2**21)["values"]
    assert (values["wasm_live"], values["wasm_blocks"], values["wasm_largest_free"]) == (2**31 + 40, 2, 2**20)


def test_a_state_behind_a_large_stack_is_found():
    offset, size = 2**26, 2**26 + SIZE
    words = heap([(64, True)] * 5, start=offset + START, size=size)
    moved = {address + offset * (address < START): value for address, value in words.items()}
    assert walk(moved, size=size)["values"]["wasm_live"] == 5 * 64


@pytest.mark.parametrize("header", [0, 8 | 3, 4096 | 3])
def test_a_walk_that_misses_the_top_chunk_gives_no_figure(header):
    sample = walk(heap([(64, True)] * 5), later={START + 64 + 4: header})
    assert "wasm_live" not in sample["values"]
    assert "did not end on" in sample["failed"]["wasm_live"]


@pytest.mark.parametrize(("field", "value"), [(9, 0), (108, 4096), (3, 8)])
def test_what_only_resembles_the_allocators_state_is_opaque(field, value):
    values = walk(heap([(64, True)]) | {STATE + 4 * field: value})["values"]
    assert (values["wasm_opaque"], "wasm_live" in values) == (SIZE, False)


def test_a_state_whose_heap_could_never_be_walked_is_opaque():
    """Go's memory has words that pass for one."""
    sample = walk(heap([(64, True)] * 5) | {START + 64 + 4: 0})
    assert (sample["values"]["wasm_opaque"], "wasm_live" in sample["values"], sample["failed"]) == (SIZE, False, {})


def wide_heap(chunks):
    """The same with 64-bit words, of which only the low halves are written."""
    words, address = {}, START
    for length, in_use in chunks:
        words[address + 8] = length | 1 | (2 if in_use else 0)
        address += length
    top_size = SIZE - address - 80
    fields = {2: top_size, 3: START, 5: address, 8: 0x5EED, 107: SIZE - START}
    return words | {address + 8: top_size | 1} | {STATE + 8 * index: value for index, value in fields.items()}


def emmalloc_heap(chunks, first_sentinel=48):
    words, address = {STATE: START, START + 8: SIZE}, START
    rest = SIZE - START - first_sentinel - sum(length for length, _ in chunks) - 16
    for length, in_use in [(first_sentinel, True), *chunks, (rest, False), (16, True)]:
        words |= {address: length, address + length - 4: length + (not in_use)}
        address += length
    return words


@pytest.mark.parametrize("layout", [wide_heap, emmalloc_heap])
@pytest.mark.parametrize("seed", range(2))
def test_the_other_allocators_are_summed_exactly(layout, seed):
    choices = random.Random(seed)
    chunks = [(16 * choices.randint(2, 50), choices.random() < 0.7) for _ in range(300)]
    live, holes = ([size for size, in_use in chunks if in_use == wanted] for wanted in (True, False))
    values = walk(layout(chunks))["values"]
    assert (values["wasm_live"], values["wasm_blocks"], values["wasm_holes"]) == (sum(live), len(live), sum(holes))


def test_a_broken_region_of_emmalloc_gives_no_figure():
    sample = walk(emmalloc_heap([(64, True)] * 5), later={START + 48 + 64: 72})
    assert "broken region" in sample["failed"]["wasm_live"]


def rust_heap(chunks, stale_tops=()):
    """Rust's dlmalloc. Each of `stale_tops` was the top once, and an empty bin still points to it."""
    words, address = {STATE: START, STATE + 4: SIZE - START, SIZE - FOOT + 4: FOOT}, START
    for length, in_use in chunks:
        words[address + 4] = length | 1 | (2 if in_use else 0)
        address += length
    for index, top in enumerate([*stale_tops, address]):
        words |= {STATE + 16 + 4 * index: top, top + 4: (SIZE - FOOT - top) | 1}
    return words


@pytest.mark.parametrize("stale_tops", [(), (START + 4096,), (START + 80,), (START + 80, START + 4096)])
def test_a_former_top_chunk_of_rust_is_not_taken_for_the_top(stale_tops):
    values = walk(rust_heap([(64, True), (128, False), (32, True)], stale_tops))["values"]
    assert (values["wasm_live"], values["wasm_blocks"], values["wasm_holes"]) == (96, 2, 128)


@pytest.mark.parametrize("header", [0, 7, 4096 | 3])
def test_a_walk_that_misses_the_top_chunk_of_rust_gives_no_figure(header):
    sample = walk(rust_heap([(64, True)] * 5), later={START + 64 + 4: header})
    assert "did not end on" in sample["failed"]["wasm_live"]
