// Runs the model twice, and throws what came out for the test to read.

export async function step(ctx) {
  const session = await ctx.createSession();
  await ctx.run(session, ctx.params.dims);
  const outputs = Object.entries(await ctx.run(session, ctx.params.dims)).map(([name, { type, dims, data }]) => {
    const numbers = type === "float16" ? new Float16Array(data.buffer) : data;
    return [
      name,
      { type, dims, data: Array.from(numbers, (value) => (typeof value === "bigint" ? `${value}` : value)) },
    ];
  });
  throw Object.fromEntries(outputs);
}
