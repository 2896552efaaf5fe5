// onnxruntime-web sessions whose memory comes back. Written out by `ortmem isolated`; MIT licence.
// Each group of sessions has a worker and a wasm memory of its own, which end with its last session.

/** @typedef {{type: string, data: any, dims: readonly number[]}} Tensor */

/** @param {unknown} source */
const absolute = (source) =>
  typeof source === "string" || source instanceof URL
    ? new URL(source, globalThis.document?.baseURI ?? location.href).href
    : source;

/**
 * Bytes as they go to a worker: in a buffer that moves there, which is a copy unless the caller gives them up.
 * A view of part of a buffer is always copied, since the rest may be in use.
 * @param {any} data
 * @param {Set<ArrayBuffer>} moved
 * @param {boolean} givenUp
 */
function outgoing(data, moved, givenUp) {
  const view = data instanceof ArrayBuffer ? new Uint8Array(data) : data;
  if (!ArrayBuffer.isView(view)) return data;
  const whole = view.buffer instanceof ArrayBuffer && view.byteLength === view.buffer.byteLength;
  const sent = givenUp && whole ? view : /** @type {any} */ (view).slice();
  moved.add(sent.buffer);
  return sent;
}

/** One worker, and the calls that wait for it. */
class Group {
  /** Sessions that are alive or being made. */
  members = 0;
  /** @type {Error | undefined} */
  ended;
  #worker;
  #onEnd;
  #calls = 0;
  /** @type {Map<number, {resolve: (value: any) => void, reject: (error: Error) => void}>} */
  #pending = new Map();

  /** @param {string} name @param {object} settings @param {() => void} onEnd */
  constructor(name, settings, onEnd) {
    this.name = name;
    this.#onEnd = onEnd;
    this.#worker = new Worker(new URL("./isolated-worker.js", import.meta.url));
    this.#worker.onmessage = ({ data }) => this.#hear(data);
    this.#worker.onmessageerror = () => this.end("sent an answer that could not be read");
    this.#worker.onerror = (event) => {
      event.preventDefault();
      this.end(`died: ${event.message ?? "its script could not be loaded"}`);
    };
    this.#worker.postMessage(settings);
  }

  /** @param {string} method @param {object} given @param {Iterable<ArrayBuffer>} [moved] @returns {Promise<any>} */
  call(method, given, moved = []) {
    return new Promise((resolve, reject) => {
      if (this.ended) throw this.ended;
      const call = this.#calls++;
      this.#worker.postMessage({ call, method, ...given }, [...moved]);
      this.#pending.set(call, { resolve, reject });
    });
  }

  /** @param {string} why */
  end(why) {
    if (this.ended) return;
    this.ended = new Error(`The worker of the group "${this.name}" ${why}.`);
    this.#worker.terminate();
    this.#onEnd();
    for (const { reject } of this.#pending.values()) reject(this.ended);
    this.#pending.clear();
  }

  leave() {
    if (--this.members === 0) this.end("ended with its last session");
  }

  /** @param {{call: number, value?: unknown, error?: Error, fatal?: boolean, lock?: string}} message */
  #hear({ call, value, error, fatal, lock }) {
    // No event tells of a worker that closes itself or is ended by the browser, but its lock comes free.
    if (lock) return navigator.locks.request(lock, () => this.end("died"));
    const waiting = this.#pending.get(call);
    this.#pending.delete(call);
    if (error) waiting?.reject(Object.assign(new Error(error.message), { name: error.name }));
    else waiting?.resolve(value);
    if (fatal) this.end(`died: ${error?.message}`);
  }
}

/**
 * @template T
 * @param {import("./isolated-sessions.mjs").Settings<T>} given
 * @returns {import("./isolated-sessions.mjs").Sessions<T>}
 */
export function isolate({ ort, env = {}, Tensor }) {
  const script = String(absolute(ort));
  const paths = env.wasm?.wasmPaths ?? new URL(".", script).href;
  const wasmPaths =
    typeof paths === "string"
      ? absolute(paths)
      : Object.fromEntries(Object.entries(paths).map(([name, path]) => [name, absolute(path)]));
  const settings = { script, env: { ...env, wasm: { numThreads: 1, ...env.wasm, wasmPaths, proxy: false } } };
  /** @type {Map<string, Group>} */
  const groups = new Map();
  let unnamed = 0;

  /** @param {Group} group @param {{id: number, inputNames: string[], outputNames: string[]}} made */
  function sessionIn(group, { id, inputNames, outputNames }) {
    /** @type {Promise<void> | undefined} */
    let released;
    return {
      group: group.name,
      inputNames,
      outputNames,

      /** @param {Record<string, Tensor>} inputs @param {readonly string[]} [fetches] */
      async run(inputs, fetches = outputNames, { transfer = false } = {}) {
        if (released) throw new Error("The session has been released.");
        const moved = new Set();
        /** @type {Record<string, Tensor>} */
        const feeds = {};
        for (const [name, { type, data, dims }] of Object.entries(inputs)) {
          feeds[name] = { type, dims, data: outgoing(data, moved, transfer) };
        }
        /** @type {Record<string, Tensor>} */
        const outputs = await group.call("run", { id, feeds, fetches }, moved);
        for (const [name, { type, data, dims }] of Object.entries(outputs)) {
          if (Tensor) outputs[name] = new /** @type {any} */ (Tensor)(type, data, dims);
        }
        return /** @type {any} */ (outputs);
      },

      release() {
        released ??= group
          .call("release", { id })
          .catch((error) => {
            if (!group.ended) throw error;
          })
          .finally(() => group.leave());
        return released;
      },
    };
  }

  return {
    async create(source, options = {}, { group: name = `(session ${++unnamed})`, transfer = false } = {}) {
      const moved = new Set();
      /** @param {unknown} file */
      const send = (file) => outgoing(absolute(file), moved, transfer);
      const model = send(source);
      const externalData = options.externalData?.map((/** @type {any} */ file) =>
        typeof file === "string" ? { path: file, data: send(file) } : { ...file, data: send(file.data) },
      );
      const group = groups.get(name) ?? new Group(name, settings, () => groups.delete(name));
      groups.set(name, group);
      group.members++;
      try {
        const given = { model, options: externalData ? { ...options, externalData } : options };
        return sessionIn(group, await group.call("create", given, moved));
      } catch (error) {
        group.leave();
        throw error;
      }
    },

    groups: () => [...groups.keys()],

    close(name) {
      for (const group of [...groups.values()]) if (name === undefined || name === group.name) group.end("was closed");
    },
  };
}
