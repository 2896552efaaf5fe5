// Makes a pipeline for each message. The tests add transformers.js and the model.

import { env, pipeline } from "./transformers.min.js";

Object.assign(env, { allowLocalModels: true, allowRemoteModels: false, localModelPath: "/", useBrowserCache: false });
env.backends.onnx.wasm.wasmPaths = `${location.origin}/`;

addEventListener("message", async ({ data: disposes }) => {
  const embed = await pipeline("feature-extraction", "minilm", { dtype: "q8", device: "wasm" });
  const { dims } = await embed("Where did the memory go?", { pooling: "mean" });
  if (disposes) await embed.dispose();
  postMessage(String(dims));
});
