// Walks Emscripten's dlmalloc heap from outside the module. docs/method.md explains the layout.
// Addresses pass 2^31, so they are only ever added, divided or shifted with >>>.
{
  // Fields of dlmalloc's malloc_state, as indices of 32-bit words.
  const TOP_SIZE = 3;
  const LEAST_ADDR = 4;
  const TOP = 6;
  const MAGIC = 9;
  const FOOTPRINT = 108;
  const STATIC_DATA_WORDS = (32 * 1024 * 1024) / 4;
  const IN_USE = 2;
  const MIN_CHUNK = 16;
  const TOP_FOOT = 64;

  /** @type {WeakMap<WebAssembly.Memory, number>} */
  const states = new WeakMap();

  /** @param {Uint32Array} words @param {number} at */
  const isState = (words, at) => {
    const top = words[at + TOP];
    if (top === 0 || (top & 7) !== 0) return false;
    const topSize = words[at + TOP_SIZE];
    if ((topSize & 7) !== 0 || words[at + MAGIC] === 0) return false;
    const least = words[at + LEAST_ADDR];
    return (
      least > 0 &&
      least <= top &&
      top + topSize <= words.byteLength &&
      words[(top >>> 2) + 1] === topSize + 1 &&
      Math.abs(least + words[at + FOOTPRINT] - top - topSize) <= TOP_FOOT
    );
  };

  /** @param {WebAssembly.Memory} memory @returns {number | undefined} */
  const findState = (memory) => {
    const words = new Uint32Array(memory.buffer);
    const known = states.get(memory);
    if (known !== undefined && isState(words, known)) return known;
    const end = Math.min(words.length - FOOTPRINT, STATIC_DATA_WORDS);
    for (let at = 0; at < end; at++) {
      if (isState(words, at)) {
        states.set(memory, at);
        return at;
      }
    }
    if (known !== undefined) throw new Error("a dlmalloc heap has changed so that it cannot be recognised");
    return undefined;
  };

  ortmemProbe.heaps = () => ortmemProbe.memories().filter((memory) => findState(memory) !== undefined);

  ortmemProbe.walk = (memory, visit) => {
    const words = new Uint32Array(memory.buffer);
    const state = findState(memory);
    if (state === undefined) throw new Error("a WebAssembly memory holds no dlmalloc heap");
    const top = words[state + TOP];
    let chunk = Math.ceil(words[state + LEAST_ADDR] / 8) * 8;
    while (chunk < top) {
      const head = words[(chunk >>> 2) + 1];
      const size = head - (head & 7);
      if (size < MIN_CHUNK) break;
      visit(chunk, size, (head & IN_USE) !== 0);
      chunk += size;
    }
    if (chunk !== top) throw new Error("the heap walk did not end on the allocator's top chunk");
    return top;
  };

  /** @param {WebAssembly.Memory} memory */
  const measure = (memory) => {
    const heap = { live: 0, blocks: 0, holes: 0, largest: 0 };
    const top = ortmemProbe.walk(memory, (_, size, inUse) => {
      if (inUse) {
        heap.live += size;
        heap.blocks++;
      } else {
        heap.holes += size;
        if (size > heap.largest) heap.largest = size;
      }
    });
    // The top chunk extends to the end of linear memory without the memory having to grow.
    const above = Math.max(0, memory.buffer.byteLength - top - TOP_FOOT);
    return { ...heap, free: heap.holes + above, largest: Math.max(heap.largest, above) };
  };

  const NAMES = ["wasm_live", "wasm_blocks", "wasm_free", "wasm_holes", "wasm_largest_free"];
  ortmemProbe.meter(NAMES, (peek) => {
    // Looking for an allocator that is not there takes too long for a peek.
    const walkable = peek ? ortmemProbe.memories().filter((memory) => states.has(memory)) : ortmemProbe.heaps();
    const others = ortmemProbe.memories().filter((memory) => !walkable.includes(memory));
    const opaque = others.length ? { wasm_opaque: others.reduce((sum, { buffer }) => sum + buffer.byteLength, 0) } : {};
    const heaps = walkable.map(measure);
    if (!heaps.length) return opaque;
    /** @param {keyof ReturnType<typeof measure>} field */
    const sum = (field) => heaps.reduce((total, heap) => total + heap[field], 0);
    return {
      ...opaque,
      wasm_live: sum("live"),
      wasm_blocks: sum("blocks"),
      wasm_free: sum("free"),
      wasm_holes: sum("holes"),
      wasm_largest_free: Math.max(...heaps.map((heap) => heap.largest)),
    };
  });
}
