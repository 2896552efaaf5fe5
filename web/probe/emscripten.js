// Meters that need the Emscripten module object: live sessions and the wasm stack.
//
// ort keeps that object private and the wasm export names are minified, but the glue code must
// assign the exports to it under their real names. A setter on Object.prototype sees that
// assignment, in any bundle and with no global `ort`.
{
  /** @typedef {{sessions?: Set<number>, stackBase?: number}} ModuleState */
  /** @type {WeakTable<Record<string, any>, ModuleState>} */
  const modules = new ortmemProbe.WeakTable();
  /** @type {WeakSet<Function>} */
  const wrappers = new WeakSet();

  /**
   * Calls `seen` with the result of every call of a module's export.
   * @param {string} name
   * @param {(state: ModuleState, result: any, args: any[]) => void} seen
   */
  const watch = (name, seen) => {
    /** @param {any} value @param {ModuleState} state */
    const wrap = (value, state) => {
      if (typeof value !== "function" || wrappers.has(value)) return value;
      /** @param {any[]} args */
      const wrapper = (...args) => {
        const result = value(...args);
        // ort gets its own promise back: an extra tick would reorder overlapping runs.
        if (result instanceof Promise) {
          result.then(
            (settled) => seen(state, settled, args),
            () => {},
          );
        } else {
          seen(state, result, args);
        }
        return result;
      };
      wrappers.add(wrapper);
      return wrapper;
    };

    Object.defineProperty(Object.prototype, name, {
      configurable: true,
      set(first) {
        const state = modules.get(this) ?? {};
        modules.set(this, state);
        let current = wrap(first, state);
        // The glue replaces an export when it binds it lazily or makes it asynchronous.
        Object.defineProperty(this, name, {
          configurable: true,
          enumerable: true,
          get: () => current,
          set(next) {
            current = wrap(next, state);
          },
        });
      },
    });
  };

  watch("_OrtCreateSession", (state, handle) => {
    state.sessions ??= new Set();
    if (!handle) return;
    state.sessions.add(handle >>> 0);
    ortmemProbe.note("session");
  });
  watch("_OrtReleaseSession", (state, _, [handle]) => state.sessions?.delete(handle >>> 0));
  for (const name of ["_OrtRun", "_OrtRunWithBinding"]) {
    watch(name, (_, status) => status === 0 && ortmemProbe.note("run"));
  }
  // The stack grows down, and ort saves the pointer before it first moves it.
  watch("stackSave", (state, pointer) => {
    state.stackBase = Math.max(state.stackBase ?? 0, pointer >>> 0);
  });

  ortmemProbe.meter(["sessions"], () => ({
    sessions: modules.entries().reduce((total, [, state]) => total + (state.sessions?.size ?? 0), 0),
  }));

  ortmemProbe.meter(["wasm_stack"], () => {
    const started = modules.entries().filter(([module, state]) => state.stackBase && module.stackAlloc);
    if (!started.length) return {};
    let used = 0;
    for (const [module, state] of started) {
      const pointer = module.stackSave() >>> 0;
      used += (state.stackBase ?? pointer) - pointer;
    }
    return { wasm_stack: used };
  });
}
