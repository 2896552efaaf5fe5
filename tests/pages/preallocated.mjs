let session;
let y;

export async function setup(ctx) {
  session = await ctx.createSession();
  y = new ctx.ort.Tensor("float32", new Float32Array(512), [1, 512]);
}

export async function step(ctx) {
  await session.run(ctx.feeds(), { y });
}
