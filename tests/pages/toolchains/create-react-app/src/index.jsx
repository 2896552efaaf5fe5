import { env, InferenceSession } from "onnxruntime-web";
import { createRoot } from "react-dom/client";
import { remember } from "./store.js";

Object.assign(env.wasm, { numThreads: 1, wasmPaths: "/shop/" });

async function load() {
  document.title = (await InferenceSession.create("model.onnx")).inputNames;
}

createRoot(document.getElementById("root")).render(
  <>
    <button type="button" id="go" onClick={remember}>
      Go
    </button>
    <button type="button" id="load" onClick={load}>
      Load
    </button>
  </>,
);
