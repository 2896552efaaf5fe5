// Meters Blobs. A Blob with an object URL counts in `blobs` until the URL is revoked, even if the Blob is collected. A
// Blob without one counts in `held_blobs` until it is collected.
{
  const { size } = safe.members(globalThis.Blob?.prototype, "size");

  /** @typedef {{size: number, urls: number}} BlobRow */
  /** @type {WeakMap<object, BlobRow>} */
  const rows = new WeakMap();
  /** @type {Map<string, {row: BlobRow, end?: () => void}>} */
  const urls = new Map();
  let bytes = 0;
  let used = false;

  ortmemProbe.createObjectURL = globalThis.URL?.createObjectURL;
  ortmemProbe.observe(globalThis.URL, "createObjectURL", (url, _, [blob]) => {
    const row = rows.get(blob) ?? { size: safe.ifItIs(size, blob) ?? 0, urls: 0 }; // a MediaSource has no size
    rows.set(blob, row);
    const gained = row.urls++ ? 0 : row.size;
    const end = ortmemProbe.origin("blobs", { what: "object URL", size: gained ? () => gained : undefined });
    // Keep a copy of the URL, since V8 counts the browser's own string as an ArrayBuffer for as long as it is kept.
    urls.set(JSON.parse(JSON.stringify(url)), { row, end });
    bytes += gained;
    used = true;
  });
  ortmemProbe.intercept(globalThis.URL, "revokeObjectURL", (args) => {
    const url = ortmemProbe.primitive(args, 0);
    return () => {
      const { row, end } = urls.get(url.value) ?? {};
      urls.delete(url.value);
      end?.();
      if (row && !--row.urls) bytes -= row.size;
    };
  });
  ortmemProbe.meter(["blobs", "object_urls"], () => (used ? { blobs: bytes, object_urls: urls.size } : {}));

  const keep = ortmemProbe.holding("held_blobs", (blob) => (rows.get(blob)?.urls ? 0 : size(blob)));
  /** @param {unknown} value */
  const keepIfBlob = (value) => {
    if (safe.ifItIs(size, value) !== undefined) keep(/** @type {Blob} */ (value), "Blob");
  };
  for (const name of ["Blob", "File"]) ortmemProbe.observe(globalThis, name, (blob) => keep(blob, name));
  ortmemProbe.observeAsync(globalThis.Response?.prototype, "blob", keepIfBlob);
  ortmemProbe.withClass("OffscreenCanvas", ({ prototype }) => {
    ortmemProbe.observeAsync(prototype, "convertToBlob", keepIfBlob);
  });
  // Blobs from these two getters are counted when the page reads them, since a listener of the probe's would be counted
  // as the page's.
  ortmemProbe.withClass("XMLHttpRequest", ({ prototype }) => {
    ortmemProbe.observe(prototype, "get response", keepIfBlob);
  });
  ortmemProbe.observe(globalThis.BlobEvent?.prototype, "get data", keepIfBlob);

  const part = ortmemProbe.part();
  const keepFirst = ortmemProbe.guarded(([blob]) => keepIfBlob(blob));
  ortmemProbe.intercept(globalThis.HTMLCanvasElement?.prototype, "toBlob", (args) => {
    if (typeof args[0] !== "function") return;
    // The inspector follows a stack through a promise, but not through this callback.
    const { promise, resolve } = Promise.withResolvers();
    promise.then(keepFirst);
    args[0] = ortmemProbe.callback([{ part, begin: resolve, awaits: false }], args[0]);
  });
}
