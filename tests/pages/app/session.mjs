import * as ort from "./ort/ort.wasm.min.mjs";

ort.env.wasm.numThreads = 1;

export async function session() {
  const made = await ort.InferenceSession.create("/model.onnx");
  await run(made);
  return made;
}

export const run = (made) => made.run({ [made.inputNames[0]]: new ort.Tensor(new Float32Array(512), [1, 512]) });
