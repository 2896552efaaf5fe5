// Who holds the blocks that a heap has gained since its baseline: a conservative scan for pointers to them.
//
// It starts from the handles of new sessions, and from the words of static data and old blocks that differ from the
// baseline's copy. Unchanged words are left out, since constants and stale values would seem to point nearly everywhere;
// so are the stack and the allocator's own state. A pointer to any part of a block counts, except to its last 8 bytes.
{
  const HEADER = 8;
  const ORT_STACK = 5 * 1024 * 1024;
  const OTHER_STACK = 64 * 1024;
  const LARGEST_SCANNED = 1024 * 1024;
  const MAX_BLOCKS = 4_000_000;
  const STATE_WORDS = 128;

  /** @param {Baseline} baseline */
  const scan = ({ memory, row, blocks: before, places, copy, start, sessions: oldSessions }) => {
    const words = new Uint32Array(safe.bufferOf(memory));
    /** @type {number[]} */
    const chunks = [];
    /** @type {number[]} */
    const sizes = [];
    /** @type {number[]} For each block, its index in the baseline; -1 for a new one. */
    const origins = [];
    let next = 0;
    const top = ortmemProbe.walk(memory, (chunk, size, inUse) => {
      if (!inUse) return;
      if (chunks.length === MAX_BLOCKS) throw new Error("the heap has too many blocks to scan");
      while (next < places.length && before[2 * next] < chunk) next++;
      chunks.push(chunk);
      sizes.push(size);
      origins.push(before[2 * next] === chunk && before[2 * next + 1] === size ? next : -1);
    });
    if (!origins.includes(-1)) return { held: {}, reached_by_globals: 0 };

    /** The block that an address points into. The last 8 bytes are the next chunk's. @param {number} address */
    const blockAt = (address) => {
      if (address < start || address >= top) return -1;
      let [low, high] = [0, chunks.length];
      while (high - low > 1) {
        const middle = (low + high) >>> 1;
        if (chunks[middle] + HEADER <= address) low = middle;
        else high = middle;
      }
      return address >= chunks[low] + HEADER && address < chunks[low] + sizes[low] ? low : -1;
    };

    /**
     * Visits what some addresses lead to, through the blocks that `enter` accepts.
     * @param {number[]} addresses @param {(block: number, address: number) => boolean} enter
     */
    const follow = (addresses, enter) => {
      for (let address = addresses.pop(); address !== undefined; address = addresses.pop()) {
        const block = blockAt(address);
        if (block < 0 || !enter(block, address) || sizes[block] > LARGEST_SCANNED) continue;
        const first = (chunks[block] + HEADER) / 4;
        for (let at = first; at < first + sizes[block] / 4 - 1; at++) {
          if (words[at] >= start && words[at] < top) addresses.push(words[at]);
        }
      }
    };

    /** The words that differ from their copy. @param {number} from @param {number} to @param {number} place */
    const changed = (from, to, place) => {
      const found = [];
      for (let at = from; at < to; at++) {
        if (words[at] !== copy[place + at - from]) found.push(words[at]);
      }
      return found;
    };

    const ort = ortmemProbe.ortState(row);
    const sessions = ort?.sessions ?? [];
    // An old block belongs to a session if a chain of pointers to the starts of blocks leads there from the session.
    const ofSession = new Set();
    follow(
      sessions.filter((handle) => oldSessions.includes(handle)),
      (block, address) => address === chunks[block] + HEADER && ofSession.size < ofSession.add(block).size,
    );

    /** @type {Record<string, number[]>} */
    const roots = {
      global: [],
      unreleased: sessions.filter((handle) => !oldSessions.includes(handle)),
      session: [],
      older: [],
    };
    const stackBase = ort?.stackBase ?? start;
    const state = ortmemProbe.stateOf(memory);
    const skipped = [
      [(stackBase - (ort ? ORT_STACK : OTHER_STACK)) / 4, stackBase / 4 + 16],
      [state - STATE_WORDS * Number(!ort), state + STATE_WORDS],
    ];
    // An old block belongs to a global if static data points at the block's start.
    const ofGlobal = new Set();
    for (let at = 0; at < start / 4; at++) {
      if (words[at] < start || skipped.some(([from, to]) => at >= from && at < to)) continue;
      if (words[at] !== copy[at]) roots.global.push(words[at]);
      const block = blockAt(words[at]);
      if (block >= 0 && words[at] === chunks[block] + HEADER) ofGlobal.add(block);
    }
    origins.forEach((origin, block) => {
      if (origin < 0 || !places[origin]) return;
      const first = (chunks[block] + HEADER) / 4;
      const holder = ofGlobal.has(block) ? "global" : ofSession.has(block) ? "session" : "older";
      for (const word of changed(first, first + sizes[block] / 4 - 1, places[origin])) roots[holder].push(word);
    });

    // A session and a global list may each lead to the other's blocks, so also report separately what the globals
    // reach.
    const reached = new Set();
    follow([...roots.global], (block) => origins[block] < 0 && reached.size < reached.add(block).size);

    /** @type {Map<number, string>} */
    const holders = new Map();
    for (const holder of ["unreleased", "global", "session", "older"]) {
      follow(
        roots[holder],
        (block) => origins[block] < 0 && holders.size < holders.set(block, holders.get(block) ?? holder).size,
      );
    }
    /** @type {Record<string, number>} In bytes. */
    const held = {};
    origins.forEach((origin, block) => {
      if (origin >= 0) return;
      const holder = holders.get(block) ?? "nothing";
      held[holder] = (held[holder] ?? 0) + sizes[block];
    });
    const result = { held, reached_by_globals: reached.size };
    // V8 keeps this function's variables alive while it optimises the function, and the next sample would count them.
    for (const list of [chunks, sizes, origins, ...Object.values(roots)]) list.length = 0;
    for (const table of [ofSession, ofGlobal, reached, holders]) table.clear();
    return result;
  };

  ortmemProbe.detail("holders", () =>
    ortmemProbe.baselines().map((baseline) => ({ memory: baseline.row.number, ...scan(baseline) })),
  );
}
