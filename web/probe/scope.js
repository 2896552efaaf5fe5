// The realm's own timers and address, and what Chromium gives a worker only after the probe has run.
{
  const workerScope = /** @type {any} */ (globalThis).WorkerGlobalScope?.prototype;
  /** @type {Function | undefined} A worklet has none. */
  let timer = globalThis.setTimeout;
  const findTimer = () => {
    const found = timer ? undefined : safe.field(workerScope, "setTimeout");
    if (safe.isNative(found)) timer = found;
    return timer;
  };

  // A worker's timer functions appear on a prototype only later. These stand-ins can be wrapped from the start.
  for (const name of workerScope ? ["setTimeout", "setInterval", "clearTimeout", "clearInterval"] : []) {
    /** @this {unknown} @param {unknown[]} args */
    function standIn(...args) {
      findTimer();
      return Reflect.apply(workerScope[name], this, args);
    }
    safe.define(standIn, "name", { value: name });
    /** @type {any} */ (globalThis)[name] ??= standIn;
  }

  // WebGPU and WebNN are reached through this, so their classes are wrapped before the first use.
  ortmemProbe.intercept(workerScope, "get navigator", ortmemProbe.installClasses);

  ortmemProbe.after = (milliseconds, run) => {
    const start = findTimer();
    if (start) Reflect.apply(start, globalThis, [ortmemProbe.guarded(run), milliseconds]);
    else run();
  };
  ortmemProbe.turn = () => new Promise((resolve) => ortmemProbe.after(1, () => resolve()));

  const { TextDecoder } = globalThis;
  const { decode } = safe.members(TextDecoder?.prototype, "decode");
  // A copy, since a decoder refuses shared memory. A worklet has no decoder.
  ortmemProbe.decode = (bytes, encoding) => (decode ? decode(new TextDecoder(encoding), bytes.slice()) : "");

  ortmemProbe.hashOf = (text) => {
    let hash = 0;
    for (let i = 0; i < text.length; i++) hash = (hash * 31 + text.charCodeAt(i)) | 0;
    return hash;
  };

  ortmemProbe.countListeners = (list) => Object.values(list(globalThis)).flat().length;

  const { location } = safe.members(globalThis, "location");
  const { href } = safe.members(/** @type {any} */ (globalThis).WorkerLocation?.prototype, "href");
  const urls = safe.members(globalThis.URL?.prototype, "href origin pathname");
  const requests = safe.members(globalThis.Request?.prototype, "url");
  const parse = globalThis.URL?.parse;

  ortmemProbe.addressOf = (asked) => {
    const text = safe.isObject(asked) ? (safe.ifItIs(requests.url, asked) ?? safe.ifItIs(urls.href, asked)) : asked;
    const url =
      typeof text === "string" && parse?.(text, document ? document.location.href : href(location(globalThis)));
    return url ? { href: urls.href(url), origin: urls.origin(url), pathname: urls.pathname(url) } : undefined;
  };
}
