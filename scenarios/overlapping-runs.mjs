/** @type {any} */
let session;

/** @param {Context} ctx */
export async function setup(ctx) {
  session = await ctx.createSession();
}

/** @param {Context} ctx */
export async function step(ctx) {
  await Promise.all([ctx.run(session), ctx.run(session)]);
}
