// Emscripten's mimalloc, read from outside the module. It takes large regions from emmalloc and allocates inside them.
// So this walks emmalloc's heap, and reports the blocks of mimalloc's pages in place of the regions that hold them.
// Other threads may allocate meanwhile, so no pointer is followed out of its page.
{
  const { emmalloc, mimallocLayouts } = ortmemProbe;
  const REGION_HEADER = 4;
  // A block has no header, but the callers of a heap walk expect a chunk's contents at this offset.
  const HEADER = 8;
  const LIST_FLAGS = 3;
  const MIN_SEGMENT = 1024 * 1024;
  const OWN_REGION = 65536 + 2 * REGION_HEADER;
  const MAX_TORN_SHARE = 0.1;

  /** For each block of the page that was read last, whether it is free. */
  let isFree = new Uint8Array(0);

  /**
   * Marks the blocks on a page's three lists: the free blocks, those freed by the page's own thread, and those freed by
   * other threads. Returns whether the counts add up. The page still counts the last kind as used.
   * @param {Uint32Array} words @param {MimallocPage} page
   */
  const markFree = (words, { start, size, capacity, used, lists }) => {
    // The array has a fixed size, so that the probe's own memory does not grow with the heap.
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
   * Visits a region without pages, which has mimalloc's own records or was taken from emmalloc directly. The region
   * before a segment also includes the unused padding that aligns the segment, which is reported as free.
   * @param {number} region @param {number} length @param {Parameters<Allocator["walk"]>[2]} visit
   */
  const visitOwn = (region, length, visit) => {
    const isLengthened = (region + length + REGION_HEADER) % MIN_SEGMENT === 0 && length > OWN_REGION;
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
        return torn < MAX_TORN_SHARE * whole ? state : undefined;
      },

      walk(words, state, visit) {
        const { top, whole, torn } = walk(words, state, visit);
        if (torn > whole) throw new Error("the heap walk met pages whose blocks do not add up");
        return top;
      },
    });
  }
}
