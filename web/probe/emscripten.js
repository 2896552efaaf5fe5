// Meters that need the Emscripten module object: live sessions and the wasm stack.
//
// ort keeps that object private and the wasm export names are minified, but the glue code must
// assign the exports to it under their real names. A setter on Object.prototype sees that
// assignment, in any bundle and with no global `ort`. Only names that are ort's alone get such a setter.
{
  /** @typedef {{sessions?: Map<number, () => void>, stackBase?: number, row?: MemoryRow, module: WeakRef<object>}} ModuleState */
  /** @type {WeakTable<Record<string, any>, ModuleState>} */
  const modules = new WeakTable();
  /** @type {WeakSet<Function>} */
  const wrappers = new WeakSet();
  const part = ortmemProbe.part();
  const SESSION_ENTRIES = "AppendExecutionProvider AddFreeDimensionOverride AddSessionConfigEntry BindInput";
  const OTHER_ENTRIES = `GetInputOutputMetadata GetInputName GetOutputName GetTensorData CreateRunOptions
    AddRunConfigEntry CreateBinding EndProfiling`;

  let callsUnderWay = 0;
  let failedCalls = 0;
  ortmemProbe.isInsideOrt = () => callsUnderWay > 0;

  const failed = () => {
    failedCalls++;
    ortmemProbe.note("failed_call");
    ortmemProbe.origin("failed_calls", { what: "failed call" });
  };

  /**
   * Tracks how long a create or a run lasts, and whether it throws.
   * @param {string} activity @returns {CallEnded}
   */
  const announce = (activity) => {
    /** @param {number} change */
    const move = (change) => {
      callsUnderWay += change;
      if (ortmemProbe.signals.has("trace") || ortmemProbe.signals.has("stop-at-peaks")) {
        ortmemProbe.emit("activity", activity, change);
      }
    };
    const task = ortmemProbe.signals.has("follow-work")
      ? ortmemProbe.work.start(`ort ${activity}`, undefined, ortmemProbe.callAwaited)
      : undefined;
    move(1);
    return (_, hasThrown) => {
      move(-1);
      ortmemProbe.work.end(task);
      if (hasThrown) failed();
    };
  };

  /** @typedef {(state: ModuleState, result: any, args: any[]) => void} Seen Gets the result of each call. */

  /** @param {ModuleState} state @param {string} name @param {Seen} seen @param {string} [activity] @returns {Hook} */
  const hookFor = (state, name, seen, activity) => ({
    part,
    awaits: true,
    begin(args) {
      ortmemProbe.emit("ort-call", name, args);
      const returned = ortmemProbe.aroundOrt?.(name, state.module.deref(), args);
      const left = activity ? announce(activity) : undefined;
      return (outcome, hasThrown) => {
        left?.(outcome, hasThrown);
        returned?.(hasThrown ? undefined : outcome);
        if (!hasThrown) seen(state, outcome, args);
      };
    },
  });

  /**
   * Defines the property `name` on a module, so that any function assigned to it is wrapped.
   * @param {object} module @param {string} name @param {unknown} first @param {Hook} hook
   */
  const defineExport = (module, name, first, hook) => {
    /** @param {any} value */
    const wrap = (value) => {
      if (typeof value !== "function" || wrappers.has(value)) return value;
      /** @this {unknown} @param {any[]} args */
      function wrapper(...args) {
        return ortmemProbe.callAwaited(hook, value, this, args);
      }
      wrappers.add(wrapper);
      safe.originals.set(wrapper, value);
      // On a stack, this says which export the wasm frames above it were entered by.
      safe.define(wrapper, "name", { value: name });
      return wrapper;
    };
    let current = wrap(first);
    // The glue replaces an export when it binds it lazily or makes it asynchronous.
    safe.define(module, name, {
      configurable: true,
      enumerable: true,
      get: () => current,
      set(next) {
        current = wrap(next);
      },
    });
  };

  /** @param {string} name @param {Seen} seen @param {string} [activity] */
  const watch = (name, seen, activity) => {
    const assigned = ortmemProbe.guarded((/** @type {any} */ module, /** @type {unknown} */ value) => {
      if (!safe.isObject(module)) return;
      const state = modules.get(module) ?? { module: new WeakRef(module) };
      modules.set(module, state);
      defineExport(module, name, value, hookFor(state, name, seen, activity));
    });
    safe.define(Object.prototype, name, {
      configurable: true,
      set(value) {
        assigned(this, value);
      },
    });
  };

  /** @param {ModuleState} state @param {number} handle */
  const created = (state, handle) => {
    state.sessions ??= new Map();
    if (!handle) failed();
    if (!handle || state.sessions.has(handle >>> 0)) return;
    // A workload's sessions get their stacks from the runner, which is nearer to the caller.
    const count = ortmemProbe.signals.has("runner-traces") ? undefined : ortmemProbe.remember("sessions", 0);
    const end = ortmemProbe.origin("sessions", { what: "InferenceSession" });
    count?.(1);
    state.sessions.set(handle >>> 0, () => {
      count?.(-1);
      end?.();
    });
    if (!("session" in ortmemProbe.facts)) ortmemProbe.emit("first-session");
    ortmemProbe.note("session");
  };
  // Tracks the sizes of the runs' inputs, because ort keeps some memory for each size that it has seen.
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
      if (state.row || !Object.hasOwn(module, "_OrtCreateSession")) continue;
      const buffer = safe.ifItIs(safe.typedArrays.buffer, safe.field(module, "HEAPU8"));
      state.row = ortmemProbe.memoryRows().find(([memory]) => memory && safe.bufferOf(memory) === buffer)?.[1];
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
  /** @type {Seen} */
  const savedStack = (state, pointer) => {
    state.stackBase = Math.max(state.stackBase ?? 0, pointer >>> 0);
  };
  // Every Emscripten module has `stackSave`, so it gets no global setter. It is wrapped on ort's module after
  // `_OrtInit`.
  watch("_OrtInit", (state) => {
    const module = /** @type {object} */ (state.module.deref());
    const stackSave = safe.field(module, "stackSave");
    if (stackSave) defineExport(module, "stackSave", stackSave, hookFor(state, "stackSave", savedStack));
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

  ortmemProbe.meter(["sessions"], () => {
    const found = modules.entries();
    if (!found.length && !Object.hasOwn(Object.prototype, "_OrtCreateSession") && ortmemProbe.memories().length) {
      throw new Error("the page has taken the probe's setters off Object.prototype");
    }
    return { sessions: found.reduce((total, [, state]) => total + (state.sessions?.size ?? 0), 0) };
  });

  ortmemProbe.meter(["input_bytes"], () => (inputs.last ? { input_bytes: inputs.last } : {}));
  ortmemProbe.meter(["failed_calls"], () => (failedCalls ? { failed_calls: failedCalls } : {}));

  ortmemProbe.feeds(["wasm_stack"]);
  ortmemProbe.ortStacks = () =>
    modules
      .entries()
      .flatMap(([module, { row, stackBase }]) =>
        stackBase ? [{ row, used: stackBase - (safe.unwrapped(module.stackSave)() >>> 0) }] : [],
      );
}
