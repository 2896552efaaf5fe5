// transformers.js 3. The mistake: a history keeps the token embeddings of every query.
import { env, pipeline } from "@huggingface/transformers";
import { countRuns, here, leaking, onStep } from "./page.js";

Object.assign(env, { allowLocalModels: true, allowRemoteModels: false, localModelPath: "models/" });
env.backends.onnx.wasm.wasmPaths = here;
const embed = await pipeline("feature-extraction", "encoder", { dtype: "fp32" });
countRuns(Object.getPrototypeOf(embed.model.sessions.model.handler));
const history = [];

onStep(async (step) => {
  const tokens = await embed(`${"a small page about memory ".repeat(6)}${1000 + step}`);
  if (leaking) history.push(tokens); // leaks
  return `${tokens.dims}: ${tokens.data.at(-1).toFixed(5)}`;
});
