// Live bytes stay level, but pinned blocks cut the free memory into holes of 1 MiB.

import { emscriptenModule } from "./support/module.mjs";

export async function setup(ctx) {
  await ctx.createSession();
  const { _malloc, _free } = emscriptenModule();
  const large = Array.from({ length: 100 }, () => [_malloc(2 ** 20), _malloc(2 ** 16)][0]);
  for (const pointer of large) _free(pointer);
}

export async function step() {}
