// What `ortmem advise` measures. `params.goal` says what for: `outputs`, `time`, `capacity` or `isolation`.
// With `params.heat_seconds`, sessions are made and run for so long first, which gets the browser's compiler going.

import { isolate } from "../isolated/isolated-sessions.mjs";

const MOST_OUTPUT_BYTES = 64 * 2 ** 20;
// An ended worker keeps its memory until V8 has finished the function that it was compiling, which can take seconds.
const GIVING_BACK_MS = 4000;

/** @type {any[]} */
const sessions = [];
/** @type {number[]} */
const runTimes = [];
/** @type {Record<string, any>} */
let outputs = {};

/** @param {Context} ctx */
async function create(ctx) {
  const { url } = ctx.model;
  const source = ctx.params.from === "bytes" ? new Uint8Array(await (await fetch(url)).arrayBuffer()) : url;
  const options = ctx.sessionOptions();
  for (const file of ctx.params.external === "blob" ? options.externalData : []) {
    file.data = await (await fetch(file.data)).blob();
  }
  if (ctx.params.goal !== "isolation") return ctx.createSession({ externalData: options.externalData }, source);
  return isolate({ ort: ctx.build.script, Tensor: ctx.ort.Tensor }).create(source, options);
}

/** @param {ArrayBufferView} data */
function base64({ buffer, byteOffset, byteLength }) {
  const bytes = new Uint8Array(buffer, byteOffset, byteLength);
  const parts = [];
  for (let at = 0; at < byteLength; at += 8192) parts.push(String.fromCharCode(...bytes.subarray(at, at + 8192)));
  return btoa(parts.join(""));
}

/** @param {string[]} unread those that the application does not need */
function lastOutputs(unread) {
  const read = Object.entries(outputs).filter(([name]) => !unread.includes(name));
  if (read.reduce((sum, [, { data }]) => sum + (data.byteLength ?? 0), 0) > MOST_OUTPUT_BYTES) {
    throw new Error("they take over 64 MiB; use smaller inputs");
  }
  return read.map(([output, { type, dims, data }]) => ({
    output,
    type,
    dims,
    data: type === "string" ? data : base64(data),
  }));
}

/** @param {Context} ctx */
export async function setup(ctx) {
  if (ctx.params.goal === "capacity") return;
  const began = performance.now();
  sessions.push(await create(ctx));
  ctx.report("ms to load", performance.now() - began);
  if (ctx.params.goal !== "outputs") return;
  ortmemProbe.detail("outputs", () => lastOutputs(ctx.params.unread ?? []));
  const end = performance.now() + 1000 * (ctx.params.heat_seconds ?? 0);
  while (performance.now() < end) {
    await ctx.run(sessions[0]);
    await ctx.release(sessions.pop());
    sessions.push(await create(ctx));
  }
}

/** @param {Context} ctx */
export async function step(ctx) {
  if (ctx.params.goal === "capacity") sessions.push(await create(ctx));
  const began = performance.now();
  outputs = await ctx.run(sessions.at(-1));
  runTimes.push(performance.now() - began);
}

/** @param {Context} ctx */
export async function teardown(ctx) {
  ctx.report("ms a run", runTimes.sort((a, b) => a - b)[(runTimes.length - 1) >> 1]);
  if (ctx.params.goal !== "isolation") return;
  await sessions.pop().release();
  await new Promise((resolve) => setTimeout(resolve, GIVING_BACK_MS));
}
