// What a person does to a trial, and the samples that come of it. `measure/targets/by_hand.py` judges them.

import { Sampler } from "../relay/sampler.js";
import { kindOf, StepLoop } from "../runner/steps.js";

/** @typedef {import("../runner/errors.js").Failure} Failure */

export class Recording {
  #live;
  #loop;
  #changed;
  #sampler = new Sampler();
  #opened = new Date().toISOString();
  /** @type {AbortSignal | undefined} */
  #stop;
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
    this.#loop = new StepLoop(config, {
      sample: (_, phase, failure) => this.#sample(phase, failure),
      wantsToStop: async (step) => {
        this.stepsDone = step + 1;
        await changed();
        return Boolean(this.#stop?.aborted);
      },
    });
  }

  get facts() {
    return this.#sampler.facts;
  }

  async load() {
    return this.#conclude("load", await this.#loop.perform("load"));
  }

  /** @param {"create" | "run" | "release"} action on the newest session */
  async click(action) {
    const failure = await this.#loop.runner.attempt(async (ctx) => {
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
      const failure = await this.#conclude("setup", await this.#loop.perform("setup"));
      if (failure) return failure;
    }
    /** @type {Failure | undefined} */
    let previous;
    const end = this.stepsDone + count;
    this.#stop = stop;
    for (;;) {
      const last = Math.min(end, this.stepsDone < warmup ? warmup : end) - 1;
      const stretch = { first: this.stepsDone, last, step_fails: expect.step_fails };
      const failure = await this.#loop.run({ ...stretch, sampling: "grid" });
      if (failure && !expect.step_fails) return this.#conclude("step", failure);
      this.stepsDone = this.#loop.step + 1;
      if (this.stepsDone === warmup) await this.#sampler.signal("measure");
      await this.#sample("step", failure);
      // Steps that are meant to fail go on while they fail in the same way.
      const differs = expect.step_fails && (!failure || (previous && kindOf(failure) !== kindOf(previous)));
      if (this.stepsDone === end || stop.aborted || differs) return failure;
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
      step: this.#loop.step,
      phase,
      time: Math.round(performance.now()) / 1000,
      click,
      thrown,
      ...reading,
    });
    await this.#changed();
  }
}
