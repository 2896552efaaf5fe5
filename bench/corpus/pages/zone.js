// zone.js replaces Promise, timers and listeners. The mistake: a session for each click, never released.
import "zone.js";
import * as ort from "onnxruntime-web/wasm";
import { countRuns, here, leaking, onStep, series } from "./page.js";

ort.env.wasm.wasmPaths = here;
const zone = Zone.current.fork({ name: "application" });
const model = new Uint8Array(await (await fetch("model.onnx")).arrayBuffer());

async function predict(step) {
  const session = await ort.InferenceSession.create(model); // leaks
  countRuns(Object.getPrototypeOf(session.handler));
  const { y } = await session.run({ x: new ort.Tensor(series(Float32Array, 512, step), [1, 512]) });
  if (!leaking) await session.release();
  return y.data[0].toFixed(2);
}

// Only zone.js's own Promise carries the zone into `then`, so the answer shows whether that is still in place.
const withZone = (answer) => `${answer} in ${Zone.current.name}`;
onStep((step) => zone.run(() => Promise.resolve(predict(step)).then(withZone)));
