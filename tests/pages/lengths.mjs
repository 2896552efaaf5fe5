// Runs a model of one input, [1, 16, n], on a new length in each step. With `params.pad`, on one of two lengths.

let session;

export async function setup(ctx) {
  session = await ctx.createSession();
}

export async function step(ctx, index) {
  const length = 8 + (ctx.params.pad ? index % 2 : index);
  await session.run({ x: new ctx.ort.Tensor(new Float32Array(16 * length), [1, 16, length]) });
}
