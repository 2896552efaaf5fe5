// Talks to `ortmem watch`. `jobs/watch_service.py` describes the messages.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

export class Client {
  #child;
  #lines;
  #ended;
  #complaints = "";

  /** @param {string[]} args */
  constructor(args) {
    const program = process.env.ORTMEM || "ortmem";
    this.#child = spawn(program, ["watch", "--", ...args]);
    this.#child.stderr.on("data", (text) => {
      this.#complaints += text;
    });
    this.#child.stdin.on("error", () => {}); // its end is told by `#ended`
    this.#ended = once(this.#child, "close").catch((error) => {
      this.#complaints = `Cannot start ${program} (${error.code}). Install ortmem, or set ORTMEM to its path.`;
    });
    this.#lines = createInterface({ input: this.#child.stdout })[Symbol.asyncIterator]();
  }

  /**
   * @param {object} [request] none to wait for the first answer
   * @param {() => unknown} [step] what to do whenever a step is asked for
   * @returns {Promise<any>}
   */
  async ask(request, step) {
    if (request) this.#send(request);
    /** @type {{error: unknown} | undefined} */
    let thrown;
    for (;;) {
      const line = await Promise.race([this.#lines.next(), this.#ended]);
      if (!line || !("value" in line) || line.done) {
        await this.#ended;
        throw new Error(this.#complaints.trim() || "ortmem ended without an answer.");
      }
      const message = JSON.parse(line.value);
      if (!message.step) {
        if (thrown) throw thrown.error;
        if ("error" in message) throw new Error(`ortmem: ${message.error}`);
        return message.answer;
      }
      try {
        await step?.();
      } catch (error) {
        thrown = { error };
      }
      this.#send(thrown ? { failed: true } : {});
    }
  }

  async close() {
    this.#child.stdin.end();
    const overdue = setTimeout(() => this.#child.kill(), 10_000);
    await this.#ended;
    clearTimeout(overdue);
  }

  /** @param {object} message */
  #send(message) {
    this.#child.stdin.write(`${JSON.stringify(message)}\n`);
  }
}
