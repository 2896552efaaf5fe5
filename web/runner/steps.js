// The loop that takes a workload's steps, for a headless trial and for a live page alike.

import { Runner } from "./runner.js";

/** @typedef {import("./errors.js").Failure} Failure */

/**
 * @typedef {object} StepHost
 * @property {(step: number, phase: string, failure?: Failure) => unknown} sample takes one; the workload waits
 * @property {(step: number) => boolean | Promise<boolean>} wantsToStop asked after each step
 */

const DENSE_STEPS = 256;
const OWN_PHASES = ["load", "setup", "step", "teardown", "failure"];

/** The grid of `analysis/steps/schedule.py`. @param {number} step */
const isOnGrid = (step) => (step + 1) % 2 ** (32 - Math.clz32(step / DENSE_STEPS)) === 0;

/** What stays the same when a step fails in the same way again. @param {Failure} [failure] */
export const kindOf = (failure) => failure?.text.replace(/\d+/g, "");

export class StepLoop {
  #host;
  #isSampled = false;
  /** @type {string | undefined} */
  #lastFailure;
  /** The step that is under way, or was the last; -1 before the first. */
  step = -1;

  /** @param {TrialConfig} config @param {StepHost} host */
  constructor(config, host) {
    this.#host = host;
    this.runner = new Runner(config, async (phase) => {
      if (!this.#isSampled) return;
      await host.sample(this.step, OWN_PHASES.includes(phase) ? `${phase} (marked)` : phase.slice(0, 80));
    });
  }

  /** @param {"load" | "setup" | "teardown"} stage @param {boolean} [isSampled] at the workload's marks */
  async perform(stage, isSampled = true) {
    this.#isSampled = isSampled;
    const failure = await this.runner.perform(stage, 0);
    this.#isSampled = false;
    return failure;
  }

  /**
   * Takes steps until the stretch ends, the host wants to stop, or a step has an unexpected outcome. That is a failure,
   * or where steps are meant to fail, a success or a new kind of failure. The caller takes the sample after the last
   * step.
   * @param {Stretch} stretch
   * @returns {Promise<Failure | undefined>} what that step threw
   */
  async run({ first, last, sampling, step_fails }) {
    for (this.step = first; ; this.step++) {
      const isSampled = sampling === "wait" || (sampling !== "none" && isOnGrid(this.step));
      this.#isSampled = isSampled && sampling !== "ends";
      const failure = await this.runner.perform("step", this.step);
      this.#isSampled = false;
      const isAsBefore = step_fails ? failure && kindOf(failure) === this.#lastFailure : !failure;
      this.#lastFailure = kindOf(failure);
      if (!isAsBefore || this.step === last || (await this.#host.wantsToStop(this.step))) return failure;
      if (isSampled) await this.#host.sample(this.step, "step", failure);
    }
  }
}
