/** @type {any} */
let session;
let shapes = Number.POSITIVE_INFINITY;

/** @param {Context} ctx */
export async function setup(ctx) {
  session = await ctx.createSession();
}

/**
 * Grows the last named dimension of the first input that has one. Where the model refuses a size, it starts again.
 * @param {Context} ctx
 * @param {number} i
 */
export async function step(ctx, i) {
  const input = ctx.model.inputs.find(({ symbols }) => symbols.some(Boolean));
  if (!input) throw new Error("This scenario needs a model with a named dynamic dimension.");
  const axis = input.symbols.findLastIndex(Boolean);
  const size = input.dims[axis] + (i % shapes) * ctx.params.increment;
  try {
    await ctx.run(session, { [String(input.symbols[axis])]: size });
  } catch (error) {
    if (i < 2 || i >= shapes || typeof error === "number" || /alloc|memory/i.test(String(error))) throw error;
    shapes = i;
    ctx.report("is the first size that the model refused", size);
  }
}
