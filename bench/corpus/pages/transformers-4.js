// transformers.js 4, which asks for tokenizer_config.json only to learn that an image model has none.
// The mistake: a pipeline for each picture, never disposed.
import { env, pipeline, RawImage } from "@huggingface/transformers";
import { countRuns, here, leaking, onStep, series } from "./page.js";

Object.assign(env, { allowLocalModels: true, allowRemoteModels: false, localModelPath: "models/" });
const runtime = `${here}ort-wasm-simd-threaded.asyncify`;
env.backends.onnx.wasm.wasmPaths = { mjs: `${runtime}.mjs`, wasm: `${runtime}.wasm` };

onStep(async (step) => {
  const classify = await pipeline("image-classification", "classifier", { dtype: "fp32", device: "wasm" }); // leaks
  countRuns(Object.getPrototypeOf(classify.model.sessions.model.handler));
  const [best] = await classify(new RawImage(series(Uint8ClampedArray, 96 * 96 * 3, step), 96, 96, 3));
  if (!leaking) await classify.dispose();
  return `${best.label}: ${best.score.toFixed(3)}`;
});
