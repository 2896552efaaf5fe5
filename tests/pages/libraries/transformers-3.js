// transformers.js 3. The query names the model, and says whether each step makes a pipeline and disposes of it.
import { env, pipeline } from "@huggingface/transformers";
import { here, onStep } from "./page.js";

const query = new URLSearchParams(location.search);
Object.assign(env, { allowLocalModels: true, allowRemoteModels: false, useBrowserCache: false });
env.localModelPath = "models/";
env.backends.onnx.wasm.wasmPaths = here;
const options = { dtype: query.has("smaller") ? "q8" : "fp32", device: "wasm" };
let shared;

onStep(async () => {
  const run = shared ?? (await pipeline("feature-extraction", query.get("model"), options));
  await run("a small page about memory");
  if (query.has("dispose")) await run.dispose();
  else if (!query.has("each")) shared = run;
  return "done";
});
