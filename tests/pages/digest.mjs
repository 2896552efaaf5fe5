// Fails on purpose, with a hash of the outputs' bytes as its message.

export async function step(ctx) {
  const outputs = await ctx.run(await ctx.createSession());
  const hashes = [];
  for (const { data } of Object.values(outputs)) {
    if (!data.some(Boolean)) throw new Error("an output is all zero");
    hashes.push(...new Uint32Array(await crypto.subtle.digest("SHA-256", data.slice())));
  }
  throw new Error(`hash ${hashes.join("")}`);
}
