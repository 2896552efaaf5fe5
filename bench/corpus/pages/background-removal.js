// @imgly/background-removal. The mistake: the object URL of each cut-out is never revoked.
import { removeBackground } from "@imgly/background-removal";
import { InferenceSession } from "onnxruntime-web";
import { checksum, countRuns, drawText, here, leaking, onStep, stage } from "./page.js";

const preview = stage.appendChild(new Image());
countRuns(InferenceSession.prototype);

onStep(async (step) => {
  const photo = await new Promise((resolve) => drawText(`Photo ${1000 + step}`, 192, 64).toBlob(resolve));
  const cutOut = await removeBackground(photo, { publicPath: here });
  if (!leaking) URL.revokeObjectURL(preview.src);
  preview.src = URL.createObjectURL(cutOut); // leaks
  await preview.decode();
  return checksum(new Uint8Array(await cutOut.arrayBuffer()));
});
