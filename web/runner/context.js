// The `ctx` that a workload receives.

import { prepareFeeds } from "./feeds.js";

/** @param {any} value */
const isPlain = (value) => value?.constructor === Object;

/**
 * @param {Record<string, any>} base
 * @param {Record<string, any>} over
 * @returns {Record<string, any>} `base`, changed
 */
function merge(base, over) {
  for (const [key, value] of Object.entries(over)) {
    base[key] = isPlain(value) && isPlain(base[key]) ? merge(base[key], value) : value;
  }
  return base;
}

/**
 * @param {any} ort
 * @param {TrialConfig} config
 * @param {object} host
 * @param {Context["mark"]} host.mark
 * @param {(error: unknown, during: "create" | "run") => void} host.failed told before the workload is
 * @returns {Promise<Context>}
 */
export async function createContext(ort, config, { mark, failed }) {
  const { model } = config;
  if (config.isBuiltIn) ortmemProbe.note("built_in");
  const feeds = await prepareFeeds(ort, model.feeds, config.seed);
  /** @type {WeakMap<object, Record<string, any>>} */
  const fedBack = new WeakMap();
  /**
   * A built-in workload knows nothing of outputs that the user's options leave on the GPU, so they are disposed for it.
   * @type {WeakMap<object, any[]>} by session, those of its last run
   */
  const disposable = new WeakMap();
  /** @param {object} session @param {any[]} outputs to be disposed next */
  const replaceOutputs = (session, outputs) => {
    for (const output of disposable.get(session) ?? []) output.dispose();
    if (!disposable.has(session)) return;
    disposable.set(
      session,
      outputs.filter(({ location }) => location === "gpu-buffer" || location === "ml-tensor"),
    );
  };

  /** @type {Context["sessionOptions"]} */
  const sessionOptions = (options = {}) => {
    // WebNN takes only graphs of fixed shape, and leaves the rest to wasm.
    const named = model.feeds.flatMap(({ symbols, dims }) =>
      symbols.flatMap((name, i) => (name ? [[name, dims[i]]] : [])),
    );
    const fixed = config.provider === "webnn" ? { freeDimensionOverrides: Object.fromEntries(named) } : {};
    // No wasm provider after the chosen one: ort would fall back to it silently.
    const base = { executionProviders: [config.provider], ...fixed, ...config.options };
    const external = model.externalData.length ? { externalData: model.externalData } : {};
    // A copy, because ort writes into the options that it is given.
    return merge(structuredClone({ ...base, ...external }), options ?? {});
  };

  return {
    ort,
    params: config.params,
    build: config.build,
    model: { url: model.url, inputs: model.feeds, outputs: model.fetches },
    sessionOptions,
    feeds,
    mark,

    report(name, figure) {
      if (!Number.isFinite(figure)) throw new Error(`ctx.report("${name}") needs a number, not ${figure}.`);
      ortmemProbe.note(`figure:${String(name).slice(0, 80)}`, String(figure));
    },

    async createSession(options, source = model.url) {
      try {
        const session = await ort.InferenceSession.create(source, sessionOptions(options));
        ortmemProbe.note("created");
        if (config.isBuiltIn && !("preferredOutputLocation" in (options ?? {}))) disposable.set(session, []);
        return session;
      } catch (error) {
        failed(error, "create");
        throw error;
      }
    },

    async run(session, dims, preallocated) {
      const inputs = { ...feeds(dims), ...fedBack.get(session) };
      try {
        const outputs = await session.run(inputs, preallocated ?? model.fetches);
        if (!preallocated) replaceOutputs(session, Object.values(outputs));
        const carried = Object.entries(model.feedback).map(([output, input]) => [input, outputs[output]]);
        if (carried.length) fedBack.set(session, Object.fromEntries(carried));
        return outputs;
      } catch (error) {
        failed(error, "run");
        throw error;
      }
    },

    async release(session) {
      fedBack.delete(session);
      replaceOutputs(session, []);
      await (session.release ? session.release() : session.handler.dispose());
    },
  };
}
