// Follows the blocks of each run through the graph, on the stock build.
//
// ort's profiler says when each node ran. Its clock is replaced by a counter, which also stamps each block. A block
// that a node allocates, and that has the size of one of the node's outputs, is that tensor. The names of the tensors
// come from the optimised graph, which ort is asked to save.

import { readGraph } from "./graph.js";

const SMALLEST_BLOCK = 1024;
const STDOUT = 1;
const STDERR = 2;
// Emscripten's imports are minified, so they are recognised by their code. `fd_write` looks for line ends.
const FD_WRITE = /10===|===10/;
// `fd_close` only returns an error code, since there are no files.
const FD_CLOSE = /^.{0,50}[\s>:]52\}?$/;

/** @typedef {[tick: number, block: {size: number}, sign: number]} BlockEvent */
/** @typedef {{session: any, graph: object[], index: number, end: number, peak: number, events: BlockEvent[]}} Run */

/** @type {Record<"printed" | "saved", Uint8Array[]>} */
const written = { printed: [], saved: [] };
let clock = 0;

/** @param {any} original @returns {(file: number, vectors: number, count: number, result: number) => number} */
const writer = (original) => (file, vectors, count, result) => {
  if (file === STDERR) return original(file, vectors, count, result);
  const { buffer } = ortmemProbe.memories()[0];
  const words = new Uint32Array(buffer);
  let total = 0;
  for (let at = vectors >>> 2; at < (vectors >>> 2) + 2 * count; at += 2) {
    written[file === STDOUT ? "printed" : "saved"].push(new Uint8Array(buffer, words[at], words[at + 1]).slice());
    total += words[at + 1];
  }
  words[result >>> 2] = total;
  return 0;
};

/** @param {"printed" | "saved"} kind */
function takeWritten(kind) {
  const parts = written[kind].splice(0);
  const joined = new Uint8Array(parts.reduce((total, part) => total + part.length, 0));
  let at = 0;
  for (const part of parts) {
    joined.set(part, at);
    at += part.length;
  }
  return joined;
}

function replaceFileCalls() {
  for (const name of /** @type {const} */ (["instantiate", "instantiateStreaming"])) {
    const instantiate = /** @type {any} */ (WebAssembly[name]);
    WebAssembly[name] = (/** @type {any} */ source, /** @type {WebAssembly.Imports} */ imports = {}) => {
      for (const module of Object.values(imports)) {
        for (const [key, original] of Object.entries(module)) {
          if (typeof original !== "function") continue;
          if (original.length === 4 && FD_WRITE.test(String(original))) module[key] = writer(original);
          else if (original.length <= 1 && FD_CLOSE.test(String(original))) module[key] = () => 0;
        }
      }
      return instantiate(source, imports);
    };
  }
}

/** @param {BlockEvent[]} events */
function peakOf(events) {
  let [live, peak] = [0, 0];
  for (const [, { size }, sign] of events) {
    live += sign * size;
    peak = Math.max(peak, live);
  }
  return peak;
}

/** Ends a session's profile, which ort prints only once. @param {Run} run */
function digest({ session, graph, index, end, events }) {
  session.endProfiling();
  const printed = new TextDecoder().decode(takeWritten("printed"));
  /** @type {any[]} */
  const profile = JSON.parse(printed.slice(printed.indexOf("["), printed.lastIndexOf("]") + 1));
  const whole = profile.filter(({ name }) => name === "model_run")[index];
  /** @param {number} microseconds */
  const tick = (microseconds) => end - Math.round((whole.ts + whole.dur - microseconds) / 1000);
  const kernels = profile
    .filter(({ name, ts }) => name.endsWith("_kernel_time") && ts >= whole.ts && ts <= whole.ts + whole.dur)
    .map(({ name, ts, dur, args }) => ({
      node: name.replace(/_kernel_time$/, ""),
      op: args.op_name,
      ticks: [tick(ts), tick(ts + dur)],
      outputs: (args.output_type_shape ?? []).map((/** @type {object} */ each) => Object.entries(each)[0]),
    }));
  const numbers = new Map([...new Set(events.map(([, block]) => block))].map((block, number) => [block, number]));
  return { graph, kernels, events: events.map(([at, block, sign]) => [at, numbers.get(block), sign * block.size]) };
}

/** Keeps the run that takes the most beyond what was live before it. @param {any} ort */
export function followNodes(ort) {
  performance.now = () => ++clock;
  replaceFileCalls();
  /** @type {BlockEvent[] | undefined} */
  let events;
  let followed = new WeakSet();
  let runEnded = 0;
  /** @type {Run | undefined} */
  let highest;
  /** @type {object | undefined} */
  let digested;

  ortmemProbe.on("block", (/** @type {{size: number}} */ block, /** @type {number} */ sign) => {
    if (!events || (sign > 0 ? block.size < SMALLEST_BLOCK : !followed.has(block))) return;
    followed.add(block);
    events.push([clock, block, sign]);
  });
  ortmemProbe.on("activity", (name, change) => {
    if (name === "run" && change < 0) runEnded = clock;
  });
  ortmemProbe.detail("nodes", () => {
    digested ??= highest && digest(highest);
    return digested ? [digested] : [];
  });

  const { create } = ort.InferenceSession;
  ort.InferenceSession.create = async (/** @type {unknown} */ model, /** @type {object} */ options) => {
    const saving = { ...structuredClone(options), optimizedModelFilePath: "graph.onnx" };
    await create(model, saving).then(
      (/** @type {any} */ saver) => saver.handler.dispose(),
      () => {},
    );
    const graph = readGraph(takeWritten("saved"));
    const session = await create(model, { ...options, enableProfiling: true });
    const [run, dispose] = [session.run.bind(session), session.handler.dispose.bind(session.handler)];
    let runs = 0;
    session.run = async (/** @type {unknown[]} */ ...args) => {
      [events, followed] = [[], new WeakSet()];
      const [own, index] = [events, runs++];
      const outputs = await run(...args);
      events = undefined;
      const peak = peakOf(own);
      // The profiler's own list grows now and then, so a later run has to be clearly higher.
      if (peak > 1.02 * (highest?.peak ?? 0)) {
        [highest, digested] = [{ session, graph, index, end: runEnded, peak, events: own }, undefined];
      }
      return outputs;
    };
    session.handler.dispose = () => {
      if (highest?.session === session) ortmemProbe.details(["nodes"]);
      return dispose();
    };
    return session;
  };
}
