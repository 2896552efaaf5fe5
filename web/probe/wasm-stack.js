// Meters the stack that is in use between calls: ort's, and that of any Emscripten module whose exports have their names.
{
  /** @type {WeakMap<WebAssembly.Memory, {pointer: () => number, base: number}>} */
  const stacks = new WeakMap();
  ortmemProbe.on("instance", (/** @type {Record<string, any>} */ exports, /** @type {WebAssembly.Memory} */ memory) => {
    const pointer = exports.emscripten_stack_get_current ?? exports.stackSave;
    if (typeof pointer === "function" && !stacks.has(memory)) stacks.set(memory, { pointer, base: 0 });
  });

  /** @returns {StackInUse[]} */
  const ofOtherModules = () =>
    ortmemProbe.memoryRows().flatMap(([memory, row]) => {
      const stack = memory && !row.belongsToOrt ? stacks.get(memory) : undefined;
      if (!stack) return [];
      // The stack grows down, so its highest pointer so far stands for its base.
      const pointer = Number(stack.pointer()) >>> 0;
      stack.base = Math.max(stack.base, pointer);
      return [{ row, used: stack.base - pointer }];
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
