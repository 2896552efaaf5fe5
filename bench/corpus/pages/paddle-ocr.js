// PaddleOCR's models on ort, with OpenCV beside it. The mistake: a list keeps the pixels of every scan with its text.
import Ocr from "@gutenye/ocr-browser";
import { env, InferenceSession } from "onnxruntime-web";
import { deleteMatrices, noteMatrices } from "./paddle-ocr.matrices.js";
import { countRuns, drawText, here, leaking, onStep } from "./page.js";

env.wasm.wasmPaths = here;
countRuns(InferenceSession.prototype);
const ocr = await Ocr.create({
  models: {
    detectionPath: "ch_PP-OCRv4_det_infer.onnx",
    recognitionPath: "ch_PP-OCRv4_rec_infer.onnx",
    dictionaryPath: "ppocr_keys_v1.txt",
  },
});
await noteMatrices();
const scans = [];

onStep(async (step) => {
  const canvas = drawText(`No ${1000 + step}`, 160, 64);
  const lines = await ocr.detect(canvas.toDataURL());
  deleteMatrices();
  if (leaking) scans.push({ lines, pixels: canvas.getContext("2d").getImageData(0, 0, 160, 64) }); // leaks
  return lines.map((line) => line.text).join();
});
