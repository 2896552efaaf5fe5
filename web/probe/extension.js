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

  const install = ortmemProbe.guarded(() => {
    const chrome = Object.hasOwn(globalThis, "chrome") && safe.field(globalThis, "chrome");
    const runtime = chrome && safe.field(chrome, "runtime");
    if (!runtime || !safe.isNative(safe.field(runtime, "sendMessage"))) return;
    for (const api of WITH_EVENTS.map((name) => safe.field(chrome, name))) if (api) rememberListeners(api);
    for (const api of [runtime, safe.field(chrome, "tabs")]) if (api) followMessages(api);
  });

  // A document has the API from the start. A service worker gets it later, and ortmem says when.
  ortmemProbe.on("ServiceWorkerGlobalScope" in globalThis ? "extension-api" : "extension", install);
}
