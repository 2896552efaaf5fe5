// Where in each heap the live blocks lie.
{
  const CELLS = 2048;

  /** @param {WebAssembly.Memory} memory @returns {Omit<HeapMap, "source">} */
  const map = (memory) => {
    const size = safe.sizeOf(memory);
    const cell = size / CELLS;
    const used = new Array(CELLS).fill(0);
    /** @type {number | undefined} */
    let start;
    const top = ortmemProbe.walk(memory, (chunk, length, inUse) => {
      start ??= chunk;
      for (let i = Math.floor(chunk / cell); inUse && i * cell < chunk + length; i++) {
        used[i] += Math.min(chunk + length, (i + 1) * cell) - Math.max(chunk, i * cell);
      }
    });
    return { size, cell, start: start ?? top, top, used };
  };

  ortmemProbe.detail("heap_map", () => ortmemProbe.heaps().map(map));
}
