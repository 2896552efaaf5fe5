// Lets Python drive a Runner. Each call answers at the workload's next mark, or at the stage's end;
// the workload stands still at a mark until the next call, so the sample sees it at rest.

import { Runner } from "./runner.js";

/** @typedef {{mark: string} | {failure: import("./errors.js").Failure | null}} Report */

/** @type {Array<{report: Report, resume?: () => void}>} */
const queue = [];
/** @type {(() => void) | undefined} */
let wake;
/** @type {(() => void) | undefined} */
let resumeWorkload;
let sampling = false;

/** @param {Report} report @param {() => void} [resume] */
function post(report, resume) {
  queue.push({ report, resume });
  wake?.();
}

const config = JSON.parse(document.getElementById("trial")?.textContent ?? "");
const runner = new Runner(config, async (mark) => {
  if (sampling) await new Promise((resume) => post({ mark }, () => resume(undefined)));
});

const driver = {
  /**
   * @param {Parameters<Runner["perform"]>[0]} stage
   * @param {number} index
   * @param {boolean} sampleMarks
   */
  start(stage, index, sampleMarks) {
    sampling = sampleMarks;
    runner.perform(stage, index).then((failure) => post({ failure: failure ?? null }));
    return driver.next();
  },

  /** @returns {Promise<Report | undefined>} */
  async next() {
    resumeWorkload?.();
    if (!queue.length) {
      await new Promise((resolve) => {
        wake = () => resolve(undefined);
      });
    }
    const first = queue.shift();
    resumeWorkload = first?.resume;
    return first?.report;
  },
};
globalThis.ortmemDriver = driver;
