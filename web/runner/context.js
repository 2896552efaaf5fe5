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
  const feeds = await prepareFeeds(ort, model.feeds, config.seed);
  /** @type {WeakMap<object, Record<string, any>>} */
  const fedBack = new WeakMap();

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
      await (session.release ? session.release() : session.handler.dispose());
    },
  };
}
