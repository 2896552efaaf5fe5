"""The probe's walk of mimalloc, in Node.js, on heaps that are laid out here as each version does it."""

import json
import random
import subprocess
from dataclasses import dataclass, field

import pytest

from ortmem.measure import probe

MIB = 2**20
SIZE, STATE, MESSAGES, AREA, ARENA, ARENA_SIZE, SLICE = 32 * MIB, 2048, 4096, 8192, 16 * MIB, 8 * MIB, 32768
OWN_REGION = 65544
WALK = """
const memory = new WebAssembly.Memory({ initial: input.size / 65536 });
const words = new Uint32Array(memory.buffer);
let sample;
for (const changes of input.states) {
  for (const [address, value] of Object.entries(changes)) words[address / 4] = value;
  sample = ortmemProbe.sample();
}
const chunks = [];
if ("wasm_live" in sample.values) ortmemProbe.walk(memory, (...chunk) => chunks.push(chunk));
console.log(JSON.stringify({ ...sample, chunks }));
"""


@dataclass
class Page:
    slice: int
    size: int
    capacity: int
    lists: list[list[int]] = field(default_factory=lambda: [[], [], []])
    """The indices of its free blocks, of those that its thread has freed, and of those that others have."""

    @property
    def used(self):
        return self.capacity - len(self.lists[0]) - len(self.lists[1])

    @property
    def start(self):
        return ARENA + self.slice * SLICE + (3 * self.size if self.size <= 64 else self.size * (self.size <= 512))

    @property
    def heads(self):
        free, local, others = (self.start + self.size * blocks[0] if blocks else 0 for blocks in self.lists)
        return free, local, others | 1

    @property
    def links(self):
        addresses = [[self.start + self.size * index for index in blocks] for blocks in self.lists]
        return {at: following for each in addresses for at, following in zip(each, [*each[1:], 0], strict=False)}

    @property
    def live(self):
        taken = {index for blocks in self.lists for index in blocks}
        return [(self.start + self.size * index, self.size) for index in range(self.capacity) if index not in taken]


def row(address, *values):
    return {address + 4 * index: value for index, value in enumerate(values)}


def segment(records, record_words):
    slices = 4 * MIB // SLICE
    words = {ARENA + 24: 4 * MIB} | row(ARENA + 96, slices, 2, 0, slices, 0x4A8, 2)
    for index in range(2, slices):
        words |= row(ARENA + 116 + 4 * record_words * index, 1, 0, *records.get(index, ()))
    return words


def version_2_1_2(pages):
    def record(page):
        free, local, others = page.heads
        return page.capacity << 16, page.capacity, free, page.used, page.size, local, others

    return segment({page.slice: record(page) for page in pages}, 12)


def version_2_1_7(pages):
    def record(page):
        free, local, others = page.heads
        return page.capacity << 16, page.capacity, free, local, page.used, page.size, page.start, others

    return segment({page.slice: record(page) for page in pages}, 14)


def version_3_0(pages):
    """A record takes the 8 KiB before its blocks here, so that these lie where they do in the other versions."""
    words = row(ARENA, ARENA, ARENA_SIZE)
    for page in pages:
        (free, local, others), counts = page.heads, page.used | page.capacity << 16
        record = ARENA + page.slice * SLICE - 8192
        words |= row(record, 0x4A8, free, counts, page.capacity, local, others, page.size, page.start)
    return words


def version_3_5(pages):
    words = row(ARENA + 3 * SLICE, ARENA, ARENA_SIZE)
    for page in pages:
        (free, local, others), entry = page.heads, ARENA + 76 * page.slice
        record = ARENA + page.slice * SLICE - 8192 if page.size <= 512 else entry
        counts = page.capacity | page.capacity << 16
        words |= row(record, 0, 0x4A8, free, page.used, local, page.size, page.start - record, counts, 0, others)
        words[entry] = record
    return words


VERSIONS = [version_2_1_2, version_2_1_7, version_3_0, version_3_5]


def heap(version, pages, *, message=b"mimalloc: \0\0"):
    """Emmalloc has one region of mimalloc's own, which aligning has lengthened, and then the arena."""
    words, address = {STATE: AREA, AREA + 8: SIZE}, AREA
    words |= row(MESSAGES, *(int.from_bytes(message[at : at + 4], "little") for at in range(0, len(message), 4)))
    ends = [(AREA + 16, True), (ARENA - 4, True), (ARENA + ARENA_SIZE + 4, True), (SIZE - 16, False), (SIZE, True)]
    for end, in_use in ends:
        words |= {address: end - address, end - 4: end - address + (not in_use)}
        address = end
    for page in pages:
        words |= page.links
    return words | version(pages)


def random_pages(seed):
    choices, pages = random.Random(seed), []
    for index in sorted(choices.sample(range(4, 128), 24)):
        size = choices.choice([4, 8, 48, 320, 1024, 5120])
        page = Page(index, size, choices.randint(1, min(200, 20_000 // size)))
        for block in choices.sample(range(page.capacity), choices.randint(0, page.capacity)):
            choices.choice(page.lists).append(block)
        pages.append(page)
    return pages


def walk(*states):
    """The last sample of a memory that goes through some states."""
    script = f"{probe.source()}\nconst input = {json.dumps({'states': states, 'size': SIZE})};{WALK}"
    return json.loads(subprocess.run(["node"], input=script, capture_output=True, text=True, check=True).stdout)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("seed", range(3))
def test_the_blocks_are_visited_exactly_and_in_order(version, seed):
    pages = random_pages(seed)
    sample = walk(heap(version, pages))
    live, chunks = [block for page in pages for block in page.live], sample["chunks"]
    assert [(chunk + 8, size) for chunk, size, in_use in chunks if in_use][1:] == live
    assert sample["values"]["wasm_live"] == OWN_REGION + sum(size for _, size in live)
    assert [chunk + size for chunk, size, _ in chunks[:-1]] == [chunk for chunk, _, _ in chunks[1:]]


@pytest.mark.parametrize("version", VERSIONS)
def test_an_arena_whose_pages_were_given_back_is_free(version):
    emptied = Page(4, 48, 3, [[0, 1], [2], []])
    values = walk(heap(version, [Page(4, 48, 3)]), heap(version, [emptied]))["values"]
    assert values["wasm_live"] == OWN_REGION


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("link", ["itself", "nowhere", "between blocks"])
def test_a_list_that_another_thread_is_changing_costs_only_its_page(version, link):
    torn, others = Page(4, 48, 10, [[0, 1, 2], [], []]), [Page(5, 1024, 4), Page(6, 8, 2)]
    address = {"itself": torn.start, "nowhere": 0xFFFFFFF0, "between blocks": torn.start + 52}[link]
    values = walk(heap(version, [torn, *others]), {torn.start: address})["values"]
    assert values["wasm_live"] == OWN_REGION + 9 * 48 + 4 * 1024 + 2 * 8


@pytest.mark.parametrize("version", VERSIONS)
def test_lists_that_are_encoded_make_the_memory_opaque(version):
    pages = random_pages(0)
    encoded = {at: following ^ 0x5EED5EED for page in pages for at, following in page.links.items()}
    values = walk(heap(version, pages) | encoded)["values"]
    assert (values["wasm_opaque"], "wasm_live" in values) == (SIZE, False)


def test_an_unknown_version_makes_the_memory_opaque():
    values = walk(heap(lambda _: row(ARENA, ARENA, ARENA_SIZE), []))["values"]
    assert (values["wasm_opaque"], "wasm_live" in values) == (SIZE, False)


def test_large_aligned_regions_of_plain_emmalloc_are_read_as_they_are():
    values = walk(heap(lambda _: {}, [], message=b"emmalloc: \0\0"))["values"]
    assert (values["wasm_live"], values["wasm_blocks"]) == (ARENA + ARENA_SIZE + 4 - AREA - 16, 2)
