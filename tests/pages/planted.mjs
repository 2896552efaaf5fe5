// Keeps `bytes` of one `kind` of memory in every `every`th step, until step `until`.
// With `flush`, gives it all back every so many steps.

import { emscriptenModule } from "./support/module.mjs";

const kept = [];
let device;

const TAKE = {
  wasm: (bytes) => emscriptenModule()._malloc(bytes - 8),
  js: (bytes) => new Array(bytes / 4 - 6).fill(1),
  buffer: (bytes) => new ArrayBuffer(bytes),
  gpu: (bytes) => device.createBuffer({ size: bytes, usage: GPUBufferUsage.STORAGE }),
};

export async function setup(ctx) {
  if (ctx.params.kind === "gpu") device = await (await navigator.gpu.requestAdapter()).requestDevice();
  else await ctx.createSession();
}

export async function step(ctx, i) {
  const { kind, bytes, every = 1, until = Number.POSITIVE_INFINITY, flush } = ctx.params;
  if (i % every === 0 && i < until) kept.push(TAKE[kind](bytes));
  if (flush && i % flush === 0) for (const pointer of kept.splice(0)) emscriptenModule()._free(pointer);
}
