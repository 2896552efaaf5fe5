// vad-web, with Silero's model, on a recording. The mistake: a detector for each recording, which has no way to be freed.
import { NonRealTimeVAD } from "@ricky0123/vad-web";
import { countRuns, here, leaking, onStep } from "./page.js";

const options = {
  modelURL: "silero_vad_legacy.onnx",
  ortConfig: (ort) => Object.assign(ort.env.wasm, { wasmPaths: here }),
  // The recording is only a buzz, so the thresholds are low enough to take anything for speech.
  positiveSpeechThreshold: 1e-6,
  negativeSpeechThreshold: 1e-7,
};
const shared = await NonRealTimeVAD.new(options);
countRuns(shared.ort.InferenceSession.prototype);

onStep(async (step) => {
  const detector = leaking ? await NonRealTimeVAD.new(options) : shared; // leaks
  const recording = new Float32Array(16_000).map((_, index) => ((index * (120 + step)) % 16_000) / 32_000);
  const found = [];
  for await (const { start, end, audio } of detector.run(recording, 16_000)) found.push([start, end, audio[9]]);
  return `Speech: ${found}`;
});
