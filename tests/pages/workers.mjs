// Starts workers, each with an ort of its own. `how` says what becomes of them.

import { ask } from "./support/ask.mjs";

let worker;
const kept = [];

const SCRIPTS = { nested: "./support/outer.mjs", gpu: "./support/gpu.mjs" };
const start = (ctx) => new Worker(SCRIPTS[ctx.params.how] ?? "./support/inner.mjs", { type: "module" });
const job = (ctx, release) => ({ build: ctx.build, model: ctx.model.url, release });

export async function step(ctx) {
  const { how } = ctx.params;
  if (how === "piling" || how === "busy") {
    if (how === "busy" && kept.length) return;
    const source = `postMessage(0); ${how === "busy" ? "for (;;);" : "onmessage = () => {};"}`;
    kept.push(new Worker(URL.createObjectURL(new Blob([source]))));
    await ask(kept.at(-1));
    return;
  }
  worker ??= start(ctx);
  await ask(worker, job(ctx, how === "releasing"));
  if (how === "replaced") {
    await ctx.mark("alive");
    worker.terminate();
    worker = undefined;
  }
}
