import { env, pipeline } from "@huggingface/transformers";

Object.assign(env, { allowLocalModels: true, allowRemoteModels: false, localModelPath: "/", useBrowserCache: false });
env.backends.onnx.wasm.wasmPaths = `${location.origin}/`;

document.getElementById("go").onclick = async () => {
  const embed = await pipeline("feature-extraction", "tiny-bert", { dtype: "fp32" });
  await embed.dispose();
};
