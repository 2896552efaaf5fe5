// Emscripten's mimalloc, read from outside the module. It takes large regions from emmalloc and allocates inside them,
// so the walk is emmalloc's, with the blocks of mimalloc's pages in place of the regions that hold those.
// Other threads may allocate meanwhile, so no pointer is followed out of its page.
{
  const { emmalloc, mimallocLayouts } = ortmemProbe;
  const REGION_HEADER = 4;
  // A block has no header, but those who walk a heap look for a chunk's contents this far into it.
  const HEADER = 8;
  const LIST_FLAGS = 3;
  const LEAST_SEGMENT = 1024 * 1024;
  const OWN_REGION = 65536 + 2 * REGION_HEADER;
  const MOST_TORN = 0.1;

  /** For each block of the page that was read last, whether it is free. */
  let isFree = new Uint8Array(0);

  /**
   * Marks the blocks on a page's lists: the free ones, those that its own thread has freed, and those that others have.
   * Returns whether they add up. The page still counts the last kind as used.
   * @param {Uint32Array} words @param {MimallocPage} page
   */
  const markFree = (words, { start, size, capacity, used, lists }) => {
    // Its size is fixed, so that a heap's growth does not show as the probe's.
    if (isFree.length === 0) isFree = new Uint8Array(2 ** 16);
    isFree.fill(0, 0, capacity);
    let isWhole = true;
    const [free, local] = lists.map((list) => {
      let count = 0;
      for (let block = words[list] - (words[list] & LIST_FLAGS); block !== 0; block = words[block / 4], count++) {
        const index = (block - start) / size;
        if (!(index < capacity) || isFree[index] !== 0) {
          isWhole = false;
          break;
        }
        isFree[index] = 1;
      }
      return count;
    });
    return isWhole && used + free + local === capacity;
  };

  /**
   * A region without pages has mimalloc's own records, or was taken from emmalloc directly.
   * Emmalloc lengthens the one before a segment by all that aligning the segment has skipped, which nobody uses.
   * @param {number} region @param {number} length @param {Parameters<Allocator["walk"]>[2]} visit
   */
  const visitOwn = (region, length, visit) => {
    const isLengthened = (region + length + REGION_HEADER) % LEAST_SEGMENT === 0 && length > OWN_REGION;
    visit(region, isLengthened ? OWN_REGION : length, true);
    if (isLengthened) visit(region + OWN_REGION, length - OWN_REGION, false);
  };

  for (const layout of mimallocLayouts) {
    /** @param {Uint32Array} words @param {number} state @param {Parameters<Allocator["walk"]>[2]} visit */
    const walk = (words, state, visit) => {
      let [whole, torn] = [0, 0];
      const top = emmalloc.walk(words, state, (region, length, inUse) => {
        if (!inUse) return visit(region, length, false);
        const end = region + length;
        const pages = layout(words, region + REGION_HEADER, end);
        if (!pages) return visitOwn(region, length, visit);
        let reached = region;
        for (const page of pages.filter(({ used }) => used > 0).sort((a, b) => a.start - b.start)) {
          // What lies inside another page's block only looks like a page.
          if (page.start - HEADER < reached) continue;
          if (markFree(words, page)) whole++;
          else torn++;
          for (let index = 0; index < page.capacity; index++) {
            if (isFree[index]) continue;
            const chunk = page.start + index * page.size - HEADER;
            if (chunk > reached) visit(reached, chunk - reached, false);
            visit(chunk, page.size, true);
            reached = chunk + page.size;
          }
        }
        visit(reached, end - reached, false);
      });
      return { top, whole, torn };
    };

    ortmemProbe.allocators.push({
      footSize: emmalloc.footSize,
      topSize: emmalloc.topSize,

      recognise(words, known) {
        if (known !== undefined) return emmalloc.recognise(words, known);
        const state = emmalloc.underMimalloc(words);
        if (state === undefined) return undefined;
        // The wrong version's fields do not add up, and nor do the encoded lists of a debug build.
        const { whole, torn } = walk(words, state, () => {});
        return torn < MOST_TORN * whole ? state : undefined;
      },

      walk(words, state, visit) {
        const { top, whole, torn } = walk(words, state, visit);
        if (torn > whole) throw new Error("the heap walk met pages whose blocks do not add up");
        return top;
      },
    });
  }
}
