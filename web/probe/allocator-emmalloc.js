// Emscripten's emmalloc, read from outside the module.
// A static word points to its newest area. An area lies between two sentinels, and the first of those holds the record
// {size, next area, end}; aligning the next block may lengthen it.
// A region has its size in its first word and again in its last, there plus 1 if it is free.
{
  const STATIC_DATA_WORDS = (32 * 1024 * 1024) / 4;
  const SENTINEL = 16;

  /** @param {Uint32Array} words @param {number} at */
  const isSentinel = (words, at) => words[at / 4] === SENTINEL && words[at / 4 + 3] === SENTINEL;

  /** @param {Uint32Array} words @param {number} area */
  const isArea = (words, area) => {
    const [size, older, end] = [words[area / 4], words[area / 4 + 1], words[area / 4 + 2]];
    const isUsed = size >= SENTINEL && words[(area + size) / 4 - 1] === size;
    return isUsed && older < area && end >= area + size + SENTINEL && isSentinel(words, end - SENTINEL);
  };

  /** @type {Allocator} */
  const emmalloc = {
    footSize: SENTINEL,
    topSize: (words, top) => (isSentinel(words, top) ? 0 : words[top / 4]),

    recognise(words, known) {
      if (known !== undefined && isArea(words, words[known])) return known;
      const end = Math.min(words.length, STATIC_DATA_WORDS);
      for (let at = 0; at < end; at++) {
        if (words[at] > 4 * at && words[at] < words.byteLength && isArea(words, words[at])) return at;
      }
      return undefined;
    },

    walk(words, state, visit) {
      const areas = [words[state]];
      for (let older = words[areas[0] / 4 + 1]; older && older < areas[0]; older = words[older / 4 + 1]) {
        areas.unshift(older);
      }
      let region = 0;
      for (const area of areas) {
        const end = words[area / 4 + 2] - SENTINEL;
        for (region = area + words[area / 4]; region < end; region += words[region / 4]) {
          const size = words[region / 4];
          const isFree = words[(region + size) / 4 - 1] - size;
          if (size < SENTINEL || (isFree !== 0 && isFree !== 1)) throw new Error("the heap walk met a broken region");
          if (isFree && region + size === end && area === words[state]) return region;
          visit(region, size, !isFree);
        }
        if (region !== end) throw new Error("the heap walk did not end on the allocator's last region");
      }
      return region;
    },
  };

  const MARK = [..."mimalloc: "].map((letter) => letter.charCodeAt(0));

  /** Whether static data has the start of mimalloc's messages. @param {Uint32Array} words @param {number} state */
  const carriesMimalloc = (words, state) => {
    let oldest = words[state];
    while (words[oldest / 4 + 1] && words[oldest / 4 + 1] < oldest) oldest = words[oldest / 4 + 1];
    const bytes = new Uint8Array(words.buffer, 0, Math.min(oldest, 4 * STATIC_DATA_WORDS));
    for (let at = bytes.indexOf(MARK[0]); at >= 0; at = bytes.indexOf(MARK[0], at + 1)) {
      if (MARK.every((code, index) => bytes[at + index] === code)) return true;
    }
    return false;
  };

  /** @type {WeakMap<Uint32Array, {plain?: number, underMimalloc?: number}>} One search asks several allocators. */
  const searches = new WeakMap();
  /** @param {Uint32Array} words */
  const search = (words) => {
    let found = searches.get(words);
    if (!found) {
      const state = emmalloc.recognise(words);
      found = state !== undefined && carriesMimalloc(words, state) ? { underMimalloc: state } : { plain: state };
      searches.set(words, found);
    }
    return found;
  };

  ortmemProbe.emmalloc = { ...emmalloc, underMimalloc: (words) => search(words).underMimalloc };
  // Under mimalloc, emmalloc's regions stay level while they fill. So such a heap is read as mimalloc's, or not at all.
  ortmemProbe.allocators.push({
    ...emmalloc,
    recognise: (words, known) => (known === undefined ? search(words).plain : emmalloc.recognise(words, known)),
  });
}
