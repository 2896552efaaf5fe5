// Emscripten's dlmalloc in 32-bit and 64-bit modules, read from outside.
//
// No export points to `malloc_state`, so it is found by its shape. In most builds something else matches that shape
// too, and only one condition rules it out: `least_addr + footprint` lies just past the end of `top`.
//
// Addresses can exceed 2^31, so they are only added or divided, and never used with bitwise operators.
{
  /** How far to search for `malloc_state`. A module may put its stack first, which takes 64 MiB in PGlite 0.2. */
  const STATIC_DATA_BYTES = 128 * 1024 * 1024;
  const IN_USE = 2;

  // The fields of malloc_state, counted in words of `width` bytes.
  const LAYOUTS = [
    { width: 4, topSize: 3, leastAddr: 4, top: 6, magic: 9, footprint: 108, foot: 64 },
    { width: 8, topSize: 2, leastAddr: 3, top: 5, magic: 8, footprint: 107, foot: 96 },
  ];

  for (const { width, foot, ...fields } of LAYOUTS) {
    const stride = width / 4;
    /** @type {(words: Uint32Array, at: number) => number} */
    const read = width === 4 ? (words, at) => words[at] : (words, at) => words[at] + words[at + 1] * 2 ** 32;
    /** @param {Uint32Array} words @param {number} chunk */
    const headOf = (words, chunk) => read(words, chunk / 4 + stride);

    /** @param {Uint32Array} words @param {number} at */
    const isState = (words, at) => {
      const top = read(words, at + stride * fields.top);
      if (top === 0 || top % 8 !== 0) return false;
      const topSize = read(words, at + stride * fields.topSize);
      if (topSize % 8 !== 0 || read(words, at + stride * fields.magic) === 0) return false;
      const least = read(words, at + stride * fields.leastAddr);
      return (
        least > 0 &&
        least <= top &&
        top + topSize <= words.byteLength &&
        headOf(words, top) === topSize + 1 &&
        Math.abs(least + read(words, at + stride * fields.footprint) - top - topSize) <= foot
      );
    };

    ortmemProbe.allocators.push({
      footSize: foot,
      topSize: (words, top) => headOf(words, top) - 1,

      recognise(words, known) {
        if (known !== undefined && isState(words, known)) return known;
        const end = Math.min(words.length - stride * (fields.footprint + 1), STATIC_DATA_BYTES / 4);
        const toTop = stride * fields.top;
        for (let at = 0; at < end; at += stride) {
          if (words[at + toTop] !== 0 && isState(words, at)) return at;
        }
        return undefined;
      },

      walk(words, state, visit) {
        const top = read(words, state + stride * fields.top);
        const least = read(words, state + stride * fields.leastAddr);
        let chunk = Math.ceil(least / (2 * width)) * 2 * width;
        while (chunk < top) {
          const low = words[chunk / 4 + stride];
          const size = low - (low & 7) + (stride === 1 ? 0 : words[chunk / 4 + 3] * 2 ** 32);
          if (!(size >= 4 * width)) break;
          visit(chunk, size, (low & IN_USE) !== 0);
          chunk += size;
        }
        if (chunk !== top) throw new Error("the heap walk did not end on the allocator's top chunk");
        return top;
      },
    });
  }
}
