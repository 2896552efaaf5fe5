// Meters the heap in each linear memory, with whichever of the allocators recognises it.
{
  /** @type {WeakMap<WebAssembly.Memory, {allocator: Allocator, state: number}>} */
  const states = new WeakMap();

  /** @type {WeakMap<WebAssembly.Memory, {size: number, asked: number}>} The memories in which no heap has been found yet. */
  let searches = new WeakMap();
  ortmemProbe.on("search-again", () => {
    searches = new WeakMap();
  });

  /** A search takes milliseconds, so it is repeated at doubling intervals until the memory grows. */
  const isSearchDue = (/** @type {WebAssembly.Memory} */ memory) => {
    const size = safe.sizeOf(memory);
    const search = searches.get(memory);
    const asked = search?.size === size ? search.asked + 1 : 1;
    searches.set(memory, { size, asked });
    return (asked & (asked - 1)) === 0;
  };

  /** @param {WebAssembly.Memory} memory */
  const isOrts = (memory) => ortmemProbe.memoryRows().some(([each, row]) => each === memory && row.belongsToOrt);

  /** In another module's memory, data may look like an allocator's state by chance. @param {Allocator} allocator @param {Uint32Array} words @param {number} state */
  const canWalk = (allocator, words, state) => {
    try {
      allocator.walk(words, state, () => {});
      return true;
    } catch {
      return false;
    }
  };

  /** @param {WebAssembly.Memory} memory */
  const findHeap = (memory) => {
    const words = new Uint32Array(safe.bufferOf(memory));
    const known = states.get(memory);
    if (!known && !isSearchDue(memory)) return undefined;
    for (const allocator of known ? [known.allocator] : ortmemProbe.allocators) {
      const state = allocator.recognise(words, known?.state);
      if (state === undefined || !(known || isOrts(memory) || canWalk(allocator, words, state))) continue;
      return states.set(memory, { allocator, state }).get(memory);
    }
    if (known) throw new Error("a heap has changed so that it cannot be recognised");
    return undefined;
  };

  ortmemProbe.heaps = () => ortmemProbe.memories().filter(findHeap);

  ortmemProbe.stateOf = (memory) => findHeap(memory)?.state ?? 0;

  ortmemProbe.walk = (memory, visit) => {
    const heap = findHeap(memory);
    if (!heap) throw new Error("a WebAssembly memory holds no heap that can be recognised");
    return heap.allocator.walk(new Uint32Array(safe.bufferOf(memory)), heap.state, visit);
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
    const { allocator } = /** @type {{allocator: Allocator}} */ (states.get(memory));
    const above = Math.max(0, safe.sizeOf(memory) - top - allocator.footSize);
    const span = heap.live + heap.holes + allocator.topSize(new Uint32Array(safe.bufferOf(memory)), top);
    return { ...heap, top, span, free: heap.holes + above, largest: Math.max(heap.largest, above) };
  };

  ortmemProbe.measureHeap = (memory) => findHeap(memory) && measure(memory);

  // No script runs inside a create or a run, except when malloc grows the memory. So peaks are measured then: the heap
  // holds what is live, and the block that was asked for reaches at least to the memory's old end.
  const PAGE = 65536;
  const OVERGROWTH = 1.2; // Emscripten adds a fifth, unless it needs more
  /** @type {WeakMap<WebAssembly.Memory, number>} The most that was known to be live since the last sample. */
  let peaks = new WeakMap();
  ortmemProbe.observe(WebAssembly.Memory.prototype, "grow", (pages, memory) => {
    if (!isOrts(memory)) return;
    try {
      const [before, after, { live, top }] = [Number(pages) * PAGE, safe.sizeOf(memory), measure(memory)];
      const reached = after > OVERGROWTH * before + PAGE ? after - PAGE : before;
      peaks.set(memory, Math.max(peaks.get(memory) ?? 0, live + Math.max(0, reached - top - PAGE)));
    } catch {
      // The next sample reports a heap that cannot be read.
    }
  });

  const NAMES = ["wasm_live", "wasm_blocks", "wasm_free", "wasm_holes", "wasm_largest_free", "wasm_heap_span"];
  ortmemProbe.meter(NAMES, (peek, sample) => {
    /** @type {Record<string, number>} */
    const totals = {};
    let beyondLive = 0;
    for (const [memory, { number, size, module, madeBy, limit, belongsToOrt }] of ortmemProbe.memoryRows()) {
      // Looking for an allocator that is not there takes too long for a peek.
      const heap = memory && (peek ? states.has(memory) : findHeap(memory)) && measure(memory);
      /** @type {Record<string, number>} */
      const values = heap
        ? { wasm_live: heap.live, wasm_blocks: heap.blocks, wasm_holes: heap.holes }
        : { wasm_opaque: size };
      sample.memories.push({ number, module, made_by: madeBy, limit, belongs_to_ort: Boolean(belongsToOrt), values });
      for (const [name, value] of Object.entries(
        heap ? { ...values, wasm_free: heap.free, wasm_heap_span: heap.span } : values,
      )) {
        totals[name] = (totals[name] ?? 0) + value;
      }
      if (heap) totals.wasm_largest_free = Math.max(totals.wasm_largest_free ?? 0, heap.largest);
      if (heap) beyondLive = Math.max(beyondLive, (peaks.get(memory) ?? 0) - heap.live);
    }
    if (peek) return totals;
    peaks = new WeakMap();
    return beyondLive ? { ...totals, wasm_live_peak: totals.wasm_live + beyondLive } : totals;
  });
}
