// Runs a trial's workload. The caller decides who takes the samples, and when the steps end.

import { createContext } from "./context.js";
import { describe } from "./errors.js";
import { loadOrt } from "./library.js";
import { importWorkload } from "./workload.js";

// Some failures inside ort surface only as an uncaught error, and leave its promise pending.
const PENDING_AFTER_ERROR_MS = 8000;

export class Runner {
  #config;
  #mark;
  /** @type {{ctx: Context, workload: Workload} | undefined} */
  #loaded;
  /** @type {{error: unknown, during: string} | undefined} */
  #origin;
  /** @type {((error: unknown) => void) | undefined} */
  #uncaught;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #giveUp;

  /**
   * @param {TrialConfig} config
   * @param {Context["mark"]} mark
   */
  constructor(config, mark) {
    this.#config = config;
    /** @type {Context["mark"]} */
    this.#mark = (phase) => {
      this.#stopWaiting();
      return mark(String(phase));
    };
    addEventListener("error", (event) => this.#uncaught?.(event.error ?? event));
    addEventListener("unhandledrejection", (event) => this.#uncaught?.(event.reason));
  }

  get hasTeardown() {
    return Boolean(this.#loaded?.workload.teardown);
  }

  /**
   * @param {"load" | "setup" | "step" | "teardown"} stage
   * @param {number} index of the step
   * @returns {Promise<import("./errors.js").Failure | undefined>} what it threw, if anything
   */
  perform(stage, index) {
    return this.attempt((ctx, workload) => {
      return stage === "step" ? workload.step(ctx, index) : stage !== "load" && workload[stage]?.(ctx);
    });
  }

  /**
   * Does anything with the workload's context, which is loaded first if need be.
   * @param {(ctx: Context, workload: Workload) => unknown} action
   * @returns {Promise<import("./errors.js").Failure | undefined>} what it threw, if anything
   */
  async attempt(action) {
    try {
      await new Promise((resolve, reject) => {
        this.#uncaught = (error) => {
          this.#giveUp ??= setTimeout(reject, PENDING_AFTER_ERROR_MS, error);
        };
        this.#start(action).then(resolve, reject);
      });
      return undefined;
    } catch (error) {
      return { ...describe(error), during: this.#origin?.error === error ? this.#origin?.during : undefined };
    } finally {
      this.#stopWaiting();
      this.#uncaught = this.#origin = undefined;
    }
  }

  /** @param {(ctx: Context, workload: Workload) => unknown} action */
  async #start(action) {
    const { ctx, workload } = this.#loaded ?? (await this.#load());
    await action(ctx, workload);
  }

  async #load() {
    const ort = await loadOrt(this.#config);
    const workload = await importWorkload(this.#config.workload);
    const ctx = await createContext(ort, this.#config, {
      mark: this.#mark,
      failed: (error, during) => {
        this.#origin = { error, during };
      },
    });
    this.#loaded = { ctx, workload };
    return this.#loaded;
  }

  #stopWaiting() {
    clearTimeout(this.#giveUp);
    this.#giveUp = undefined;
  }
}
