/** @type {any} */
let session;

/** @param {Context} ctx */
export async function setup(ctx) {
  const { from = "url" } = ctx.params;
  if (from !== "url" && from !== "bytes") throw new Error(`from must be url or bytes, not ${from}.`);
  const bytes = from === "bytes" ? new Uint8Array(await (await fetch(ctx.model.url)).arrayBuffer()) : undefined;
  session = await ctx.createSession({}, bytes);
  await ctx.mark("create");
}

/** @param {Context} ctx */
export async function step(ctx) {
  await ctx.run(session);
}

/** @param {Context} ctx */
export async function teardown(ctx) {
  await ctx.release(session);
  await ctx.mark("release");
}
