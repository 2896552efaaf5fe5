// transformers.js 2. The mistake: a pipeline for each query, never disposed.
// The tidy form keeps one pipeline, since its ort-web 1.14 loses a little with each session even if that is disposed.
import { env, pipeline } from "@xenova/transformers";
import { countRuns, here, leaking, onStep } from "./page.js";

Object.assign(env, { allowRemoteModels: false, localModelPath: "models/", useBrowserCache: false });
Object.assign(env.backends.onnx.wasm, { wasmPaths: here, numThreads: 1 });
const options = { quantized: false };
const shared = await pipeline("feature-extraction", "encoder", options);
countRuns(Object.getPrototypeOf(shared.model.session.handler));

onStep(async (step) => {
  const embed = leaking ? await pipeline("feature-extraction", "encoder", options) : shared; // leaks
  const embedding = await embed(`a small page about memory ${step}`, { pooling: "mean", normalize: true });
  return embedding.data[0].toFixed(5);
});
