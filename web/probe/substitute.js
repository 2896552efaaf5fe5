// For `advise --from` alone: adds a variant's options to the session of a model that the server has replaced.
// See `measure/targets/application/substitute.py`.
ortmemProbe.feeds([]);
{
  const SIGNAL = "substitute ";
  const { origin, decodeURIComponent: decode } = globalThis;

  /** @param {any} given @param {any} added @returns {any} */
  const merged = (given, added) => {
    if (!safe.isObject(given) || !safe.isObject(added) || Array.isArray(added)) return added;
    const entries = Object.entries(added).map(([key, value]) => [key, merged(safe.field(given, key), value)]);
    return { ...given, ...Object.fromEntries(entries) };
  };

  ortmemProbe.on("creating", (/** @type {any[]} */ args, /** @type {{url?: string, bytes?: number}} */ model) => {
    const signal = [...ortmemProbe.signals].find((each) => each.startsWith(SIGNAL));
    if (!signal) return;
    const { path, bytes, options, external } = JSON.parse(signal.slice(SIGNAL.length));
    const asked = model.url && ortmemProbe.addressOf(model.url)?.pathname;
    if (model.bytes !== bytes && decode(asked || "") !== path) return;
    const externalData = Object.entries(external).map(([name, file]) => ({ path: name, data: origin + file }));
    // A buffer may be followed by an offset and a length.
    const at = 1 + args.slice(1).filter((each) => typeof each === "number").length;
    args[at] = merged(args[at] ?? {}, externalData.length ? { ...options, externalData } : options);
  });
}
