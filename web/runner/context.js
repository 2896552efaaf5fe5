// The `ctx` that a workload receives.

import { createModelContext } from "./model.js";

/**
 * @param {any} ort
 * @param {TrialConfig} config
 * @param {object} host
 * @param {Context["mark"]} host.mark
 * @param {(error: unknown, during: "create" | "run") => void} host.failed told before the workload is
 * @returns {Promise<Context>}
 */
export async function createContext(ort, config, { mark, failed }) {
  if (config.isBuiltIn) ortmemProbe.note("built_in");
  /** @type {Context["models"]} */
  const models = {};
  for (const [name, model] of Object.entries(config.models)) {
    models[name] = await createModelContext(ort, config, model, failed);
  }
  return {
    ...(await createModelContext(ort, config, config.model, failed)),
    models,
    ort,
    provider: config.provider,
    params: config.params,
    build: config.build,
    mark,

    report(name, figure) {
      if (!Number.isFinite(figure)) throw new Error(`ctx.report("${name}") needs a number, not ${figure}.`);
      ortmemProbe.note(`figure:${String(name).slice(0, 80)}`, String(figure));
    },
  };
}
