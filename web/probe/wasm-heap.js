// Meters the heap in each linear memory, with whichever of the allocators recognises it.
{
  /** @type {WeakMap<WebAssembly.Memory, {allocator: Allocator, state: number}>} */
  const states = new WeakMap();

  /** @param {WebAssembly.Memory} memory */
  const findHeap = (memory) => {
    const words = new Uint32Array(memory.buffer);
    const known = states.get(memory);
    for (const allocator of known ? [known.allocator] : ortmemProbe.allocators) {
      const state = allocator.recognise(words, known?.state);
      if (state !== undefined) return states.set(memory, { allocator, state }).get(memory);
    }
    if (known) throw new Error("a heap has changed so that it cannot be recognised");
    return undefined;
  };

  ortmemProbe.heaps = () => ortmemProbe.memories().filter(findHeap);

  ortmemProbe.walk = (memory, visit) => {
    const heap = findHeap(memory);
    if (!heap) throw new Error("a WebAssembly memory holds no heap that can be recognised");
    return heap.allocator.walk(new Uint32Array(memory.buffer), heap.state, visit);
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
    const above = Math.max(0, memory.buffer.byteLength - top - (states.get(memory)?.allocator.footSize ?? 0));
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
