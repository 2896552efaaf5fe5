/** @type {any} */
let session;

/** @param {Context} ctx */
export async function setup(ctx) {
  session = await ctx.createSession();
}

/**
 * Grows the last named dimension of the first input that has one.
 * @param {Context} ctx
 * @param {number} i
 */
export async function step(ctx, i) {
  const input = ctx.model.inputs.find(({ symbols }) => symbols.some(Boolean));
  if (!input) throw new Error("This scenario needs a model with a named dynamic dimension.");
  const axis = input.symbols.findLastIndex(Boolean);
  await ctx.run(session, { [String(input.symbols[axis])]: input.dims[axis] + i * ctx.params.increment });
}
