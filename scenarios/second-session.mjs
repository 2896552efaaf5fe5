export { step } from "./cycle.mjs";

/** @param {Context} ctx */
export async function setup(ctx) {
  await ctx.run(await ctx.createSession());
}
