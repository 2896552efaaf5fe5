/**
 * A browser optimises a function once that is hot, which takes thousands of cycles. So a step has as many as fit.
 * @param {Context} ctx
 */
export async function step(ctx) {
  const end = performance.now() + ctx.params.step_ms;
  while (performance.now() < end) {
    const session = await ctx.createSession();
    await ctx.run(session);
    await ctx.release(session);
  }
}
