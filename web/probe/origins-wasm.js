// Which of JavaScript's calls into a wasm module left which blocks behind.
//
// A module's exports cannot be wrapped once the page has them. So while a leak is explained, the inspector has a
// breakpoint on each, whose condition is `enteredWasm()`. The blocks that appear until a call comes from another place
// belong to this one.
{
  const MOST_MS = 20_000;

  /** @type {WeakMap<WebAssembly.Memory, unknown[]>} */
  const exported = new WeakMap();
  ortmemProbe.on("instance", (/** @type {Record<string, any>} */ exports, /** @type {WebAssembly.Memory} */ memory) => {
    exported.set(
      memory,
      Object.values(exports).filter((each) => typeof each === "function"),
    );
  });

  class Ledger {
    /** @type {number[]} The address and size of each live block, and the index of its stack; -1 for an old one. */
    #blocks = [];
    /** @type {Array<{stack: string, step: number}>} */
    stacks = [];

    /** @param {WebAssembly.Memory} memory */
    constructor(memory) {
      this.memory = memory;
      this.settle();
    }

    /** Charges the new blocks to the last stack. */
    settle() {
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
      return rows.filter(({ count }) => count);
    }
  }

  /** @type {Ledger[]} */
  let ledgers = [];
  let lastCaller = "";
  let spent = 0;

  ortmemProbe.followBlocks = (numbers) => {
    const rows = ortmemProbe.memoryRows().filter(([, row]) => numbers.includes(row.number));
    ledgers = rows.flatMap(([memory]) => (memory ? [new Ledger(memory)] : []));
    [lastCaller, spent] = ["", 0];
    return ledgers.flatMap(({ memory }) => exported.get(memory) ?? []);
  };

  ortmemProbe.enteredWasm = () => {
    if (spent > MOST_MS) return false;
    const began = Date.now();
    const lines = ortmemProbe.stack().split("\n");
    const step = ortmemProbe.stepMarks.length;
    const caller = step + lines.slice(lines.findLastIndex((line) => line.includes("wasm-function")) + 1).join();
    if (caller !== lastCaller) {
      lastCaller = caller;
      const stack = ortmemProbe.reportStack();
      for (const ledger of ledgers) {
        ledger.settle();
        ledger.stacks.push({ stack, step });
      }
    }
    spent += Date.now() - began;
    return false;
  };

  ortmemProbe.followedBlocks = () => {
    const followed = ledgers;
    ledgers = [];
    if (spent > MOST_MS) return [];
    for (const ledger of followed) ledger.settle();
    return followed.flatMap((ledger) => ledger.rows());
  };
}
