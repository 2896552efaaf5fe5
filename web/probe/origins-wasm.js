// Finds which of JavaScript's calls into a wasm module left blocks behind, or did not give back its stack.
//
// A module's exports cannot be wrapped, since the page must get the real functions. So while a leak is explained, the
// inspector calls `enteredWasm()` as each call begins: see `measure/engines/chromium/tracing/wasm_calls.py`. The blocks
// that appear are charged to that call, until a call comes from another place.
{
  const MAX_SPENT_MS = 20_000;
  const MAX_LISTED_EXPORTS = 256;
  ortmemProbe.feeds([]);

  /** @type {WeakMap<WebAssembly.Memory, unknown[] | null>} The functions of its modules. Null if they are too many. */
  const exported = new WeakMap();
  ortmemProbe.on("instance", (/** @type {Instantiated} */ { exports }, /** @type {WebAssembly.Memory} */ memory) => {
    const known = exported.get(memory);
    if (known === null) return;
    const functions = [...(known ?? []), ...Object.values(exports).filter((each) => typeof each === "function")];
    exported.set(memory, functions.length > MAX_LISTED_EXPORTS ? null : functions);
  });

  class Ledger {
    /** @type {number[]} The address and size of each live block, and the index of its stack; -1 for an old one. */
    #blocks = [];
    #stackInUse = 0;
    #hasHeap;
    /** @type {Array<{stack: string, step: number, keptStack?: number}>} */
    stacks = [];

    /** @param {WebAssembly.Memory} memory */
    constructor(memory) {
      this.memory = memory;
      this.#hasHeap = ortmemProbe.heaps().includes(memory);
      this.settle();
    }

    /** Charges what is new to the last call. */
    settle() {
      const [inUse, call] = [ortmemProbe.stackInUse(this.memory) ?? 0, this.stacks.at(-1)];
      if (call) call.keptStack = inUse - this.#stackInUse;
      this.#stackInUse = inUse;
      if (this.#hasHeap) this.#settleBlocks();
    }

    #settleBlocks() {
      const before = this.#blocks;
      /** @type {number[]} */
      const now = [];
      let at = 0;
      ortmemProbe.walk(this.memory, (chunk, size, inUse) => {
        if (!inUse) return;
        while (at < before.length && before[at] < chunk) at += 3;
        now.push(
          chunk,
          size,
          before[at] === chunk && before[at + 1] === size ? before[at + 2] : this.stacks.length - 1,
        );
      });
      this.#blocks = now;
    }

    rows() {
      const rows = this.stacks.map((call) => ({ meter: "wasm_live", what: "wasm block", ...call, count: 0, size: 0 }));
      for (let at = 0; at < this.#blocks.length; at += 3) {
        const row = rows[this.#blocks[at + 2]];
        if (row) Object.assign(row, { count: row.count + 1, size: row.size + this.#blocks[at + 1] });
      }
      // One call may take some of the stack, and the next give it back. Their rows then add up to nothing.
      const onTheStack = this.stacks.map(({ keptStack = 0, ...call }) => ({
        meter: "wasm_stack",
        what: "wasm stack frame",
        ...call,
        count: Math.sign(keptStack),
        size: keptStack,
      }));
      return [...rows, ...onTheStack].filter(({ count }) => count);
    }
  }

  /** @type {Ledger[]} */
  let ledgers = [];
  let lastCaller = "";
  let spent = 0;

  /** @param {number[]} numbers */
  const memoriesOf = (numbers) =>
    ortmemProbe.memoryRows().flatMap(([memory, row]) => (memory && numbers.includes(row.number) ? [memory] : []));

  ortmemProbe.exportsOf = (numbers) => {
    const lists = memoriesOf(numbers).map((memory) => exported.get(memory));
    return lists.includes(null) ? null : lists.flatMap((list) => list ?? []);
  };

  /** @type {{now: Map<string, number>, before: Map<string, number>} | undefined} The calls of each stack in two steps. */
  let calls;
  ortmemProbe.markSearchedStep = () => {
    calls = { now: new Map(), before: calls?.now ?? new Map() };
  };

  ortmemProbe.followBlocks = (numbers) => {
    ledgers = memoriesOf(numbers).map((memory) => new Ledger(memory));
    [lastCaller, spent, calls] = ["", 0, undefined];
  };

  /** Whether this is the last call of a loop, going by the step before. @param {NonNullable<typeof calls>} counts */
  const endsLoop = ({ now, before }) => {
    const stack = ortmemProbe.stack();
    const count = (now.get(stack) ?? 0) + 1;
    now.set(stack, count);
    return count > 1 && count === before.get(stack);
  };

  const chargeCall = () => {
    const lines = ortmemProbe.stack().split("\n");
    const step = ortmemProbe.stepMarks.length;
    const caller = step + lines.slice(lines.findLastIndex((line) => line.includes("wasm-function")) + 1).join();
    if (caller === lastCaller) return false;
    lastCaller = caller;
    const stack = ortmemProbe.reportStack();
    for (const ledger of ledgers) {
      ledger.settle();
      ledger.stacks.push({ stack, step });
    }
    return false;
  };

  const entered = ortmemProbe.guarded(() => (calls ? endsLoop(calls) : ledgers.length > 0 && chargeCall()));
  ortmemProbe.enteredWasm = () => {
    if (spent > MAX_SPENT_MS) return false;
    const began = Date.now();
    const stops = entered();
    spent += Date.now() - began;
    return Boolean(stops);
  };

  ortmemProbe.followedBlocks = () => {
    const followed = ledgers;
    ledgers = [];
    if (spent > MAX_SPENT_MS) return [];
    for (const ledger of followed) ledger.settle();
    return followed.flatMap((ledger) => ledger.rows());
  };
}
