// Meters the stack that is in use between calls: ort's, and that of other modules.
//
// Emscripten exports a function for the stack pointer, but an optimised build gives that a meaningless name. LLVM keeps
// the pointer in a module's first global, which Chromium's inspector can read: see `chromium/wasm_globals.py`.
{
  const ALIGNMENT = 16;
  const LOWEST_POINTER = 1024;
  /** A page may make a new instance in each step, and the inspector takes up to 50 ms for one. */
  const MAX_ASKED = 8;

  /** @type {WeakMap<WebAssembly.Memory, {pointer?: () => number, base: number}>} */
  const stacks = new WeakMap();
  /** @type {WeakMap<WebAssembly.Instance, WebAssembly.Memory>} */
  const memories = new WeakMap();
  /** @type {Array<WeakRef<WebAssembly.Instance>>} */
  const waiting = [];
  let asked = 0;

  /** @param {Instantiated} made @param {WebAssembly.Memory} memory */
  const findStack = ({ instance, exports }, memory) => {
    if (stacks.has(memory)) return; // a side module shares the stack of the first
    const pointer = exports.emscripten_stack_get_current ?? exports.stackSave;
    stacks.set(memory, { pointer: typeof pointer === "function" ? pointer : undefined, base: 0 });
    if (typeof pointer === "function" || asked === MAX_ASKED || !ortmemProbe.memories().includes(memory)) return;
    asked++;
    memories.set(instance, memory);
    waiting.push(new WeakRef(instance));
    ortmemProbe.note("wants_globals", "yes");
  };
  ortmemProbe.on("instance", findStack);

  /** @param {WebAssembly.Memory | undefined} memory */
  const isOrts = (memory) => ortmemProbe.memoryRows().some(([each, row]) => each === memory && row.belongsToOrt);

  ortmemProbe.nextInstance = () => {
    while (waiting.length) {
      const instance = waiting.pop()?.deref();
      if (instance && !isOrts(memories.get(instance))) return instance;
    }
    ortmemProbe.note("wants_globals", "");
    return undefined;
  };

  ortmemProbe.useGlobals = (instance, globals) => {
    const memory = memories.get(instance);
    const stack = memory && stacks.get(memory);
    if (!stack || globals[0]?.type !== "i32") return;
    // In a module from another compiler, the first global may be anything. It is trusted only while it looks like a
    // stack pointer.
    stack.pointer = () => {
      const value = globals[0].value >>> 0;
      if (value % ALIGNMENT || value < LOWEST_POINTER || value > safe.sizeOf(memory)) stack.pointer = undefined;
      return value;
    };
  };

  ortmemProbe.stackInUse = (memory) => {
    const stack = isOrts(memory) ? undefined : stacks.get(memory);
    const pointer = Number(stack?.pointer?.()) >>> 0;
    if (!stack?.pointer) return undefined;
    // The stack grows down, so its highest pointer so far stands for its base.
    stack.base = Math.max(stack.base, pointer);
    return stack.base - pointer;
  };

  /** @returns {StackInUse[]} */
  const ofOtherModules = () =>
    ortmemProbe.memoryRows().flatMap(([memory, row]) => {
      const used = memory && ortmemProbe.stackInUse(memory);
      return used === undefined ? [] : [{ row, used }];
    });

  ortmemProbe.meter(["wasm_stack"], (_, sample) => {
    const found = [...ortmemProbe.ortStacks(), ...ofOtherModules()];
    for (const { row, used } of found.every(({ row }) => row) ? found : []) {
      const reading = sample.memories.find(({ number }) => number === row?.number);
      if (reading) reading.values.wasm_stack = used;
    }
    return found.length ? { wasm_stack: found.reduce((total, { used }) => total + used, 0) } : {};
  });
}
