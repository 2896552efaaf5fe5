/** @type {any} */
let session;

/** @type {Record<string, (output: any) => unknown>} */
const ENDINGS = {
  drop: () => {},
  dispose: (output) => output.dispose(),
  download: (output) => output.getData(true),
};

/** @param {Context} ctx */
export async function setup(ctx) {
  if (!Object.hasOwn(ENDINGS, ctx.params.outputs)) throw new Error("outputs must be drop, dispose or download.");
  session = await ctx.createSession({ preferredOutputLocation: "gpu-buffer" });
}

/** @param {Context} ctx */
export async function step(ctx) {
  for (const output of Object.values(await ctx.run(session))) await ENDINGS[ctx.params.outputs](output);
}
