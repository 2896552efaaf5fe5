// `foreign`: a memory in use, with no allocator in it. `corrupt`: ort's heap with one chunk's header destroyed.

import { emscriptenModule } from "./support/module.mjs";

export async function setup(ctx) {
  if (ctx.params.how === "foreign") {
    globalThis.kept = new WebAssembly.Memory({ initial: 100 });
  } else {
    await ctx.createSession();
    const pointer = emscriptenModule()._malloc(64);
    new Uint32Array(ortmemProbe.memories()[0].buffer)[pointer / 4 - 1] = 0;
  }
}

export async function step() {
  if (globalThis.kept) new Uint8Array(globalThis.kept.buffer)[0]++;
}
