// transformers.js 2. The mistake: a pipeline for each query, never disposed.
import { env, pipeline } from "@xenova/transformers";
import { here, leaking, onStep } from "./page.js";

Object.assign(env, { allowRemoteModels: false, localModelPath: "models/", useBrowserCache: false });
Object.assign(env.backends.onnx.wasm, { wasmPaths: here, numThreads: 1 });

onStep(async (step) => {
  const embed = await pipeline("feature-extraction", "encoder", { quantized: false }); // leaks
  const embedding = await embed(`a small page about memory ${step}`, { pooling: "mean", normalize: true });
  if (!leaking) await embed.dispose();
  return embedding.data[0].toFixed(5);
});
