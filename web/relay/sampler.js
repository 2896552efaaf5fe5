// Reads the probes of a page and all of its workers, through their agents.

const PAGE = "page";
const PATIENCE_MS = 5000;
// A worker hears nothing that was said before its agent started.
const REPEAT_MS = 50;

/** The browser's own getter, so that the probe does not take ortmem's messages for the page's. */
export const dataOf = ortmemProbe.unwrapped(
  /** @type {() => any} */ (Object.getOwnPropertyDescriptor(MessageEvent.prototype, "data")?.get),
);

/** @typedef {{source: string, isThread?: boolean, isBusy?: boolean}} Realm */

export class Sampler {
  #channel = new BroadcastChannel(ortmemPlace.channel);
  // The browser's own functions, so that asking about a step's work does not count as work.
  #post = ortmemProbe.unwrapped(this.#channel.postMessage).bind(this.#channel);
  #repeat = ortmemProbe.unwrapped(setInterval).bind(globalThis);
  #stop = ortmemProbe.unwrapped(clearInterval).bind(globalThis);
  /** @type {Array<[string, object]>} The realms' events about sessions, errors and dialogs, by source. */
  events = [];
  /** @type {Map<string, Realm>} */
  #realms = new Map([[PAGE, { source: PAGE }]]);
  /** @type {Map<number, (answer: any) => void>} */
  #waiting = new Map();
  #asked = 0;
  /** @type {Record<string, string>} The facts that any realm has noted, even one that has ended. */
  facts = {};
  /** @type {Record<string, string>} The script of each worker. */
  sources = {};

  constructor() {
    this.#channel.onmessage = (event) => this.#hear(dataOf.call(event));
  }

  /** How many workers are alive. */
  get workers() {
    return this.#realms.size - 1;
  }

  /** @returns {Promise<Pick<HandSample, "values" | "memories" | "failed" | "silent" | "created">>} */
  async sample() {
    /** @type {Array<[string, ProbeSample | undefined]>} */
    const answers = await this.askAll("sample");
    const read = answers.flatMap(([source, answer]) => (answer ? [{ source, ...answer }] : []));
    const values = Object.fromEntries(read.map(({ source, values }) => [source, values]));
    Object.assign(this.facts, ...read.map(({ facts }) => facts));
    values[PAGE].workers = this.workers;
    return {
      values,
      memories: read.flatMap(({ source, memories }) => memories.map((memory) => ({ ...memory, source }))),
      failed: Object.assign({}, ...read.map(({ failed }) => failed)),
      silent: answers.filter(([, answer]) => !answer).map(([source]) => source),
      created: "created" in ortmemProbe.facts,
    };
  }

  /** @returns {Promise<object[]>} */
  async details() {
    const unread = [{ name: "all", unread: "it did not answer" }];
    /** @type {Array<[string, object[] | undefined]>} */
    const answers = await this.askAll("details", ["survivors", "holders", "heap_map"]);
    return answers.flatMap(([source, details]) => (details ?? unread).map((each) => ({ ...each, source })));
  }

  /** @param {string} method @param {unknown} argument */
  async relay(method, argument) {
    const answers = await this.askAll(method, argument);
    const { sources, workers } = this;
    return { answers, sources, workers, facts: { ...this.facts, ...ortmemProbe.facts }, events: this.events.splice(0) };
  }

  /** @param {string} name */
  async signal(name) {
    await this.askAll("signal", name);
  }

  /**
   * Calls a method of the probe in every realm. An agent reports its workers before it answers, so each round may find
   * more realms to ask.
   * @param {string} method of the probe
   * @param {unknown} [argument]
   * @returns {Promise<Array<[string, any]>>} by source, for those that are alive and run scripts
   */
  async askAll(method, argument) {
    const answers = new Map([[PAGE, await this.#ask(PAGE, method, argument)]]);
    const scripted = () => [...this.#realms].filter(([, realm]) => !realm.isThread);
    for (;;) {
      const left = scripted().filter(([id]) => !answers.has(id));
      if (!left.length) return scripted().map(([id, { source }]) => [source, answers.get(id)]);
      await Promise.all(left.map(async ([id]) => answers.set(id, await this.#ask(id, method, argument))));
    }
  }

  /** @param {string} to @param {string} method @param {unknown} [argument] @returns {Promise<any>} */
  #ask(to, method, argument) {
    const realm = /** @type {Realm} */ (this.#realms.get(to));
    const question = ++this.#asked;
    // The wait is counted in turns and not in time, because the page itself may be too busy to hear an answer.
    let turns = realm.isBusy ? 2 : PATIENCE_MS / REPEAT_MS;
    return new Promise((resolve) => {
      /** @param {any} answer @param {boolean} [isBusy] */
      const finish = (answer, isBusy) => {
        this.#stop(repeating);
        this.#waiting.delete(question);
        realm.isBusy = isBusy;
        resolve(answer);
      };
      const post = () => {
        if (!this.#realms.has(to) || realm.isThread || (to !== PAGE && !turns--)) finish(undefined, true);
        else this.#post({ to, question, method, argument });
      };
      const repeating = this.#repeat(post, REPEAT_MS);
      this.#waiting.set(question, finish);
      post();
    });
  }

  /** @param {AgentMessage} message */
  #hear({ id = "", started, ended, fact, question, answer }) {
    if (question) this.#waiting.get(question)?.(answer);
    if (started) {
      const source = `worker-${Object.keys(this.sources).length + 1}`;
      this.sources[source] = started.startsWith("http") ? started.replace(/.*\//, "") : started.replace(/:.*/s, "");
      this.#realms.set(id, { source });
    }
    for (const other of ended ? this.#realms.keys() : []) {
      if (`${other}/`.startsWith(`${id}/`)) this.#realms.delete(other);
    }
    if (fact && typeof fact[1] === "object") {
      this.events.push([this.#realms.get(id)?.source ?? PAGE, fact[1]]);
    } else if (fact) {
      const [name, value] = fact;
      const worker = id === PAGE ? undefined : this.#realms.get(id);
      this.facts[name] = String(value);
      // Once it has joined another's memory, a worker blocks in wasm and answers nothing.
      if (worker && name === "thread") worker.isThread = true;
      if (id !== PAGE && name === "session") this.facts.worker_session = "";
    }
  }
}
