// What `ortmem profile` needs from ort's JavaScript interface. An ordinary trial leaves that alone.

import { followNodes } from "./nodes.js";

/**
 * Times every create, and every run after warm-up.
 * @param {any} ort
 */
function time(ort) {
  /** @type {Record<string, number[]>} */
  const timings = { create: [], run: [] };
  /** @param {any} owner @param {string} name */
  const wrap = (owner, name) => {
    const original = owner[name];
    /** @param {any[]} args */
    owner[name] = async function (...args) {
      const began = performance.now();
      const result = await original.apply(this, args);
      timings[name].push(performance.now() - began);
      return result;
    };
  };
  wrap(ort.InferenceSession, "create");
  wrap(ort.InferenceSession.prototype, "run");
  ortmemProbe.on("restart-timing", () => timings.run.splice(0));
  ortmemProbe.detail("timings", () => [timings]);
}

/**
 * Records who made each session. Further down, the caller is lost behind an await or in the proxy worker.
 * @param {any} ort
 */
function trace(ort) {
  const { create } = ort.InferenceSession;
  ortmemProbe.signal("runner-traces");
  /** @param {any[]} args */
  ort.InferenceSession.create = async (...args) => {
    const count = ortmemProbe.remember("sessions", 0);
    const session = await create.apply(ort.InferenceSession, args);
    count?.(1);
    const dispose = session.handler.dispose.bind(session.handler);
    session.handler.dispose = async () => {
      await dispose();
      count?.(-1);
    };
    return session;
  };
}

/**
 * @param {any} ort
 * @param {TrialConfig["instrument"]} instrument
 */
export function attach(ort, instrument) {
  if (instrument === "time") time(ort);
  if (instrument === "trace") trace(ort);
  if (instrument === "nodes") followNodes(ort);
}
