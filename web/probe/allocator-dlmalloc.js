// Emscripten's dlmalloc, read from outside the module. docs/method.md explains the layout.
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

  ortmemProbe.allocators.push({
    footSize: TOP_FOOT,

    recognise(words, known) {
      if (known !== undefined && isState(words, known)) return known;
      const end = Math.min(words.length - FOOTPRINT, STATIC_DATA_WORDS);
      for (let at = 0; at < end; at++) {
        if (isState(words, at)) return at;
      }
      return undefined;
    },

    walk(words, state, visit) {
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
    },
  });
}
