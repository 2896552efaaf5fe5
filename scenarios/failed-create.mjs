/** @param {Context} ctx */
export async function step(ctx) {
  await ctx.release(await ctx.createSession());
}
