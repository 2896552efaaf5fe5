// Follows a browser extension's API. Its messages are work in progress, and its listeners lead to its state.
{
  // A message counts as work for this long, by when the receiver has begun its own work. Waiting for the answer would
  // not do, since a listener may keep its channel open and never answer.
  const DELIVERY_MS = 100;
  const MAX_LISTENERS = 200;
  const WITH_EVENTS = ["runtime", "action", "alarms", "commands", "contextMenus", "storage", "tabs", "webNavigation"];

  /** @type {Array<WeakRef<object>>} The browser holds them where the inspector cannot list them. */
  const listeners = [];
  ortmemProbe.on("list-roots", (/** @type {unknown[]} */ roots) =>
    roots.push(...listeners.map((each) => each.deref())),
  );

  /** @param {any} api */
  const rememberListeners = (api) => {
    for (const name of Object.keys(api).filter((each) => /^on[A-Z]/.test(each))) {
      ortmemProbe.observe(safe.field(api, name), "addListener", (_, __, [listener]) => {
        if (safe.isObject(listener) && listeners.length < MAX_LISTENERS) listeners.push(new WeakRef(listener));
      });
    }
  };

  /**
   * Messages go through the browser's process, so one may not have arrived when the receiver is asked for its work.
   * @param {any} api
   */
  const followMessages = (api) => {
    const { work } = ortmemProbe;
    ortmemProbe.interceptAsync(api, "sendMessage", (args) => {
      const task = work.start("extension message");
      const end = () => work.end(task);
      ortmemProbe.after(DELIVERY_MS, end);
      return typeof args.at(-1) === "function" ? undefined : end;
    });
    ortmemProbe.observe(api, "connect", (port) => {
      ortmemProbe.intercept(port, "postMessage", () => work.end(work.start("message")));
    });
  };

  /** Returns whether the API is there. */
  const install = ortmemProbe.guarded((/** @type {any} */ chrome) => {
    const runtime = safe.field(chrome, "runtime");
    if (!safe.isNative(safe.field(runtime, "sendMessage"))) return false;
    for (const api of WITH_EVENTS.map((name) => safe.field(chrome, name))) if (api) rememberListeners(api);
    for (const api of [runtime, safe.field(chrome, "tabs")]) if (api) followMessages(api);
    return true;
  });

  // A service worker gets the API after the probe has run. The browser puts it into the `chrome` that it finds.
  const awaitApi = () => {
    const chrome = {};
    const settle = (/** @type {unknown} */ value) => safe.define(globalThis, "chrome", { value, writable: true });
    const get = () => {
      if (install(chrome) !== false) settle(chrome);
      return chrome;
    };
    safe.define(globalThis, "chrome", { get, set: settle, configurable: true, enumerable: true });
  };

  ortmemProbe.on("extension", () => {
    const isAWorkerOfIt =
      "ServiceWorkerGlobalScope" in globalThis && safe.ifItIs(origin, globalThis)?.startsWith("chrome-");
    if (Object.hasOwn(globalThis, "chrome")) install(safe.field(globalThis, "chrome"));
    else if (isAWorkerOfIt) awaitApi();
  });
  const { origin } = safe.members(/** @type {any} */ (globalThis).WorkerGlobalScope?.prototype, "origin");
}
