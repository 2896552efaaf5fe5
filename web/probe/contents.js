// For each wasm memory whose heap cannot be walked: which of its pages have changed since the signal "measure".
// If none has, nothing can have been allocated in it.
{
  const PAGE = 65536;
  ortmemProbe.feeds([]);

  /** @type {WeakMap<WebAssembly.Memory, string>} */
  const baselines = new WeakMap();

  /**
   * The checksums of a memory's pages. They are one string, since a buffer would count among the page's ArrayBuffers.
   * @param {WebAssembly.Memory} memory
   */
  const checksums = (memory) => {
    const bytes = new Uint8Array(safe.bufferOf(memory));
    const pages = Array.from({ length: bytes.length / PAGE }, (_, page) =>
      bytes.subarray(page * PAGE, (page + 1) * PAGE),
    );
    return pages.map(ortmemProbe.crc32).join();
  };

  const unwalked = () => {
    const heaps = ortmemProbe.heaps();
    return ortmemProbe
      .memoryRows()
      .flatMap(([memory, row]) => (memory && !heaps.includes(memory) ? [{ memory, row }] : []));
  };

  ortmemProbe.on("measure", () => {
    for (const { memory } of unwalked()) baselines.set(memory, checksums(memory));
  });

  ortmemProbe.detail("contents", () =>
    unwalked().flatMap(({ memory, row }) => {
      const before = baselines.get(memory)?.split(",");
      if (!before) return [];
      const blank = ortmemProbe.crc32(new Uint8Array(PAGE));
      const now = checksums(memory).split(",");
      const changed = now.flatMap((sum, page) => (sum === (before[page] ?? blank) ? [] : [before[page] ?? blank]));
      const newlyUsed = changed.filter((old) => old === blank);
      return [{ memory: row.number, changed: PAGE * changed.length, newly_used: PAGE * newlyUsed.length }];
    }),
  );
}
