// TensorFlow.js on its wasm backend. The mistake: an intermediate tensor is never disposed.
import { setWasmPaths } from "@tensorflow/tfjs-backend-wasm";
import * as tf from "@tensorflow/tfjs-core";
import { here, leaking, onStep, ownCounter, series } from "./page.js";

setWasmPaths(here);
await tf.setBackend("wasm");
const weights = tf.tensor2d(series(Float32Array, 64 * 256, 0), [64, 256]);
ownCounter(() => tf.memory().numBytes);

onStep((step) => {
  const batch = tf.tensor2d(series(Float32Array, 256 * 64, step), [256, 64]);
  const features = tf.matMul(batch, weights); // leaks
  const answer = tf.tidy(() => tf.max(features, 1).dataSync()[0]);
  batch.dispose();
  if (!leaking) features.dispose();
  return answer;
});
