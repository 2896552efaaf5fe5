// The dlmalloc of Rust's standard library, read from outside the module.
// The compiler orders its fields as it likes, so they are found from the record of its newest segment:
// its base, its size and the next record.
{
  const STATIC_DATA_WORDS = (32 * 1024 * 1024) / 4;
  const PAGE = 65536;
  const IN_USE = 2;
  const FENCEPOST = 7;
  const MIN_CHUNK = 16;
  const TOP_FOOT = 40;
  const NEAR_WORDS = 128;

  /**
   * The addresses near a segment's record that look like its top chunk. There may be several: an empty bin keeps its
   * last pointer, and a chunk that was merged into the top keeps its old header.
   * @param {Uint32Array} words @param {number} at
   */
  const topsOf = (words, at) => {
    const [base, end] = [words[at], words[at] + words[at + 1]];
    if (base === 0 || end % PAGE !== 0 || end <= base || end > words.byteLength || base <= 4 * at) return undefined;
    if (words[(end - TOP_FOOT + 4) / 4] !== TOP_FOOT) return undefined;
    const tops = [];
    for (let near = Math.max(0, at - NEAR_WORDS); near < at + NEAR_WORDS; near++) {
      const top = words[near];
      if (top >= base && top < end && top % 8 === 0 && words[top / 4 + 1] === end - TOP_FOOT - top + 1) tops.push(top);
    }
    return tops.length ? tops : undefined;
  };

  ortmemProbe.allocators.push({
    footSize: TOP_FOOT,
    topSize: (words, top) => words[top / 4 + 1] - 1,

    recognise(words, known) {
      if (known !== undefined && topsOf(words, known)) return known;
      const end = Math.min(words.length - NEAR_WORDS, STATIC_DATA_WORDS);
      for (let at = 0; at < end; at++) {
        if (words[at] !== 0 && topsOf(words, at)) return at;
      }
      return undefined;
    },

    walk(words, state, visit) {
      const tops = topsOf(words, state) ?? [];
      const records = [state];
      while (words[records[0] + 2] && records.length <= words.byteLength / PAGE)
        records.unshift(words[records[0] + 2] / 4);
      let chunk = 0;
      for (const record of records) {
        const end = words[record] + words[record + 1];
        chunk = Math.ceil(words[record] / 8) * 8;
        while (chunk < end && (record === state ? !tops.includes(chunk) : words[chunk / 4 + 1] !== FENCEPOST)) {
          const head = words[chunk / 4 + 1];
          const size = head - (head & 7);
          if (size < MIN_CHUNK) throw new Error("the heap walk did not end on the allocator's top chunk");
          // The record of an older segment lies in a chunk at the segment's end, which is no block of the program's.
          if (chunk + 8 !== 4 * record) visit(chunk, size, (head & IN_USE) !== 0);
          chunk += size;
        }
        if (chunk >= end) throw new Error("the heap walk did not end on the allocator's top chunk");
      }
      return chunk;
    },
  });
}
