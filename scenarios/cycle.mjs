/** @param {Context} ctx */
export async function step(ctx) {
  const session = await ctx.createSession();
  await ctx.mark("create");
  await ctx.run(session);
  await ctx.mark("run");
  await ctx.release(session);
  await ctx.mark("release");
}
