import { env, pipeline } from "./transformers.min.js";

Object.assign(env, { allowLocalModels: true, allowRemoteModels: false, localModelPath: "/", useBrowserCache: false });
// A service worker cannot import(), so ort has to use the loader that is bundled with it.
env.backends.onnx.wasm.wasmPaths = { wasm: "/ort-wasm-simd-threaded.jsep.wasm" };

export async function embed() {
  const extractor = await pipeline("feature-extraction", "tiny-bert", { dtype: "fp32", device: "wasm" });
  return String((await extractor("memory")).dims);
}
