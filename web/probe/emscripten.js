// Meters that need the Emscripten module object: live sessions and the wasm stack.
//
// ort keeps that object private and the wasm export names are minified, but the glue code must
// assign the exports to it under their real names. A setter on Object.prototype sees that
// assignment, in any bundle and with no global `ort`.
{
  /** @typedef {{sessions?: Map<number, ReturnType<Probe["remember"]>>, stackBase?: number}} ModuleState */
  /** @type {WeakTable<Record<string, any>, ModuleState>} */
  const modules = new ortmemProbe.WeakTable();
  /** @type {WeakSet<Function>} */
  const wrappers = new WeakSet();
  const OTHER_ENTRIES = `Init CreateSessionOptions AppendExecutionProvider AddFreeDimensionOverride AddSessionConfigEntry
    GetInputOutputMetadata GetInputName GetOutputName CreateTensor GetTensorData CreateRunOptions AddRunConfigEntry
    CreateBinding BindInput BindOutput EndProfiling`;

  /**
   * Tells the allocation tracer for how long a call lasts.
   * @param {string} activity
   * @param {() => any} call
   */
  const announced = (activity, call) => {
    const leave = () => ortmemProbe.emit("activity", activity, -1);
    ortmemProbe.emit("activity", activity, 1);
    let result;
    try {
      result = call();
      return result;
    } finally {
      if (result instanceof Promise) result.then(leave, leave);
      else leave();
    }
  };

  /**
   * Calls `seen` with the result of every call of a module's export.
   * @param {string} name
   * @param {(state: ModuleState, result: any, args: any[]) => void} seen
   * @param {string} [activity]
   */
  const watch = (name, seen, activity) => {
    /** @param {any} value @param {ModuleState} state */
    const wrap = (value, state) => {
      if (typeof value !== "function" || wrappers.has(value)) return value;
      /** @param {any[]} args */
      const wrapper = (...args) => {
        const traced = activity && ortmemProbe.cues.has("trace");
        const result = traced ? announced(activity, () => value(...args)) : value(...args);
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
      // On a stack, this says which export the wasm frames above it were entered by.
      return Object.defineProperty(wrapper, "name", { value: name });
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

  /** @param {ModuleState} state @param {number} handle */
  const created = (state, handle) => {
    state.sessions ??= new Map();
    if (!handle || state.sessions.has(handle >>> 0)) return;
    // A page's sessions get their stacks from the runner, which is nearer to the caller.
    const count = globalThis.document ? undefined : ortmemProbe.remember("sessions", 0);
    count?.(1);
    state.sessions.set(handle >>> 0, count);
    ortmemProbe.note("session");
  };
  watch("_OrtCreateSession", created, "create");
  watch("_OrtReleaseSession", (state, _, [handle]) => {
    state.sessions?.get(handle >>> 0)?.(-1);
    state.sessions?.delete(handle >>> 0);
  });
  for (const name of ["_OrtRun", "_OrtRunWithBinding"]) {
    watch(name, (_, status) => status === 0 && ortmemProbe.note("run"), "run");
  }
  // The stack grows down, and ort saves the pointer before it first moves it.
  watch("stackSave", (state, pointer) => {
    state.stackBase = Math.max(state.stackBase ?? 0, pointer >>> 0);
  });

  ortmemProbe.on("trace", () => {
    for (const name of OTHER_ENTRIES.split(/\s+/)) watch(`_Ort${name}`, () => {});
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
