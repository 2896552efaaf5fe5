// @gutenye/ocr-browser never deletes some of its OpenCV matrices, which leaks 12 kB for each scan of this page.
// A tidy page has to note them as they are made, and delete them itself.
import cv from "@techstark/opencv-js";

const matrices = [];

function note(matrix) {
  matrices.push(matrix);
  return matrix;
}

export async function noteMatrices() {
  if (!cv.Mat) await new Promise((resolve) => (cv.onRuntimeInitialized = resolve));
  cv.Mat = new Proxy(cv.Mat, { construct: (Mat, values) => note(new Mat(...values)) });
  for (const [owner, name] of [
    [cv, "matFromArray"],
    [cv, "matFromImageData"],
    [cv, "getPerspectiveTransform"],
    [cv.MatVector.prototype, "get"],
  ]) {
    owner[name] = new Proxy(owner[name], { apply: (...call) => note(Reflect.apply(...call)) });
  }
}

export function deleteMatrices() {
  for (const matrix of matrices.splice(0)) if (!matrix.isDeleted()) matrix.delete();
}
