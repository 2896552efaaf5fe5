const kept = [];

/** @param {Context} ctx */
export async function step(ctx) {
  const session = await ctx.createSession();
  kept.push(session);
  await ctx.run(session);
}
