// A cycle that also drops a wasm memory, which only a collection ends.

export async function step(ctx) {
  new WebAssembly.Memory({ initial: 16 }).grow(1);
  const session = await ctx.createSession();
  await ctx.run(session);
  await ctx.release(session);
}
