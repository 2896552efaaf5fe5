import * as ort from "onnxruntime-web";

Object.assign(ort.env.wasm, { numThreads: 1, wasmPaths: `${location.origin}/` });

document.getElementById("go").onclick = async () => {
  const session = await ort.InferenceSession.create("model.onnx");
  await session.release();
};
