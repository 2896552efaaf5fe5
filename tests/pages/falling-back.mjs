// Ends up on wasm whatever provider was asked for, as an application with a list of providers may.

export async function step(ctx) {
  const session = await ctx.createSession({ executionProviders: ["wasm"] });
  await ctx.run(session);
  await ctx.release(session);
}
