// Meters that need the Emscripten module object: live sessions and the wasm stack.
//
// ort keeps that object private and the wasm export names are minified, but the glue code must
// assign the exports to it under their real names. A setter on Object.prototype sees that
// assignment, in any bundle and with no global `ort`.
{
  /** @typedef {{sessions?: Map<number, () => void>, stackBase?: number, row?: MemoryRow, module?: WeakRef<object>}} ModuleState */
  /** @type {WeakTable<Record<string, any>, ModuleState>} */
  const modules = new ortmemProbe.WeakTable();
  /** @type {WeakSet<Function>} */
  const wrappers = new WeakSet();
  const SESSION_ENTRIES = "AppendExecutionProvider AddFreeDimensionOverride AddSessionConfigEntry BindInput";
  const OTHER_ENTRIES = `Init GetInputOutputMetadata GetInputName GetOutputName GetTensorData CreateRunOptions
    AddRunConfigEntry CreateBinding EndProfiling`;

  let callsUnderWay = 0;
  let failedCalls = 0;
  ortmemProbe.isInsideOrt = () => callsUnderWay > 0;

  const failed = () => {
    failedCalls++;
    ortmemProbe.origin("failed_calls", { what: "failed call" });
  };

  /**
   * Keeps track of for how long a create or a run lasts, and whether it throws.
   * @param {string} activity
   * @param {() => any} call
   */
  const announced = (activity, call) => {
    /** @param {number} change */
    const move = (change) => {
      callsUnderWay += change;
      if (ortmemProbe.cues.has("trace") || ortmemProbe.cues.has("stop-at-peaks")) {
        ortmemProbe.emit("activity", activity, change);
      }
    };
    const task = ortmemProbe.cues.has("follow-work") ? ortmemProbe.work.start(`ort ${activity}`) : undefined;
    const leave = () => {
      move(-1);
      ortmemProbe.work.end(task);
    };
    /** @param {unknown} thrown */
    const fail = (thrown) => {
      // The page may catch it, and then nothing else says why its work never ended.
      if (task)
        ortmemProbe.note("ort_error", (typeof thrown === "number" && ortmemProbe.explain(thrown)) || `${thrown}`);
      failed();
      leave();
    };
    move(1);
    try {
      const result = call();
      if (result instanceof Promise) result.then(leave, fail);
      else leave();
      return result;
    } catch (error) {
      fail(error);
      throw error;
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
        const returned = ortmemProbe.aroundOrt?.(name, state.module?.deref(), args);
        /** @param {any} result */
        const ended = (result) => {
          returned?.(result);
          seen(state, result, args);
        };
        let result;
        try {
          result = activity ? announced(activity, () => value(...args)) : value(...args);
        } catch (error) {
          returned?.(undefined);
          throw error;
        }
        // ort gets its own promise back: an extra tick would reorder overlapping runs.
        if (result instanceof Promise) result.then(ended, () => returned?.(undefined));
        else ended(result);
        return result;
      };
      wrappers.add(wrapper);
      // On a stack, this says which export the wasm frames above it were entered by.
      return Object.defineProperty(wrapper, "name", { value: name });
    };

    Object.defineProperty(Object.prototype, name, {
      configurable: true,
      set(first) {
        const state = modules.get(this) ?? { module: new WeakRef(this) };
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
    if (!handle) failed();
    if (!handle || state.sessions.has(handle >>> 0)) return;
    // A workload's sessions get their stacks from the runner, which is nearer to the caller.
    const count = ortmemProbe.cues.has("runner-traces") ? undefined : ortmemProbe.remember("sessions", 0);
    const end = ortmemProbe.origin("sessions", { what: "InferenceSession" });
    count?.(1);
    state.sessions.set(handle >>> 0, () => {
      count?.(-1);
      end?.();
    });
    if (!("session" in ortmemProbe.facts)) ortmemProbe.emit("first-session");
    ortmemProbe.note("session");
  };
  // The sizes of what runs are given. ort keeps some things for each size that it has seen.
  const MANY_SIZES = 8;
  const inputs = { next: 0, last: 0, sizes: new Set(), hasShrunk: false };
  const ran = () => {
    ortmemProbe.note("run");
    if (!inputs.next) return; // the glue code may wrap an export, which is then seen twice
    inputs.hasShrunk ||= inputs.next < inputs.last;
    inputs.last = inputs.next;
    inputs.next = 0;
    if (inputs.sizes.size < MANY_SIZES) inputs.sizes.add(inputs.last);
    else ortmemProbe.note("input_sizes", inputs.hasShrunk ? "vary" : "grow");
  };

  /** Marks the memory of each module that has ort's exports. */
  const findMemories = () => {
    for (const [module, state] of modules.entries()) {
      if (state.row || !module._OrtCreateSession) continue;
      state.row = ortmemProbe.memoryRows().find(([memory]) => memory && memory.buffer === module.HEAPU8?.buffer)?.[1];
      if (state.row) state.row.belongsToOrt = true;
    }
  };
  ortmemProbe.ortState = (row) => {
    const state = modules.entries().find(([, each]) => each.row === row)?.[1];
    return state && { sessions: [...(state.sessions?.keys() ?? [])], stackBase: state.stackBase };
  };

  watch("_OrtCreateSession", created, "create");
  watch("_OrtReleaseSession", (state, _, [handle]) => {
    state.sessions?.get(handle >>> 0)?.();
    state.sessions?.delete(handle >>> 0);
  });
  for (const name of ["_OrtRun", "_OrtRunWithBinding"]) {
    watch(name, (_, status) => (status === 0 ? ran() : failed()), "run");
  }
  watch("_OrtCreateSessionOptions", (_, __, [, , hasPatterns]) => {
    if (hasPatterns) ortmemProbe.note("memory_patterns");
    findMemories();
  });
  watch("_OrtCreateTensor", (_, __, [, , bytes]) => {
    inputs.next += Number(bytes);
  });
  watch("_OrtBindOutput", () => ortmemProbe.note("bound_outputs"));
  // The stack grows down, and ort saves the pointer before it first moves it.
  watch("stackSave", (state, pointer) => {
    state.stackBase = Math.max(state.stackBase ?? 0, pointer >>> 0);
  });

  /** @param {string} names */
  const watchAlso = (names) => {
    for (const name of names.split(/\s+/)) watch(`_Ort${name}`, () => {});
  };
  ortmemProbe.on("trace", () => watchAlso(`${SESSION_ENTRIES} ${OTHER_ENTRIES}`));
  ortmemProbe.on("inventory", () => {
    watchAlso(SESSION_ENTRIES);
    watch("mountExternalData", () => {});
  });

  ortmemProbe.meter(["sessions"], () => ({
    sessions: modules.entries().reduce((total, [, state]) => total + (state.sessions?.size ?? 0), 0),
  }));

  ortmemProbe.meter(["input_bytes"], () => (inputs.last ? { input_bytes: inputs.last } : {}));
  ortmemProbe.meter(["failed_calls"], () => (failedCalls ? { failed_calls: failedCalls } : {}));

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
