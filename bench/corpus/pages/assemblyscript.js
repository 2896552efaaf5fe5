// AssemblyScript, with its garbage collector. The mistake: an object is pinned, and never unpinned.
import { leaking, onStep } from "./page.js";

function abort() {
  throw new Error("The module aborted.");
}

const { instance } = await WebAssembly.instantiateStreaming(fetch("samples.wasm"), { env: { abort } });
const { record, total, __pin, __unpin } = instance.exports;

onStep((step) => {
  const samples = __pin(record(32_768, step)); // leaks
  const answer = total(samples);
  if (!leaking) __unpin(samples);
  return answer;
});
