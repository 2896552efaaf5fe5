// Runs a trial's workload. Who takes the samples, and when the steps end, is the caller's business.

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

  /**
   * @param {"load" | "setup" | "step" | "teardown"} stage
   * @param {number} index of the step
   * @returns {Promise<import("./errors.js").Failure | undefined>} what it threw, if anything
   */
  async perform(stage, index) {
    try {
      await new Promise((resolve, reject) => {
        this.#uncaught = (error) => {
          this.#giveUp ??= setTimeout(reject, PENDING_AFTER_ERROR_MS, error);
        };
        this.#start(stage, index).then(resolve, reject);
      });
      return undefined;
    } catch (error) {
      return { ...describe(error), during: this.#origin?.error === error ? this.#origin?.during : undefined };
    } finally {
      this.#stopWaiting();
      this.#uncaught = this.#origin = undefined;
    }
  }

  /**
   * @param {"load" | "setup" | "step" | "teardown"} stage
   * @param {number} index
   */
  async #start(stage, index) {
    const { ctx, workload } = this.#loaded ?? (await this.#load());
    if (stage === "step") await workload.step(ctx, index);
    else if (stage !== "load") await workload[stage]?.(ctx);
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
