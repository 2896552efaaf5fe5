import { env, pipeline } from "@huggingface/transformers";

// Nothing is under the local path, so each file is asked for twice, as on a site that uses a hub.
Object.assign(env, { allowLocalModels: true, localModelPath: "/local/", useBrowserCache: false });
Object.assign(env, { remoteHost: location.origin, remotePathTemplate: "{model}/" });
env.backends.onnx.wasm.wasmPaths = undefined;

let embed;

addEventListener("message", async ({ data: { query, settings } }) => {
  try {
    if (!embed || settings.includes("pipelines")) {
      embed = await pipeline("feature-extraction", "minilm", { dtype: "q8", device: "wasm" });
    }
    postMessage((await embed(query, { pooling: "mean" })).data[0].toFixed(3));
  } catch {
    postMessage("Search is not available.");
  }
});
