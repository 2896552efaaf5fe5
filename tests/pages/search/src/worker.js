import { env, pipeline } from "@huggingface/transformers";

Object.assign(env, { allowLocalModels: true, allowRemoteModels: false, localModelPath: "/", useBrowserCache: false });
env.backends.onnx.wasm.wasmPaths = undefined;

let embed;

async function load() {
  embed = await pipeline("feature-extraction", "tiny-bert", { dtype: "fp32", device: "wasm" });
}

addEventListener("message", async ({ data: { query, dispose } }) => {
  if (dispose) return embed.dispose();
  await load();
  postMessage((await embed(query, { pooling: "mean" })).data);
});
