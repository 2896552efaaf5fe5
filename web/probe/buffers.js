// Memory that scripts keep outside the JavaScript heap and its ArrayBuffers.
{
  // Only its maker counts one. Nothing tells whether two that came by message are the same memory.
  const keepShared = ortmemProbe.holding("shared_buffers", (buffer) => buffer.byteLength);
  ortmemProbe.withClass("SharedArrayBuffer", () => {
    ortmemProbe.observe(globalThis, "SharedArrayBuffer", (buffer) => keepShared(buffer));
  });

  const keepAudio = ortmemProbe.holding("audio_buffers", (buffer) => 4 * buffer.length * buffer.numberOfChannels);
  for (const [owner, name] of /** @type {Array<[any, string]>} */ ([
    [globalThis, "AudioBuffer"],
    [globalThis.BaseAudioContext?.prototype, "createBuffer"],
    [globalThis.BaseAudioContext?.prototype, "decodeAudioData"],
    [globalThis.OfflineAudioContext?.prototype, "startRendering"],
  ])) {
    ortmemProbe.observe(owner, name, (buffer) => keepAudio(buffer));
  }

  // An object URL keeps its Blob until it is revoked, whatever is collected.
  /** @typedef {{size: number, urls: number}} BlobRow */
  /** @type {WeakMap<object, BlobRow>} */
  const blobs = new WeakMap();
  /** @type {Map<string, {row: BlobRow, end?: () => void}>} */
  const urls = new Map();
  let bytes = 0;
  let used = false;

  /** @param {string} url @param {unknown} _ @param {any[]} args */
  const created = (url, _, [blob]) => {
    const row = blobs.get(blob) ?? { size: blob.size ?? 0, urls: 0 };
    blobs.set(blob, row);
    const gained = row.urls++ ? 0 : row.size;
    const end = ortmemProbe.origin("blobs", { what: "object URL", size: gained ? () => gained : undefined });
    // A copy, since V8 counts the browser's own string with the ArrayBuffers for as long as it is kept.
    urls.set(JSON.parse(JSON.stringify(url)), { row, end });
    bytes += gained;
    used = true;
  };
  /** @param {unknown} _ @param {unknown} __ @param {any[]} args */
  const revoked = (_, __, [url]) => {
    const { row, end } = urls.get(String(url)) ?? {};
    urls.delete(String(url));
    end?.();
    if (row && !--row.urls) bytes -= row.size;
  };
  ortmemProbe.createObjectURL = globalThis.URL?.createObjectURL;
  ortmemProbe.observe(globalThis.URL, "createObjectURL", created);
  ortmemProbe.observe(globalThis.URL, "revokeObjectURL", revoked);
  ortmemProbe.meter(["blobs", "object_urls"], () => (used ? { blobs: bytes, object_urls: urls.size } : {}));
}
