// transformers.js 2. The query names the model, and says whether each step makes a pipeline and disposes of it.
import { env, pipeline } from "@xenova/transformers";
import { here, onStep } from "./page.js";

const query = new URLSearchParams(location.search);
Object.assign(env, { allowLocalModels: true, allowRemoteModels: false, useBrowserCache: false });
env.localModelPath = "models/";
Object.assign(env.backends.onnx.wasm, { wasmPaths: here, numThreads: 1 });
const isSpeech = query.get("model") === "whisper";
const task = isSpeech ? "automatic-speech-recognition" : "feature-extraction";
const options = { quantized: query.has("smaller") };
let shared;

onStep(async () => {
  const run = shared ?? (await pipeline(task, query.get("model"), options));
  await (isSpeech ? run(new Float32Array(16000), { max_new_tokens: 3 }) : run("a small page about memory"));
  if (query.has("dispose")) await run.dispose();
  else if (!query.has("each")) shared = run;
  return "done";
});
