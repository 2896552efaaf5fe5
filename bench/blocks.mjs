// Fills ort's heap to `blocks` blocks of mixed sizes, with holes among them, and times the probe's sample.

import { emscriptenModule } from "../tests/pages/support/module.mjs";

const TIMES = 51;

export async function setup(ctx) {
  await ctx.createSession();
  const { _malloc, _free } = emscriptenModule();
  const lacking = ctx.params.blocks - ortmemProbe.sample().values.wasm_blocks;
  const holes = [];
  for (let i = 0; i < lacking; i++) {
    _malloc(8 + ((i * 7919) % 500));
    if (i % 10 === 0) holes.push(_malloc(600));
  }
  for (const hole of holes) _free(hole);
}

export function step(ctx) {
  const times = Array.from({ length: TIMES }, () => {
    const began = performance.now();
    ortmemProbe.sample();
    return performance.now() - began;
  });
  ctx.report("sample_ms", times.sort((a, b) => a - b)[(TIMES - 1) / 2]);
}
