// Reports how far a decoder's logits with its cache are from those of one run over the whole sequence.
import { Decoder } from "../../web/generation/decoder.mjs";

export async function step(ctx) {
  const decoder = await Decoder.create(ctx);
  const tokens = decoder.prompt(12);
  decoder.begin();
  const cached = [...(await decoder.feed(tokens.slice(0, 5))).data];
  for (const token of tokens.slice(5)) cached.push(...(await decoder.feed([token])).data);
  decoder.begin();
  const whole = (await decoder.feed(tokens)).data;
  ctx.report("count", cached.length === whole.length ? whole.length : 0);
  ctx.report(
    "largest",
    whole.reduce((most, value) => Math.max(most, Math.abs(value)), 0),
  );
  ctx.report(
    "error",
    whole.reduce((most, value, at) => Math.max(most, Math.abs(value - cached[at])), 0),
  );
  ctx.report("mask", ctx.feeds({ sequence_length: 256, past_sequence_length: 4 }).attention_mask.dims[1]);
  decoder.end();
  await ctx.release(decoder.session);
}
