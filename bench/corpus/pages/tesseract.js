// tesseract.js, in its worker. The mistake: each scan is written to the worker's file system, and never removed.
import { createWorker } from "tesseract.js";
import { drawText, here, leaking, onStep } from "./page.js";

const worker = await createWorker("eng", 1, {
  workerPath: `${here}worker.min.js`,
  corePath: `${here}tesseract-core-simd-lstm.wasm.js`,
  langPath: here,
});

onStep(async (step) => {
  const canvas = drawText(`Invoice ${1000 + step}`, 256, 64);
  const pixels = canvas.getContext("2d").getImageData(0, 0, 256, 64).data;
  await worker.FS("writeFile", [`/scan-${step}`, pixels]); // leaks
  const { data } = await worker.recognize(canvas);
  if (!leaking) await worker.removeFile(`/scan-${step}`);
  return data.text;
});
