// What a person does to a trial, and the samples that come of it. `live/saved.py` judges them.

import { Runner } from "../runner/runner.js";
import { Sampler } from "./sampler.js";

const DENSE_STEPS = 256;
const OWN_PHASES = ["load", "setup", "step", "teardown", "failure"];

/** @typedef {import("../runner/errors.js").Failure} Failure */

/** The grid of `analysis/schedule.py`. @param {number} step */
const isOnGrid = (step) => (step + 1) % 2 ** (32 - Math.clz32(step / DENSE_STEPS)) === 0;

/** @param {Failure} [failure] */
const kindOf = (failure) => failure?.text.replace(/\d+/g, "");

export class Recording {
  #live;
  #runner;
  #changed;
  #sampler = new Sampler();
  #opened = new Date().toISOString();
  #step = -1;
  #sampling = true;
  #isSetUp = false;
  /** @type {HandSample[]} */
  samples = [];
  /** @type {any[]} Those that the Create button made. */
  sessions = [];
  stepsDone = 0;
  /** The workload has thrown, so its steps cannot go on. */
  hasEnded = false;

  /**
   * @param {TrialConfig} config
   * @param {LiveConfig} live
   * @param {() => Promise<void>} changed called after each sample and each step
   */
  constructor(config, live, changed) {
    this.#live = live;
    this.#changed = changed;
    this.#runner = new Runner(config, async (phase) => {
      if (this.#sampling) await this.#sample(OWN_PHASES.includes(phase) ? `${phase} (marked)` : phase.slice(0, 80));
    });
  }

  get facts() {
    return this.#sampler.facts;
  }

  async load() {
    return this.#conclude("load", await this.#runner.perform("load", 0));
  }

  /** @param {"create" | "run" | "release"} action on the newest session */
  async click(action) {
    const failure = await this.#runner.attempt(async (ctx) => {
      if (action === "create") this.sessions.push(await ctx.createSession());
      else if (action === "run") await ctx.run(this.sessions.at(-1));
      else await ctx.release(this.sessions.pop());
    });
    await this.#sample(action, failure, true);
    return failure;
  }

  /**
   * @param {number} count
   * @param {AbortSignal} stop
   * @returns {Promise<Failure | undefined>} what the last step threw
   */
  async steps(count, stop) {
    const { warmup, expect } = this.#live.trial;
    if (!this.#isSetUp) {
      this.#isSetUp = true;
      const failure = await this.#conclude("setup", await this.#runner.perform("setup", 0));
      if (failure) return failure;
    }
    /** @type {Failure | undefined} */
    let previous;
    for (let done = 1; ; done++) {
      this.#step = this.stepsDone;
      this.#sampling = isOnGrid(this.#step);
      const failure = await this.#runner.perform("step", this.#step);
      if (failure && !expect.step_fails) return this.#conclude("step", failure);
      // Steps that are meant to fail go on while they fail in the same way.
      const differs = expect.step_fails && (!failure || (previous && kindOf(failure) !== kindOf(previous)));
      const isLast = done === count || stop.aborted || differs;
      if (++this.stepsDone === warmup) await this.#sampler.cue("measure");
      if (this.#sampling || isLast || this.stepsDone === warmup) await this.#sample("step", failure);
      else await this.#changed();
      if (isLast) return failure;
      previous = failure;
    }
  }

  /** @returns {Promise<string>} the file that `ortmem report` reads */
  async save() {
    const { format, trial, build, limits } = this.#live;
    const details = await this.#sampler.details();
    const { facts, sources } = this.#sampler;
    const seen = { samples: this.samples, facts, sources, details };
    return JSON.stringify({
      format,
      opened: this.#opened,
      browser: navigator.userAgent,
      trial,
      build,
      limits,
      ...seen,
    });
  }

  /** @param {string} phase @param {Failure} [failure] */
  async #conclude(phase, failure) {
    this.hasEnded = Boolean(failure);
    await this.#sample(failure ? "failure" : phase, failure);
    return failure;
  }

  /** @param {string} phase @param {Failure} [failure] @param {boolean} [click] */
  async #sample(phase, failure, click) {
    const reading = await this.#sampler.sample();
    const thrown = failure && { cause: "thrown", text: failure.text, during: failure.during };
    this.samples.push({
      step: this.#step,
      phase,
      time: Math.round(performance.now()) / 1000,
      click,
      thrown,
      ...reading,
    });
    await this.#changed();
  }
}
