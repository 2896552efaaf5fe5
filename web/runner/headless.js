// Lets Python drive a Runner. Each call answers at the workload's next mark, or at the stage's end;
// the workload stands still at a mark until the next call, so the sample sees it at rest.

import { Runner } from "./runner.js";

/** @typedef {{mark: string, sample?: ProbeSample} | {failure: import("./errors.js").Failure | null}} Report */

/** @type {Array<{report: Report, resume?: () => void}>} */
const queue = [];
/** @type {(() => void) | undefined} */
let wake;
/** @type {(() => void) | undefined} */
let resumeWorkload;
/** @type {"skip" | "wait" | "sample"} What to do at a mark. With "sample", read the probe and then wait. */
let atMarks = "skip";

/** @param {Report} report @param {() => void} [resume] */
function post(report, resume) {
  queue.push({ report, resume });
  wake?.();
}

const config = JSON.parse(document.getElementById("trial")?.textContent ?? "");
const runner = new Runner(config, async (mark) => {
  if (atMarks === "skip") return;
  const sample = atMarks === "sample" ? ortmemProbe.sample() : undefined;
  await new Promise((resume) => post({ mark, sample }, () => resume(undefined)));
});

const driver = {
  /**
   * @param {Parameters<Runner["perform"]>[0]} stage
   * @param {number} index
   * @param {typeof atMarks} marks
   */
  start(stage, index, marks) {
    atMarks = marks;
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
