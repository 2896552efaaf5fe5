// Remembers each heap at the signal "measure": its blocks, and the words that could come to point at new ones.
{
  const PAGE = 65536;
  // Larger blocks are tensors and weights.
  const LARGEST_COPIED = 256 * 1024;
  const MAX_COPIED_BYTES = 256 * 1024 * 1024;
  const MAX_HEAPS = 16; // a renderer has room for only so many memories

  ortmemProbe.feeds([]);

  // The copy goes into a wasm memory of its own, where none of the meters sees it.
  /** @param {number} length */
  const allocate = (length) =>
    new Uint32Array(safe.bufferOf(new WebAssembly.Memory({ initial: Math.ceil((4 * length) / PAGE) })), 0, length);

  /** @type {WeakMap<WebAssembly.Memory, Omit<Baseline, "memory" | "row">>} */
  const baselines = new WeakMap();

  /** @param {WebAssembly.Memory} memory @param {MemoryRow} row */
  const remember = (memory, row) => {
    const words = new Uint32Array(safe.bufferOf(memory));
    let [count, bytes, start] = [0, 0, 0];
    /** @param {number} size */
    const isCopied = (size) => size <= LARGEST_COPIED && bytes + size <= MAX_COPIED_BYTES;
    ortmemProbe.walk(memory, (chunk, size, inUse) => {
      start ||= chunk;
      if (inUse) count++;
      if (inUse && isCopied(size)) bytes += size;
    });
    const room = allocate(3 * count + (start + bytes) / 4);
    const [blocks, places, copy] = [
      room.subarray(0, 2 * count),
      room.subarray(2 * count, 3 * count),
      room.subarray(3 * count),
    ];
    // Pages of zeros, such as most of the stack, are left untouched and so take no memory.
    for (let at = 0; at < start / 4; at++) {
      if (words[at]) copy[at] = words[at];
    }
    [count, bytes] = [0, 0];
    ortmemProbe.walk(memory, (chunk, size, inUse) => {
      if (!inUse) return;
      blocks[2 * count] = chunk;
      blocks[2 * count + 1] = size;
      if (isCopied(size)) {
        places[count] = (start + bytes) / 4;
        for (let i = 0; i < size / 4; i++) copy[places[count] + i] = words[chunk / 4 + 2 + i];
        bytes += size;
      }
      count++;
    });
    baselines.set(memory, { blocks, places, copy, start, sessions: ortmemProbe.ortState(row)?.sessions ?? [] });
  };

  ortmemProbe.on("measure", () => {
    ortmemProbe.emit("search-again");
    for (const [memory, row] of ortmemProbe.memoryRows().slice(0, MAX_HEAPS)) {
      try {
        if (memory) remember(memory, row);
      } catch {
        // The heap meters say why a memory cannot be walked.
      }
    }
  });

  ortmemProbe.baselines = () =>
    ortmemProbe.memoryRows().flatMap(([memory, row]) => {
      const baseline = memory && baselines.get(memory);
      return baseline ? [{ memory, row, ...baseline }] : [];
    });
}
