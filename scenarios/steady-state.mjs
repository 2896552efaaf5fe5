/** @type {any} */
let session;
/** @type {Record<string, any> | undefined} */
let preallocated;

/** @param {Context} ctx */
export async function setup(ctx) {
  const { from = "url", outputs = "new" } = ctx.params;
  if (!["url", "path", "bytes"].includes(from)) throw new Error(`from must be url, path or bytes, not ${from}.`);
  if (outputs !== "new" && outputs !== "preallocated") throw new Error("outputs must be new or preallocated.");
  const bytes = from === "bytes" ? new Uint8Array(await (await fetch(ctx.model.url)).arrayBuffer()) : undefined;
  session = await ctx.createSession({}, bytes);
  await ctx.mark("create");
  if (outputs === "preallocated") preallocated = await ctx.run(session);
}

/** @param {Context} ctx */
export async function step(ctx) {
  await ctx.run(session, undefined, preallocated);
}

/** @param {Context} ctx */
export async function teardown(ctx) {
  await ctx.release(session);
  await ctx.mark("release");
}
