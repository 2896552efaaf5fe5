// For a browser that ortmem cannot reach into. This follows the probe in the page and in each worker. It has every new
// worker load the probe first, and passes the page's questions on to them. See `measure/engines/carried.py`.
{
  const { id, address, channel: name, cues } = ortmemCarried;
  const PATIENCE_MS = 5000;
  const THREAD_PATIENCE_MS = 250;
  const channel = new BroadcastChannel(name);
  const wait = globalThis.setTimeout.bind(globalThis);

  /** @typedef {{source: string, isThread?: boolean, isStuck?: boolean, answered?: (answer?: object) => void}} Realm */
  /** @type {Map<string, Realm>} The page's list of the living workers. A worker's id begins with its maker's. */
  const workers = new Map();
  /** @type {Record<string, string>} */
  const sources = {};
  /** @type {Record<string, string>} */
  const workersFacts = {};
  let [made, asked] = [0, 0];

  /** @param {string} method @param {unknown} argument */
  const answer = async (method, argument) => {
    if (method !== "collectAndSample") return /** @type {any} */ (ortmemProbe)[method](argument ?? undefined) ?? null;
    // Only Firefox has this. WebKit has been told to collect from outside.
    await globalThis.TestUtils?.gc();
    if ("finalizers" in ortmemProbe.facts) await ortmemProbe.finalize().then(() => globalThis.TestUtils?.gc());
    return ortmemProbe.sample();
  };

  /** What the page does with a message. @type {Record<string, (from: string, ...args: any[]) => void>} */
  const hearing = {
    started(from, script) {
      const source = `worker-${Object.keys(sources).length + 1}`;
      sources[source] = script;
      workers.set(from, { source });
    },
    ended(from) {
      for (const [key, worker] of workers) {
        if (key !== from && !key.startsWith(`${from}.`)) continue;
        workers.delete(key);
        worker.answered?.();
      }
    },
    noted(from, fact, value) {
      workersFacts[fact] = value;
      if (fact === "session") workersFacts.worker_session = "";
      const worker = workers.get(from);
      if (fact === "thread" && worker) {
        worker.isThread = true;
        if (worker.answered) wait(worker.answered, THREAD_PATIENCE_MS);
      }
    },
    answered(from, question, given) {
      const worker = workers.get(from);
      if (worker) worker.isStuck = false;
      if (question === asked) worker?.answered?.({ answer: given });
    },
  };

  /** @param {string} event @param {string} from @param {unknown[]} args */
  const tell = (event, from, ...args) =>
    id ? channel.postMessage([event, from, ...args]) : hearing[event](from, ...args);

  /** @param {Realm} worker @returns {Promise<object | undefined>} */
  const answerOf = async (worker) => {
    if (worker.isStuck && worker.isThread) return undefined;
    worker.isStuck = true;
    return new Promise((resolve) => {
      worker.answered = resolve;
      wait(resolve, worker.isThread ? THREAD_PATIENCE_MS : PATIENCE_MS);
    });
  };

  if (id) {
    globalThis.ortmemNotify = (fact) => tell("noted", id, ...JSON.parse(fact));
    ortmemProbe.observe(globalThis, "close", () => tell("ended", id), { isWork: false });
    channel.onmessage = async ({ data: [event, question, method, argument] }) => {
      if (event === "asked") tell("answered", id, question, await answer(method, argument));
    };
  } else {
    channel.onmessage = ({ data: [event, from, ...args] }) => hearing[event](from, ...args);
    ortmemProbe.reload = () => wait(() => location.reload());
    ortmemProbe.relay = async ([method, argument]) => {
      if (frames.length || "popup" in ortmemProbe.facts) {
        ortmemProbe.note("unmetered", "only Chromium lets ortmem read a frame or a popup");
      }
      /** @type {Record<string, object>} */
      const realms = { page: { answer: await answer(method, argument) } };
      channel.postMessage(["asked", ++asked, method, argument]);
      const living = [...workers];
      const answers = await Promise.all(living.map(([, worker]) => answerOf(worker)));
      living.forEach(([key, { source, isThread }], i) => {
        if (workers.has(key)) realms[source] = { isThread, ...answers[i] };
      });
      return { realms, sources, facts: { ...workersFacts, ...ortmemProbe.facts } };
    };
  }

  /**
   * The address of a script that loads the probe and then the worker's own. The server writes it under that
   * script's path, so that relative addresses in the worker stay right.
   * @param {URL} url @param {boolean} isModule @param {string} own the worker's id
   */
  const withProbe = (url, isModule, own) => {
    if (url.protocol.startsWith("http")) {
      return `${url.origin}${url.pathname}?ortmem-worker=${isModule ? "module" : "classic"}-${own}&${url.search.slice(1)}${url.hash}`;
    }
    // Read at once, since its maker may revoke it next.
    const request = new XMLHttpRequest();
    request.open("GET", url, false);
    request.send();
    const probe = JSON.stringify(`${address}?id=${own}`);
    const strict = /^\s*(\/\*.*?\*\/\s*)?["']use strict["']/s.test(request.responseText) ? '"use strict";' : "";
    const loading = isModule ? `import ${probe};` : `${strict}importScripts(${probe});`;
    return ortmemProbe.createObjectURL.call(
      URL,
      new Blob([loading, request.responseText], { type: "text/javascript" }),
    );
  };

  /** @type {WeakMap<Worker, {own: string, script: string}>} */
  const started = new WeakMap();
  if (globalThis.Worker) {
    globalThis.Worker = new Proxy(Worker, {
      construct(target, [given, options], newTarget) {
        const [url, own] = [new URL(given, globalThis.document?.baseURI ?? location.href), `${id}.${++made}`];
        const script = withProbe(url, options?.type === "module", own);
        const worker = Reflect.construct(target, [script, options], newTarget);
        started.set(worker, { own, script });
        tell(
          "started",
          own,
          url.protocol.startsWith("http") ? url.pathname.split("/").at(-1) : url.protocol.slice(0, -1),
        );
        return worker;
      },
    });
    /** @param {unknown} _ @param {Worker} worker */
    const ended = (_, worker) => {
      const { own, script } = started.get(worker) ?? {};
      if (own) tell("ended", own);
      if (script?.startsWith("blob:")) URL.revokeObjectURL(script);
    };
    ortmemProbe.observe(Worker.prototype, "terminate", ended, { isWork: false });
  }
  for (const cue of cues) ortmemProbe.cue(cue);
}
