import { isolate } from "../web/isolated/isolated-sessions.mjs";

const TIMED_MS = 1000;
// An ended worker keeps its memory until V8 has finished the function that it was compiling, which can take seconds.
const GIVING_BACK_MS = 4000;

/** @type {import("../web/isolated/isolated-sessions.mjs").Sessions} */
let sessions;

/** @param {Context} ctx @param {string[]} groups one for each session */
const createIn = (ctx, groups) =>
  Promise.all(groups.map((group) => sessions.create(ctx.model.url, ctx.sessionOptions(), { group })));

/** @param {Array<{release(): Promise<void>}>} made */
const releaseAll = (made) => Promise.all(made.map((session) => session.release()));

/** Runs a second, with every session kept busy. @param {Context} ctx @param {any[]} made */
async function throughput(ctx, made) {
  await Promise.all(made.map((session) => ctx.run(session)));
  const began = performance.now();
  let runs = 0;
  const busy = async (/** @type {any} */ session) => {
    for (; performance.now() - began < TIMED_MS; runs++) await ctx.run(session);
  };
  await Promise.all(made.map(busy));
  return (1000 * runs) / (performance.now() - began);
}

/** @param {Context} ctx */
export async function setup(ctx) {
  const { groups = 2, sessions: each = 18 } = ctx.params;
  if (![groups, each].every((count) => Number.isInteger(count) && count >= 1 && count <= 1000)) {
    throw new Error("groups and sessions must be whole numbers from 1 to 1,000.");
  }
  sessions = isolate({ ort: ctx.build.script, Tensor: ctx.ort.Tensor });
  const names = Array.from({ length: groups }, (_, index) => `group ${index + 1}`);
  const apart = await createIn(ctx, names);
  const sharing = [apart[0], ...(await createIn(ctx, Array(groups - 1).fill(names[0])))];
  ctx.report("runs a second in one shared memory", await throughput(ctx, sharing));
  ctx.report("runs a second in parallel groups", await throughput(ctx, apart));
  await releaseAll(sharing.slice(1));

  const more = await createIn(
    ctx,
    names.flatMap((name) => Array(each - 1).fill(name)),
  );
  await ctx.mark("held");
  await releaseAll([...apart, ...more]);
  await new Promise((resolve) => setTimeout(resolve, GIVING_BACK_MS));
  await ctx.mark("given back");
}

/** @param {Context} ctx */
export async function step(ctx) {
  const [session] = await createIn(ctx, ["cycle"]);
  await ctx.run(session);
  await session.release();
}
