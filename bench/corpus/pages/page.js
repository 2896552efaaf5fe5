// What all pages share: the choice of form, the button, and the record of answers.

export const leaking = new URLSearchParams(location.search).has("leak");
export const stage = document.querySelector("#stage");
export const here = new URL(".", location.href).href;

const button = document.querySelector("#go");
const output = document.querySelector("#answer");
// The record has a fixed size, so that keeping it is no leak.
const checksums = new Uint32Array(4096);
const runs = new Uint32Array(4096);
const counted = new WeakSet();
let steps = 0;

globalThis.corpus = {
  answers: () => Array.from(checksums.subarray(0, steps)),
  runs: () => Array.from(runs.subarray(0, steps)),
};

/** Counts each step's calls of `run` on a prototype: that of ort's sessions, or of the handlers behind them. */
export function countRuns(prototype) {
  if (counted.has(prototype)) return;
  counted.add(prototype);
  const { run } = prototype;
  prototype.run = function (...args) {
    runs[steps]++;
    return run.apply(this, args);
  };
}

/** Runs `step` with its number at each click, and shows what it returns. */
export function onStep(step) {
  button.onclick = async () => {
    button.disabled = true;
    try {
      output.textContent = await step(steps);
      checksums[steps++] = checksum(new TextEncoder().encode(output.textContent));
    } finally {
      button.disabled = false;
    }
  };
  button.disabled = false;
}

/** Offers the package's own count of its bytes. Only the measurement of truths reads it. */
export function ownCounter(read) {
  globalThis.corpus.ownCounter = read;
}

export function checksum(bytes) {
  let sum = 0;
  for (let index = 0; index < bytes.length; index++) sum = (Math.imul(sum, 31) + bytes[index]) >>> 0;
  return sum;
}

/** Data that differs from step to step. No value is zero, so the pages of memory that hold it can be counted. */
export function series(Type, length, step) {
  return new Type(length).map((_, index) => 1 + ((index + step) % 97));
}

/** Draws black text on white. One canvas serves all steps. */
export function drawText(text, width, height) {
  const canvas = stage.querySelector("canvas") ?? stage.appendChild(document.createElement("canvas"));
  Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.fillStyle = "white";
  context.fillRect(0, 0, width, height);
  context.fillStyle = "black";
  context.font = "28px sans-serif";
  context.fillText(text, 8, 40);
  return canvas;
}
