// Reports each `InferenceSession.create()` and `session.run()` as it ends, with ort's error if it failed.
//
// The calls are wrapped in JavaScript and not in wasm, since ort refuses a missing input before it reaches wasm, and
// some providers never reach wasm. Every build of ort-web defines its exports as getters, which is how the class is
// found. See `measure/targets/application/model_calls.py`.
ortmemProbe.feeds([]);
ortmemProbe.on("follow-work", () => {
  const LONGEST_ERROR = 2000;
  /** @typedef {{url?: string, bytes?: number}} Model */
  /** @type {WeakMap<object, Model>} By session. */
  const models = new WeakMap();

  /** @param {"create" | "run"} call @param {Model} model @returns {CallEnded} */
  const telling = (call, model) => (outcome, hasFailed) => {
    if (call === "create" && !hasFailed && safe.isObject(outcome)) models.set(outcome, model);
    if (call === "run" && !hasFailed) ortmemProbe.emit("outputs", outcome, model);
    const error = hasFailed ? textOf(outcome).slice(0, LONGEST_ERROR) : undefined;
    const at = (Date.now() + 1) / 1000; // the clock rounds down
    ortmemProbe.notify("inventory", { kind: "model call", call, ...model, error, at });
  };

  /** @param {unknown} thrown */
  const textOf = (thrown) =>
    typeof thrown === "number" ? (ortmemProbe.explain(thrown) ?? `the bare number ${thrown}`) : safe.textOf(thrown);

  /** @param {any[]} args of `create`: an address; or a buffer, perhaps with an offset and a length @returns {Model} */
  const modelOf = ([source, , length]) =>
    typeof source === "string"
      ? { url: ortmemProbe.addressOf(source)?.href.slice(0, LONGEST_ERROR) }
      : { bytes: typeof length === "number" ? length : safe.byteLength(source) };

  /** @type {WeakSet<object>} */
  const wrapped = new WeakSet();
  /** @param {any} Session */
  const wrap = (Session) => {
    if (wrapped.has(Session)) return;
    wrapped.add(Session);
    ortmemProbe.interceptAsync(Session, "create", (args) => {
      ortmemProbe.emit("creating", args, modelOf(args));
      return telling("create", modelOf(args));
    });
    ortmemProbe.interceptAsync(safe.field(Session, "prototype"), "run", (_, session) =>
      telling("run", models.get(session) ?? {}),
    );
  };

  /** @type {object[]} Modules that export an `InferenceSession`, which may not have been assigned yet. */
  let exporters = [];
  const wrapAll = ortmemProbe.guarded(() => {
    exporters = exporters.filter((exported) => {
      try {
        // Only ort exports `registerBackend` next to `InferenceSession`, so none of the page's own getters is called.
        if (!Object.hasOwn(exported, "registerBackend")) return false;
        const Session = safe.descriptorOf(exported, "InferenceSession")?.get?.();
        if (typeof Session !== "function") return true;
        wrap(Session);
        return false;
      } catch {
        return true; // its declaration has not run, or it is frozen
      }
    });
  });

  ortmemProbe.intercept(globalThis.Object, "defineProperty", (args) => {
    // ort-web defines its version last, and the page may use it in the same script. Before 1.17 it defines none.
    if (args[1] === "web") return () => wrapAll();
    if (args[1] !== "InferenceSession") return undefined;
    return (exported, hasFailed) => {
      if (!hasFailed) exporters.push(exported);
      Promise.resolve().then(() => wrapAll());
    };
  });
});
