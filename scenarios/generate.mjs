import { Decoder, likeliest } from "../web/generation/decoder.mjs";

/** @type {Decoder} */
let decoder;
/** @type {Array<{model: ModelContext, session: any}>} */
const encoders = [];

/** @param {Context} ctx */
export async function setup(ctx) {
  const { prompt, tokens } = ctx.params;
  if (![prompt, tokens].every((count) => Number.isInteger(count) && count >= 1)) {
    throw new Error("prompt and tokens must be whole numbers from 1.");
  }
  for (const model of Object.values(ctx.models)) encoders.push({ model, session: await model.createSession() });
  decoder = await Decoder.create(ctx);
  await ctx.mark("create");
  ctx.report("tokens generated", tokens);
}

/** @param {Context} ctx */
export async function step(ctx) {
  /** @type {Record<string, any>} */
  const encoded = {};
  for (const { model, session } of encoders) {
    const [first] = model.model.outputs;
    const name = first === "last_hidden_state" ? "encoder_hidden_states" : first;
    encoded[name] = (await model.runWith(session, model.feeds(), [first]))[first];
    await ctx.mark("encode");
  }
  decoder.begin(encoded);
  let next = await decoder.feed(decoder.prompt(ctx.params.prompt)).then(likeliest);
  await ctx.mark("prompt");
  for (let token = 0; token < ctx.params.tokens; token++) next = await decoder.feed([next]).then(likeliest);
  await ctx.mark("tokens");
  decoder.end();
}

/** @param {Context} ctx */
export async function teardown(ctx) {
  for (const { model, session } of encoders) await model.release(session);
  await ctx.release(decoder.session);
  await ctx.mark("release");
}
