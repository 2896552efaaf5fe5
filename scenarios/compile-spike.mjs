/** @param {Context} ctx */
export async function setup(ctx) {
  await ctx.createSession();
  await ctx.mark("create");
}

/**
 * V8 optimises wasm in the background, so the spike may come after the session is there.
 * @param {Context} ctx
 */
export async function step(ctx) {
  await new Promise((resolve) => setTimeout(resolve, ctx.params.wait_ms));
}
