// The worker of one group of isolated-sessions.mjs. A classic script, so that it can load either kind of bundle.
{
  const scope = /** @type {any} */ (globalThis);
  /** @type {Map<number, any>} */
  const sessions = new Map();
  let made = 0;

  /** @param {{script: string, env: Record<string, any>}} settings */
  const load = async ({ script, env }) => {
    const isModule = new URL(script).pathname.endsWith(".mjs");
    if (!isModule) scope.importScripts(script);
    const ort = isModule ? await import(/* webpackIgnore: true */ /* @vite-ignore */ script) : scope.ort;
    for (const [key, value] of Object.entries(env)) {
      if (typeof value === "object") Object.assign(ort.env[key], value);
      else ort.env[key] = value;
    }
    return ort;
  };

  /** @type {Record<string, (ort: any, given: any, moved: Set<ArrayBuffer>) => Promise<unknown>>} */
  const methods = {
    async create(ort, { model, options }) {
      const session = await ort.InferenceSession.create(model, options);
      sessions.set(++made, session);
      return { id: made, inputNames: [...session.inputNames], outputNames: [...session.outputNames] };
    },

    async run(ort, { id, feeds, fetches }, moved) {
      for (const [name, { type, data, dims }] of Object.entries(feeds)) feeds[name] = new ort.Tensor(type, data, dims);
      const outputs = [];
      for (const [name, tensor] of Object.entries(await sessions.get(id).run(feeds, fetches))) {
        // ort has copied an output out of the wasm memory, so nothing else holds it.
        const data = tensor.getData ? await tensor.getData(true) : tensor.data;
        if (data.buffer instanceof ArrayBuffer) moved.add(data.buffer);
        outputs.push([name, { type: tensor.type, dims: tensor.dims, data }]);
      }
      return Object.fromEntries(outputs);
    },

    async release(_, { id }) {
      const session = sessions.get(id);
      sessions.delete(id);
      await (session.release ? session.release() : session.handler.dispose());
    },
  };

  /** @param {number} call @param {any} thrown */
  const fail = (call, thrown) => {
    const bare = `onnxruntime-web threw the number ${thrown}, a C++ exception. Often it is out of memory.`;
    const message = typeof thrown === "number" ? bare : String(thrown?.message ?? thrown);
    // After a trap, nothing in the wasm memory can be trusted.
    const fatal = call < 0 || thrown instanceof WebAssembly.RuntimeError;
    scope.postMessage({ call, error: { name: thrown?.name ?? "Error", message }, fatal });
  };

  scope.addEventListener("unhandledrejection", (/** @type {PromiseRejectionEvent} */ event) => fail(-1, event.reason));

  const lock = `isolated-sessions-${Math.random()}`;
  navigator.locks?.request(lock, () => new Promise(() => scope.postMessage({ lock }))).catch(() => {});

  scope.onmessage = (/** @type {MessageEvent} */ first) => {
    const library = load(first.data);
    // One call at a time: runs that overlap leak wasm stack.
    /** @type {Promise<unknown>} */
    let turn = library.catch(() => {});
    scope.onmessage = (/** @type {MessageEvent} */ { data }) => {
      turn = turn.then(async () => {
        try {
          const moved = new Set();
          const value = await methods[data.method](await library, data, moved);
          scope.postMessage({ call: data.call, value }, [...moved]);
        } catch (thrown) {
          fail(data.call, thrown);
        }
      });
    };
  };
}
