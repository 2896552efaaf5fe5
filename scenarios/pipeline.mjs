/** @type {Array<{name: string, model: ModelContext, session: any}>} */
const stages = [];

/** @param {Context} ctx */
export async function setup(ctx) {
  for (const [name, model] of [...Object.entries(ctx.models), /** @type {const} */ (["model", ctx])]) {
    stages.push({ name, model, session: await model.createSession() });
    await ctx.mark(`create ${name}`);
  }
}

/** @param {Context} ctx */
export async function step(ctx) {
  for (const { name, model, session } of stages) {
    await model.run(session);
    await ctx.mark(`run ${name}`);
  }
}

/** @param {Context} ctx */
export async function teardown(ctx) {
  for (const { model, session } of stages) await model.release(session);
  await ctx.mark("release");
}
