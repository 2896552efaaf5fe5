// Pyodide: CPython. The mistake: a view of a Python buffer is never released.
import { checksum, here, leaking, onStep } from "./page.js";

const { loadPyodide } = await import(`${here}pyodide.mjs`);
const python = await loadPyodide({ indexURL: here });
const render = python.runPython("lambda step: bytearray([1 + step % 97]) * 262144");

onStep((step) => {
  const picture = render(step); // leaks
  const view = picture.getBuffer(); // leaks
  const answer = checksum(view.data);
  if (!leaking) view.release();
  picture.destroy();
  return answer;
});
