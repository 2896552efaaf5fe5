import * as ort from "./ort/ort.wasm.min.mjs";

ort.env.wasm.numThreads = 1;

export async function session() {
  const made = await ort.InferenceSession.create("/model.onnx");
  await made.run({ [made.inputNames[0]]: new ort.Tensor(new Float32Array(512), [1, 512]) });
  return made;
}
