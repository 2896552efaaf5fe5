// The part of `ctx` that is about one model.

import { onTheGpu, prepareFeeds } from "./feeds.js";

const NOT_ABOUT_SHAPES = /alloc|memory|overflow|Aborted|Session (already started|mismatch)/i;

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
 * @param {ModelPlan} model
 * @param {(error: unknown, during: "create" | "run") => void} failed told before the workload is
 * @returns {Promise<ModelContext>}
 */
export async function createModelContext(ort, config, model, failed) {
  const feeds = await prepareFeeds(ort, model, config.seed);
  const capturesGraphs = Boolean(config.options.enableGraphCapture);
  /** @type {WeakMap<object, Record<string, any>>} */
  const fedBack = new WeakMap();
  /** @type {WeakMap<object, Record<string, any>>} A captured graph reads the same buffers in every run. */
  const gpuFeeds = new WeakMap();
  /**
   * A built-in workload knows nothing of outputs that the user's options leave on the GPU, so they are disposed for it.
   * @type {WeakMap<object, any[]>} by session, those of its last run
   */
  const disposable = new WeakMap();
  let alternatives = model.alternatives;

  /** @param {object} session @param {any[]} outputs to be disposed next */
  const replaceOutputs = (session, outputs) => {
    if (!disposable.has(session)) return;
    for (const output of disposable.get(session) ?? []) output.dispose();
    disposable.set(
      session,
      outputs.filter(({ location }) => location === "gpu-buffer" || location === "ml-tensor"),
    );
  };

  /** @type {ModelContext["sessionOptions"]} */
  const sessionOptions = (options = {}) => {
    // WebNN takes only graphs of fixed shape, and leaves the rest to wasm. A graph is captured for one shape.
    const named = model.feeds.flatMap(({ symbols, dims }) =>
      symbols.flatMap((name, i) => (name ? [[name, dims[i]]] : [])),
    );
    const fixed =
      config.provider === "webnn" || capturesGraphs ? { freeDimensionOverrides: Object.fromEntries(named) } : {};
    const captured = capturesGraphs ? { preferredOutputLocation: "gpu-buffer" } : {};
    // No wasm provider after the chosen one: ort would fall back to it silently.
    const base = { executionProviders: [config.provider], ...fixed, ...captured, ...config.options };
    const external = model.externalData.length ? { externalData: model.externalData } : {};
    // A copy, because ort writes into the options that it is given.
    return merge(structuredClone({ ...base, ...external }), options ?? {});
  };

  /** @param {any} session @param {Dims} [dims] @param {Record<string, any>} [preallocated] */
  const runOnce = async (session, dims, preallocated) => {
    if (capturesGraphs && !gpuFeeds.has(session)) gpuFeeds.set(session, await onTheGpu(ort, feeds(dims)));
    return session.run(
      { ...(gpuFeeds.get(session) ?? feeds(dims)), ...fedBack.get(session) },
      preallocated ?? model.fetches,
    );
  };

  /** @param {Record<string, number[]>} shapes */
  const reshape = (shapes) => {
    for (const feed of model.feeds) feed.dims = shapes[feed.name] ?? feed.dims;
  };

  /**
   * Tries other shapes in place of the guessed ones, and keeps the first that run.
   * @param {any} session @param {unknown} error what the guessed ones threw, which is thrown again if all do
   */
  const runOtherwise = async (session, error) => {
    const guessed = Object.fromEntries(model.feeds.map(({ name, dims }) => [name, dims]));
    const tried = NOT_ABOUT_SHAPES.test(String(error)) ? [] : alternatives;
    alternatives = [];
    for (const shapes of tried) {
      reshape(shapes);
      const outputs = await runOnce(session).catch(() => undefined);
      if (!outputs) continue;
      ortmemProbe.note(`ran_with:${model.url.split("/").at(-2)}`, JSON.stringify(shapes));
      return outputs;
    }
    reshape(guessed);
    if (tried.length) ortmemProbe.note("failed_shapes", JSON.stringify(tried));
    throw error;
  };

  return {
    model: { url: model.url, inputs: model.feeds, outputs: model.fetches },
    sessionOptions,
    feeds,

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
      try {
        const running = runOnce(session, dims, preallocated);
        const mayRetry = alternatives.length && !dims && !preallocated && !capturesGraphs;
        const outputs = await (mayRetry ? running.catch((error) => runOtherwise(session, error)) : running);
        alternatives = [];
        if (!preallocated) replaceOutputs(session, Object.values(outputs));
        const carried = Object.entries(model.feedback).map(([output, input]) => [input, outputs[output]]);
        if (carried.length) fedBack.set(session, Object.fromEntries(carried));
        return outputs;
      } catch (error) {
        failed(error, "run");
        throw error;
      }
    },

    async runWith(session, inputs, fetches = model.fetches) {
      try {
        return await session.run(inputs, fetches);
      } catch (error) {
        failed(error, "run");
        throw error;
      }
    },

    async release(session) {
      fedBack.delete(session);
      replaceOutputs(session, []);
      await (session.release ? session.release() : session.handler.dispose());
      for (const tensor of Object.values(gpuFeeds.get(session) ?? {})) tensor.gpuBuffer.destroy();
    },
  };
}
