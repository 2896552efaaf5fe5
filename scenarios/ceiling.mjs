const kept = [];

/** @param {Context} ctx */
export async function step(ctx) {
  kept.push(await ctx.createSession());
}
