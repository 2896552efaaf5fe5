// Anything that can be thrown, in words.

/** A fault in the workload's file, as opposed to one in what it does. */
export class WorkloadError extends Error {}

/**
 * @typedef {object} Failure
 * @property {string} text
 * @property {number} [address] of a C++ exception that lies in some worker's memory
 * @property {boolean} [badInput]
 * @property {string} [during] `create` or `run`, when it came from that member of `ctx`
 */

/**
 * @param {any} thrown
 * @returns {Failure}
 */
export function describe(thrown) {
  if (typeof thrown === "number") {
    const text = ortmemProbe.explain(thrown);
    return text ? { text } : { text: `the bare number ${thrown} was thrown`, address: thrown };
  }
  if (thrown instanceof WorkloadError) return { text: thrown.message, badInput: true };
  if (thrown instanceof Error) return { text: String(thrown) };
  if (thrown instanceof Event) {
    return { text: /** @type {ErrorEvent} */ (thrown).message || "a worker or script failed to load" };
  }
  try {
    return { text: thrown?.constructor === Object ? JSON.stringify(thrown) : String(thrown) };
  } catch {
    return { text: "something that has no text was thrown" };
  }
}
