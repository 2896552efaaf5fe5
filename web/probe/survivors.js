// Compares each heap with its baseline: which sizes of block there are more of,
// and after the signal "read-heap-text", which strings recur in the new blocks. Those may be private.
{
  const HEADER = 8;
  const MAX_LISTED = 64;
  // Larger blocks are tensors and weights, whose bytes spell words by chance.
  const LARGEST_READ = 4096;
  const MAX_BLOCKS_READ = 100_000;
  const TEXT = /[A-Za-z_/][\w./: -]{4,78}\w/g;
  /** @template K @param {Map<K, number>} counts @param {K} key @param {number} change */
  const tally = (counts, key, change) => counts.set(key, (counts.get(key) ?? 0) + change);

  /** @param {WebAssembly.Memory} memory @param {Uint32Array} old */
  const compare = (memory, old) => {
    const bytes = new Uint8Array(safe.bufferOf(memory));
    /** @type {Map<number, number>} */
    const sizes = new Map();
    /** @type {Map<string, number>} */
    const strings = new Map();
    const readsText = ortmemProbe.signals.has("read-heap-text");
    let next = 0;
    let read = 0;
    for (let i = 1; i < old.length; i += 2) tally(sizes, old[i], -1);
    ortmemProbe.walk(memory, (chunk, size, inUse) => {
      if (!inUse) return;
      tally(sizes, size, 1);
      if (!readsText) return;
      while (next < old.length && old[next] < chunk) next += 2;
      if ((old[next] === chunk && old[next + 1] === size) || size > LARGEST_READ || read++ > MAX_BLOCKS_READ) return;
      const found = String.fromCharCode(...bytes.subarray(chunk + HEADER, chunk + size + 4)).match(TEXT);
      for (const text of new Set(found)) {
        if (/[a-z]{3}/.test(text)) tally(strings, text, 1);
      }
    });
    const more = [...sizes].filter(([, count]) => count > 0).sort((a, b) => b[0] * b[1] - a[0] * a[1]);
    const recurring = [...strings].filter(([, count]) => count > 1).sort((a, b) => b[1] - a[1]);
    return { sizes: more.slice(0, MAX_LISTED), strings: recurring.slice(0, MAX_LISTED) };
  };

  ortmemProbe.detail("survivors", () =>
    ortmemProbe.baselines().map(({ memory, row, blocks }) => ({ memory: row.number, ...compare(memory, blocks) })),
  );
}
