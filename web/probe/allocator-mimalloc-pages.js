// Where each version of mimalloc keeps its pages in a 32-bit module. A page is a row of blocks of one size.
//
// Pages are found by their shape, because the threads' queues lack the pages of threads that have ended. A page that
// was given back leaves its record behind, but that record says that none of its blocks is used.
{
  const MIN_SLICE = 8 * 1024;
  const LOW = 0xffff;
  /** @param {number} address @param {number} step */
  const alignUp = (address, step) => Math.ceil(address / step) * step;

  /** @param {MimallocPage} page @param {number} reserved @param {number} from @param {number} to */
  const fits = ({ start, size, capacity, used }, reserved, from, to) =>
    size > 0 &&
    size % 4 === 0 &&
    start % 4 === 0 &&
    used <= capacity &&
    capacity <= reserved &&
    reserved > 0 &&
    start >= from &&
    start + reserved * size <= to;

  // Version 2 divides a segment into slices, and has a record for each slice in the segment's header. A build may
  // change the sizes of segments and of slices.
  const MIN_SEGMENT = 1024 * 1024;
  const SEGMENT_SIZE_FIELD = 6;
  const MAX_HEADER_WORDS = 48; // how far into a segment its first record is looked for

  /**
   * Finds the slice records in a segment's header. They come after three counts: all slices, the header's own slices,
   * and the records. The first record describes the header itself.
   * @param {Uint32Array} words @param {number} at
   */
  const headerOf = (words, at) => {
    const size = words[at + SEGMENT_SIZE_FIELD];
    if (size === 0 || size % MIN_SLICE !== 0) return undefined;
    for (let first = at + SEGMENT_SIZE_FIELD + 6; first < at + MAX_HEADER_WORDS; first++) {
      const [slices, own, records] = [words[first - 5], words[first - 4], words[first - 2]];
      const areCounts = own > 0 && own < records && records <= slices && words[first] === own;
      if (areCounts && (size / slices) % MIN_SLICE === 0) return { first, own, records, sliceSize: size / slices };
    }
    return undefined;
  };

  /**
   * @param {number} recordWords
   * @param {(words: Uint32Array, at: number, slice: number) => Omit<MimallocPage, "capacity">} read
   * @returns {MimallocLayout}
   */
  const inSegments = (recordWords, read) => (words, from, to) => {
    /** @type {MimallocPage[] | undefined} */
    let pages;
    for (let segment = alignUp(from, MIN_SEGMENT); segment < to; segment += MIN_SEGMENT) {
      const header = headerOf(words, segment / 4);
      if (!header) continue;
      const { first, own, records, sliceSize } = header;
      pages ??= [];
      for (let index = own, count = 1; index < records && count > 0; index += count) {
        const [at, slice] = [first + index * recordWords, segment + index * sliceSize];
        const page = { ...read(words, at, slice), capacity: words[at + 2] >>> 16 };
        count = words[at];
        if (fits(page, words[at + 3] & LOW, slice, Math.min(to, slice + count * sliceSize))) pages.push(page);
      }
    }
    return pages;
  };

  const version212 = inSegments(12, (words, at, slice) => {
    const size = words[at + 6];
    // No field says where the blocks start. Small ones are moved up so that pages do not share cache lines.
    const start = slice + (size <= 64 ? 3 * size : size <= 512 ? size : 0);
    return { start, size, used: words[at + 5], lists: [at + 4, at + 7, at + 8] };
  });

  const version217 = inSegments(14, (words, at) => ({
    start: words[at + 8],
    size: words[at + 7],
    used: words[at + 6] & LOW,
    lists: [at + 4, at + 5, at + 9],
  }));

  // Version 3 takes its pages from arenas, or one by one from emmalloc.
  const MIN_ARENA = 1024 * 1024;
  const MAX_START_OFFSET = 128 * 1024; // from a page's record to its first block
  const MAX_ARENA_OFFSET = 1024 * 1024; // from a table to its arena's record

  /**
   * An arena's record begins with the address and size that it was given.
   * @param {Uint32Array} words @param {number} at @param {number} from @param {number} to
   */
  const isArena = (words, at, from, to) =>
    words[at] === from && words[at + 1] >= MIN_ARENA && words[at + 1] <= to - from;

  /** @type {MimallocLayout} A page begins with its record. */
  const version30 = (words, from, to) => {
    /** @type {MimallocPage[] | undefined} */
    let pages;
    for (let slice = alignUp(from, MIN_SLICE); slice < to; slice += MIN_SLICE) {
      const at = slice / 4;
      if (isArena(words, at, from, to)) pages ??= [];
      const [start, size] = [words[at + 7], words[at + 6]];
      if (start <= slice || start > slice + MAX_START_OFFSET) continue;
      const [used, capacity] = [words[at + 2] & LOW, words[at + 2] >>> 16];
      const page = { start, size, used, capacity, lists: [at + 1, at + 4, at + 5] };
      if (!fits(page, words[at + 3] & LOW, slice, to)) continue;
      pages ??= [];
      pages.push(page);
      if (used) slice = alignUp(start + capacity * size, MIN_SLICE) - MIN_SLICE;
    }
    return pages;
  };

  const TABLE_ALIGNMENT = 16 * 1024 * 1024;
  const TABLE_ENTRIES = 1024;
  const ENTRY_BYTES = 76;

  /**
   * Aligned tables have an entry for each slice, which points to the record of its page.
   * That is the page's first entry, or the start of the slice if its blocks are small.
   * @type {MimallocLayout}
   */
  const version35 = (words, from, to) => {
    /** @type {MimallocPage[] | undefined} */
    let pages;
    for (let table = alignUp(from, TABLE_ALIGNMENT); table < to; table += TABLE_ALIGNMENT) {
      for (let slice = table; slice < table + MAX_ARENA_OFFSET && !pages; slice += MIN_SLICE) {
        if (isArena(words, slice / 4, from, to)) pages = [];
      }
      for (let entry = table; entry < table + TABLE_ENTRIES * ENTRY_BYTES; entry += ENTRY_BYTES) {
        const record = words[entry / 4];
        const at = record / 4;
        if (record < from || record >= to || (record !== entry && record % MIN_SLICE !== 0)) continue;
        const [start, size] = [record + words[at + 6], words[at + 5]];
        const page = {
          start,
          size,
          used: words[at + 3],
          capacity: words[at + 7] & LOW,
          lists: [at + 2, at + 4, at + 9],
        };
        if (!fits(page, words[at + 7] >>> 16, record, to)) continue;
        pages ??= [];
        pages.push(page);
      }
    }
    return pages;
  };

  ortmemProbe.mimallocLayouts = [version35, version30, version217, version212];
}
