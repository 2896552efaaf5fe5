// Loads and configures onnxruntime-web.

import { attach } from "./instruments.js";

/**
 * Counts the outputs that ort left on a GPU and the application has not disposed.
 * @param {any} ort
 */
function meterOutputs(ort) {
  let seen = false;
  let undisposed = 0;
  for (const factory of ["fromGpuBuffer", "fromMLTensor"]) {
    const original = ort.Tensor[factory];
    if (!original) continue;
    /** @param {unknown} buffer @param {{dispose?: () => void}} options */
    ort.Tensor[factory] = (buffer, options) => {
      const dispose = options?.dispose;
      if (!dispose) return original.call(ort.Tensor, buffer, options);
      seen = true;
      undisposed++;
      let counted = true;
      const end = ortmemProbe.origin("undisposed_outputs", { what: "output tensor" });
      const countedDispose = () => {
        if (counted) undisposed--;
        counted = false;
        end?.();
        dispose();
      };
      return original.call(ort.Tensor, buffer, { ...options, dispose: countedDispose });
    };
  }
  ortmemProbe.meter(["undisposed_outputs"], () => (seen ? { undisposed_outputs: undisposed } : {}));
}

/**
 * @param {TrialConfig} config
 * @returns {Promise<any>} the library
 */
export async function loadOrt({ build, threads, proxy, instrument }) {
  await new Promise((resolve, reject) => {
    const script = document.createElement("script");
    script.crossOrigin = "anonymous";
    script.src = build.script;
    script.onload = resolve;
    script.onerror = () => {
      reject(new Error(`Cannot load ${build.script}. A CDN must send Access-Control-Allow-Origin.`));
    };
    document.head.append(script);
  });
  if (!globalThis.ort?.InferenceSession) throw new Error(`${build.script} did not define ort.`);
  Object.assign(ort.env.wasm, { numThreads: threads, proxy, wasmPaths: build.base });
  meterOutputs(ort);
  attach(ort, instrument);
  return ort;
}
