// Keeps `bytes` of one `kind` of memory in every `every`th step, from step `from` until step `until`.
// With `cycle`, each step also creates, runs and releases a session. These make it innocent:
//   flush: gives it all back every so many steps.
//   keys:  a cache with so many keys, one of which each step asks for at random.
//   last:  keeps only so many, each of a random size up to `bytes`.

import { emscriptenModule } from "./support/module.mjs";

const kept = [];
const seen = new Set();
let device;
let state = 0;

const TAKE = {
  wasm: (bytes) => emscriptenModule()._malloc(bytes - 8),
  js: (bytes) => new Array(bytes / 4 - 6).fill(1),
  buffer: (bytes) => new ArrayBuffer(bytes),
  gpu: (bytes) => device.createBuffer({ size: bytes, usage: GPUBufferUsage.STORAGE }),
};
const FREE = { wasm: (pointer) => emscriptenModule()._free(pointer), gpu: (buffer) => buffer.destroy() };

function below(bound) {
  state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
  return Math.floor((state / 2 ** 32) * bound);
}

export async function setup(ctx) {
  state = ctx.params.seed ?? 0;
  if (ctx.params.kind === "gpu") device = await (await navigator.gpu.requestAdapter()).requestDevice();
  else await ctx.createSession();
}

export async function step(ctx, i) {
  const { kind, bytes, every = 1, from = 0, until = Number.POSITIVE_INFINITY, cycle, flush, keys, last } = ctx.params;
  if (cycle) {
    const session = await ctx.createSession();
    await ctx.run(session);
    await ctx.release(session);
  }
  const isNew = !keys || seen.size < seen.add(below(keys)).size;
  if (i % every === 0 && i >= from && i < until && isNew) {
    kept.push(TAKE[kind](last ? 64 * (1 + below(bytes / 64)) : bytes));
  }
  const ending = flush && i % flush === 0 ? kept.length : kept.length - (last ?? kept.length);
  for (const each of kept.splice(0, ending)) FREE[kind]?.(each);
}
