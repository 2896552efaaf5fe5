// Takes the probe into workers where there is no CDP to do it, and answers `sampler.js` for this
// page or worker. A classic script, which is served after the probe in one file.
{
  /** @type {Place} */
  const place = globalThis.ortmemPlace ?? {
    id: "page",
    channel: `ortmem-${Math.random()}`,
    probe: /** @type {HTMLScriptElement} */ (document.currentScript).src,
  };
  globalThis.ortmemPlace = place;
  // A channel of its own leaves the workload's messages alone, and reaches a worker at any depth.
  const channel = new BroadcastChannel(place.channel);
  /** @type {(message: AgentMessage) => void} The browser's own, so that answering is no part of a step's work. */
  const tell = channel.postMessage.bind(channel);

  let answered = 0;
  channel.onmessage = async ({ data: { to, question, method, argument } }) => {
    if (to !== place.id || question <= answered) return;
    answered = question;
    tell({ question, answer: (await /** @type {any} */ (ortmemProbe)[method](argument ?? undefined)) ?? null });
  };
  globalThis.ortmemNotify = (fact) => tell({ id: place.id, fact: JSON.parse(fact) });
  for (const cue of place.cues ?? []) ortmemProbe.cue(cue);

  if (ortmemProbe.cues.has("follow-work")) {
    /** @param {any} thrown @param {string} otherwise */
    const report = (thrown, otherwise) => {
      const [text, stack] = [`${thrown ?? otherwise}`, `${thrown?.stack ?? ""}`];
      tell({
        id: place.id,
        fact: ["event", { kind: "thrown", text, stack, address: typeof thrown === "number" ? thrown : null }],
      });
    };
    /** @param {any} event */
    const failed = ({ target, error, message }) => {
      const isAScript = target?.localName === "script";
      if (isAScript) tell({ id: place.id, fact: ["event", { kind: "unloaded", url: target.src }] });
      else if (target === globalThis) report(error, message);
    };
    addEventListener("error", failed, true);
    addEventListener("unhandledrejection", ({ reason }) => report(reason, "undefined"));
    ortmemProbe.on("fetch-failed", (url, problem) =>
      tell({ id: place.id, fact: ["event", { kind: "unloaded", url, problem }] }),
    );
  }

  // Only a Firefox that ortmem has started has `TestUtils`. WebKit is told to collect from outside.
  ortmemProbe.collectAndSample = async () => {
    await globalThis.TestUtils?.gc();
    if ("finalizers" in ortmemProbe.facts) await ortmemProbe.finalize().then(() => globalThis.TestUtils?.gc());
    return ortmemProbe.sample();
  };

  /** @type {Map<string, Blob>} A blob's address is often revoked as soon as its worker has been made. */
  const blobs = new Map();
  ortmemProbe.observe(URL, "createObjectURL", (url, _, [blob]) => blobs.set(url, blob));
  ortmemProbe.observe(URL, "revokeObjectURL", (_, __, [url]) => blobs.delete(url));
  /** @param {BlobPart} content */
  const script = (content) => ortmemProbe.createObjectURL(new Blob([content], { type: "text/javascript" }));
  /** @param {string | URL} url */
  const resolve = (url) => new URL(url, globalThis.document?.baseURI ?? location.href).href;

  let started = 0;
  globalThis.Worker &&= class Worker extends globalThis.Worker {
    #id;
    #scripts;

    /** @param {string | URL} url @param {WorkerOptions} [options] */
    constructor(url, options) {
      const address = resolve(url);
      const blob = blobs.get(address);
      const id = `${place.id}/${++started}`;
      const there = { ...place, id, address: blob ? undefined : address, cues: [...ortmemProbe.cues] };
      const parts = [
        script(`self.ortmemPlace = ${JSON.stringify(there)};`),
        place.probe,
        blob ? script(blob) : address,
      ];
      const quoted = parts.map((part) => JSON.stringify(part));
      const loader = script(
        options?.type === "module" ? quoted.map((part) => `import ${part};`).join("") : `importScripts(${quoted});`,
      );
      super(loader, options);
      this.#id = id;
      this.#scripts = [loader, ...parts];
      tell({ id, started: address });
    }

    terminate() {
      super.terminate();
      for (const url of this.#scripts) URL.revokeObjectURL(url);
      tell({ id: this.#id, ended: true });
    }
  };

  if (globalThis.document) {
    // The probe gets into none of these, so whatever they hold would be missing from the sums.
    const unreached = () => ortmemProbe.note("unreached_realm");
    ortmemProbe.observe(globalThis.Worklet?.prototype, "addModule", unreached);
    ortmemProbe.observe(globalThis.ServiceWorkerContainer?.prototype, "register", unreached);
    ortmemProbe.meter(["wasm_live", "wasm_blocks"], () => {
      if (frames.length || "popup" in ortmemProbe.facts || "unreached_realm" in ortmemProbe.facts) {
        throw new Error("a frame, popup, worklet or service worker cannot be read here");
      }
      return {};
    });
  } else {
    const { close } = globalThis;
    globalThis.close = () => {
      tell({ id: place.id, ended: true });
      close();
    };
  }

  // This worker began as a blob, and has to seem to lie where its own script does.
  if (place.address) {
    const scope = /** @type {any} */ (globalThis);
    const { fetch, importScripts } = scope;
    Object.defineProperty(scope, "location", { value: new URL(place.address), configurable: true });
    /** @param {any} input @param {RequestInit} [init] */
    scope.fetch = (input, init) => fetch(input instanceof Request ? input : resolve(input), init);
    /** @param {string[]} urls */
    scope.importScripts = (...urls) => importScripts(...urls.map(resolve));
  }
}
