// Takes the probe into workers where there is no CDP to do it, and answers `sampler.js` for this
// page or worker. `measure/probe.py` joins it with the probe's files, so it has the same built-ins.
{
  /** @type {Place} */
  const place = globalThis.ortmemPlace ?? {
    id: "page",
    channel: `ortmem-${Math.random()}`,
    probe: /** @type {HTMLScriptElement} */ (document.currentScript).src,
  };
  globalThis.ortmemPlace = place;
  // A separate channel leaves the workload's messages alone, and reaches a worker at any depth.
  const channel = new BroadcastChannel(place.channel);
  // The browser's own functions, so that answering is no part of a step's work.
  const { postMessage } = safe.members(channel, "postMessage");
  const messages = safe.members(MessageEvent.prototype, "data");
  /** @param {AgentMessage} message */
  const tell = (message) => postMessage(channel, message);

  let answered = 0;
  channel.onmessage = (event) => {
    const { to, question, method, argument } = messages.data(event);
    if (to !== place.id || question <= answered) return;
    answered = question;
    Promise.resolve(/** @type {any} */ (ortmemProbe)[method](argument ?? undefined)).then((answer) =>
      tell({ question, answer: answer ?? null }),
    );
  };
  globalThis.ortmemNotify = (fact) => tell({ id: place.id, fact: JSON.parse(fact) });
  for (const signal of place.signals ?? []) ortmemProbe.signal(signal);

  if (ortmemProbe.signals.has("follow-work")) {
    const errors = safe.members(ErrorEvent.prototype, "error message");
    const rejections = safe.members(PromiseRejectionEvent.prototype, "reason");
    const scripts = safe.members(safe.prototypeOf("HTMLScriptElement"), "src");
    const responses = safe.members(Response.prototype, "ok status");
    // In WebKit an error's stack is a plain field, and elsewhere it has a getter.
    const stackOf = safe.descriptorOf(new Error(), "stack")?.get && safe.members(new Error(), "stack").stack;
    const { origin } = location;
    /** @param {object} event */
    const report = (event) => tell({ id: place.id, fact: ["event", event] });
    /** @param {unknown} thrown @param {string} [otherwise] */
    const reportThrown = (thrown, otherwise) => {
      const stack = safe.field(thrown, "stack") ?? safe.ifItIs(stackOf, thrown);
      const address = typeof thrown === "number" ? thrown : null;
      report({
        kind: "thrown",
        text: safe.textOf(thrown ?? otherwise),
        stack: typeof stack === "string" ? stack : "",
        address,
      });
    };
    const failed = ortmemProbe.guarded((event) => {
      const url = safe.ifItIs(scripts.src, dom.target(event));
      if (url !== undefined) report({ kind: "unloaded", url });
      else if (dom.target(event) === globalThis) {
        reportThrown(safe.ifItIs(errors.error, event), safe.ifItIs(errors.message, event));
      }
    });
    const rejected = ortmemProbe.guarded((event) => reportThrown(safe.ifItIs(rejections.reason, event)));
    dom.addEventListener(globalThis, "error", failed, true);
    dom.addEventListener(globalThis, "unhandledrejection", rejected);

    // No protocol tells of requests here. The page's own server knows of those that it gets.
    ortmemProbe.interceptAsync(globalThis, "fetch", (args) => {
      const url = ortmemProbe.addressOf(args[0]);
      if (!url || url.origin === origin) return undefined;
      return (outcome, hasFailed) => {
        if (hasFailed ? safe.errorOf(outcome).name === "AbortError" : responses.ok(outcome)) return;
        report({
          kind: "unloaded",
          url: url.href,
          problem: hasFailed ? undefined : `answered ${responses.status(outcome)}`,
        });
      };
    });
  }

  // Only a Firefox that ortmem has started has `TestUtils`. WebKit is told to collect from outside.
  const gc = globalThis.TestUtils?.gc.bind(globalThis.TestUtils);
  const collect = () => new Promise((resolve) => (gc ? safe.follow(gc(), resolve) : resolve(undefined)));
  ortmemProbe.collectAndSample = () =>
    collect()
      .then(() => ("finalizers" in ortmemProbe.facts ? ortmemProbe.finalize().then(collect) : undefined))
      .then(() => ortmemProbe.sample());

  const { URL, Request } = globalThis;
  const [Blob, revoke] = [safe.unwrapped(globalThis.Blob), safe.unwrapped(URL.revokeObjectURL)];
  const urls = safe.members(URL.prototype, "href");
  const requests = safe.members(Request.prototype, "url");
  const { baseURI } = safe.members(document, "baseURI");
  const ownAddress = place.address ?? location.href;
  /** @type {Map<string, Blob>} A blob's address is often revoked as soon as its worker has been made. */
  const blobs = new Map();
  ortmemProbe.observe(URL, "createObjectURL", (url, _, [blob]) => blobs.set(url, blob));
  ortmemProbe.intercept(URL, "revokeObjectURL", (args) => {
    const url = ortmemProbe.primitive(args, 0);
    return () => blobs.delete(url.value);
  });
  /** @param {BlobPart} content */
  const script = (content) => ortmemProbe.createObjectURL(new Blob([content], { type: "text/javascript" }));
  /** @param {string | URL} url @returns {string} */
  const resolve = (url) => urls.href(new URL(url, document ? baseURI(document) : ownAddress));

  let started = 0;
  globalThis.Worker &&= class Worker extends globalThis.Worker {
    #id;
    #scripts;

    /** @param {string | URL} url @param {WorkerOptions} [options] */
    constructor(url, options) {
      const address = resolve(url);
      const blob = blobs.get(address);
      const id = `${place.id}/${++started}`;
      const there = { ...place, id, address: blob ? undefined : address, signals: [...ortmemProbe.signals] };
      const parts = [script(`self.ortmemPlace = ${safe.json(there)};`), place.probe, blob ? script(blob) : address];
      const quoted = parts.map((part) => JSON.stringify(part));
      const loader = script(
        safe.field(options, "type") === "module"
          ? quoted.map((part) => `import ${part};`).join("")
          : `importScripts(${quoted});`,
      );
      super(loader, options);
      this.#id = id;
      this.#scripts = [loader, ...parts];
      tell({ id, started: address });
    }

    terminate() {
      super.terminate();
      for (const url of this.#scripts) revoke(url);
      tell({ id: this.#id, ended: true });
    }
  };

  if (document) {
    // The probe gets into none of these, so whatever they hold would be missing from the sums.
    const windows = safe.members(globalThis, "length");
    const unreached = () => ortmemProbe.note("unreached_realm");
    ortmemProbe.observeAsync(globalThis.Worklet?.prototype, "addModule", unreached);
    ortmemProbe.observeAsync(globalThis.ServiceWorkerContainer?.prototype, "register", unreached);
    ortmemProbe.meter(["wasm_live", "wasm_blocks"], () => {
      if (windows.length(globalThis) || "popup" in ortmemProbe.facts || "unreached_realm" in ortmemProbe.facts) {
        throw new Error("a frame, popup, worklet or service worker cannot be read here");
      }
      return {};
    });
  } else {
    ortmemProbe.intercept(globalThis, "close", () => void tell({ id: place.id, ended: true }));
  }

  // This worker was started from a blob, so make it seem to run at the address of its real script.
  if (place.address) {
    const scope = /** @type {any} */ (globalThis);
    const { fetch, importScripts } = scope;
    Object.defineProperty(scope, "location", { value: new URL(place.address), configurable: true });
    /** @param {any} input @param {RequestInit} [init] */
    scope.fetch = (input, init) => fetch(safe.ifItIs(requests.url, input) ? input : resolve(input), init);
    /** @param {string[]} urls */
    scope.importScripts = (...urls) => importScripts(...urls.map(resolve));
  }
}
