// Keeps `size` of one `kind` of thing in every `every`th step, from step `from` until step `until`.
//   last:    keeps only so many, and ends the oldest properly. That is no leak.
//   jump:    also keeps jump[0] in every jump[1]th step.
//   once:    also keeps once[0] in step once[1].
//   drain:   starts with drain[1] of drain[0] each, and ends one in each step.
//   results: also holds the last results[1], each of a random size up to results[0].
//   doubles: appends to one buffer, which is replaced by one of twice the size when it is full.
//   worker:  the same settings, for a worker beside this one. With `thread`, that shares a wasm memory.

import { KINDS } from "./kinds.mjs";

const IMPORTS_A_MEMORY = [0, 97, 115, 109, 1, 0, 0, 0, 2, 9, 1, 1, 101, 1, 109, 2, 3, 1, 1];

const [kept, others, results] = [[], [], []];
let pool;
let worker;
let state;
let appended = 0;

function below(bound) {
  state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
  return Math.floor((state / 2 ** 32) * bound);
}

export async function keep(settings, i) {
  const {
    kind = "buffer",
    size,
    every = 1,
    from = 0,
    until = Number.POSITIVE_INFINITY,
    last,
    jump,
    once,
    drain,
  } = settings;
  const { take, end = () => {} } = KINDS[kind];
  state ??= settings.seed ?? 0;
  if (size && i % every === 0 && i >= from && i < until) {
    appended += size;
    if (!settings.doubles) kept.push(await take(size));
    else if (appended > (kept[0]?.byteLength ?? 0)) kept[0] = take(2 * (kept[0]?.byteLength ?? size));
  }
  if (kept.length > last) end(kept.shift());
  if (jump && i % jump[1] === 0) others.push(await take(jump[0]));
  if (once && i === once[1]) others.push(await take(once[0]));
  if (drain) {
    pool ??= Array.from({ length: drain[1] }, () => take(drain[0]));
    pool.pop();
  }
  if (settings.results && results.push(take(64 * (1 + below(settings.results[0] / 64)))) > settings.results[1])
    results.shift();
  if (settings.worker) await inWorker(settings.worker, i);
}

function inWorker(settings, i) {
  const memory = !worker && settings.thread && new WebAssembly.Memory({ initial: 1, maximum: 1, shared: true });
  worker ??= new Worker(new URL("./keeper.mjs", import.meta.url), { type: "module" });
  return new Promise((resolve) => {
    worker.onmessage = resolve;
    worker.postMessage({ settings, i, memory });
  });
}

if (!globalThis.document) {
  globalThis.onmessage = async ({ data: { settings, i, memory } }) => {
    if (memory) others.push(await WebAssembly.instantiate(new Uint8Array(IMPORTS_A_MEMORY), { e: { m: memory } }));
    await keep(settings, i);
    postMessage(0);
  };
}
