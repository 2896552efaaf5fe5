// Finds every linear memory of this page or worker, and meters its size.
{
  const PAGE = 65536;
  // Feature detection makes memories of a page or so; no real module fits in one.
  const SMALLEST = 2 * PAGE;
  const MOST_PAGES = 65536;
  const { Instance, Module } = WebAssembly;

  /** @type {WeakTable<WebAssembly.Memory, MemoryRow>} */
  const own = new ortmemProbe.WeakTable();
  /** @type {WeakTable<ArrayBufferLike, MemoryRow>} A view keeps a shared memory alive, but not its Memory object. */
  const sharedBuffers = new ortmemProbe.WeakTable();
  /** @type {WeakMap<object, string>} */
  const addresses = new WeakMap();
  let count = 0;

  /** @param {WebAssembly.Memory} memory */
  const rowOf = (memory) => {
    const row = own.get(memory) ?? { number: ++count, size: 0 };
    const { buffer } = memory;
    if (!own.has(memory) && buffer.byteLength >= SMALLEST) {
      ortmemProbe.origin("wasm_memories", { what: "wasm memory" }, buffer instanceof ArrayBuffer ? memory : buffer);
    }
    own.set(memory, row);
    row.size = buffer.byteLength;
    if (!(buffer instanceof ArrayBuffer)) sharedBuffers.set(buffer, row);
    return row;
  };

  /** @returns {Array<[WebAssembly.Memory | undefined, MemoryRow]>} */
  const alive = () => {
    /** @type {Map<MemoryRow, WebAssembly.Memory | undefined>} */
    const rows = new Map(sharedBuffers.entries().map(([, row]) => [row, undefined]));
    for (const [memory] of own.entries()) rows.set(rowOf(memory), memory);
    return [...rows].flatMap(([row, memory]) => (row.size >= SMALLEST ? [[memory, row]] : []));
  };
  ortmemProbe.memoryRows = alive;
  ortmemProbe.memories = () => alive().flatMap(([memory]) => memory ?? []);
  const size = () => alive().reduce((total, [, row]) => total + row.size, 0);
  // Told as it changes, the size is known even if the page never answers again.
  const noteSize = () => ortmemProbe.note("wasm_size", String(size()));

  /** Whether a module that imports a memory of at most so many pages accepts this one. */
  const fits = (/** @type {WebAssembly.Memory} */ memory, /** @type {number | undefined} */ pages) => {
    const shared = memory.buffer instanceof ArrayBuffer ? 0 : 2;
    const most = pages === undefined ? [] : [(pages & 127) | 128, ((pages >> 7) & 127) | 128, pages >> 14];
    const section = [1, 1, 109, 1, 109, 2, shared | Math.sign(most.length), 0, ...most];
    try {
      const bytes = new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0, 2, section.length, ...section]);
      return Boolean(new Instance(new Module(bytes), { m: { m: memory } }));
    } catch {
      return false;
    }
  };

  /** No property gives a memory's maximum, but linking checks it. @param {WebAssembly.Memory} memory */
  const findLimit = (memory) => {
    if (!fits(memory, MOST_PAGES)) return fits(memory, undefined) ? MOST_PAGES * PAGE : null;
    let [low, high] = [0, MOST_PAGES];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (fits(memory, middle)) high = middle;
      else low = middle;
    }
    return high * PAGE;
  };

  /** The address of the only wasm file that was loaded with these bytes' length. @param {any} source */
  const addressOf = (source) => {
    const loaded = /** @type {any[]} */ (globalThis.performance?.getEntriesByType?.("resource") ?? []);
    const same = loaded.filter((entry) => entry.decodedBodySize && entry.decodedBodySize === source?.byteLength);
    return addresses.get(source) ?? same.at(-1)?.name;
  };

  /** @param {WebAssembly.Instance} instance @param {WebAssembly.Imports} [imports] @param {string} [address] */
  const instantiated = (instance, imports, address) => {
    const imported = Object.values(imports ?? {}).flatMap((module) => Object.values(module ?? {}));
    const rows = [];
    for (const memory of [...imported, ...Object.values(instance.exports)]) {
      if (!(memory instanceof WebAssembly.Memory)) continue;
      // A shared memory that was not made here came by message: its maker counts it.
      if (!own.get(memory) && imported.includes(memory) && !(memory.buffer instanceof ArrayBuffer)) {
        ortmemProbe.note("thread");
      } else {
        rows.push(rowOf(memory));
        ortmemProbe.emit("instance", instance.exports, memory);
      }
    }
    name(rows, address);
    noteSize();
    return rows;
  };

  /** @param {MemoryRow[]} rows @param {string} [address] */
  const name = (rows, address) => {
    for (const row of rows) row.module ??= address?.match(/^http[^?#]*\/([^/?#]{1,80})/)?.[1];
  };

  ortmemProbe.observe(WebAssembly, "Memory", (memory, _, [limits]) => {
    if (limits.maximum === undefined) rowOf(memory);
    else Object.assign(rowOf(memory), { limit: Number(limits.maximum) * PAGE, isDeclared: true });
  });
  ortmemProbe.observe(WebAssembly, "Instance", (instance, _, [module, imports]) => {
    instantiated(instance, imports, addresses.get(module));
  });
  ortmemProbe.observe(WebAssembly, "instantiate", (made, _, [source, imports]) => {
    instantiated(made.instance ?? made, imports, addressOf(source));
  });
  ortmemProbe.observe(WebAssembly, "instantiateStreaming", (made, _, [source, imports]) => {
    const rows = instantiated(made.instance, imports);
    Promise.resolve(source).then(({ url }) => {
      name(rows, url);
      ortmemProbe.note(`wasm:${url}`);
    });
  });
  for (const maker of ["Module", "compile"]) {
    ortmemProbe.observe(WebAssembly, maker, (module, _, [bytes]) => addresses.set(module, addressOf(bytes)));
  }
  ortmemProbe.observe(WebAssembly, "compileStreaming", (module, _, [source]) => {
    Promise.resolve(source).then(({ url }) => addresses.set(module, url));
  });
  ortmemProbe.observe(WebAssembly.Memory.prototype, "grow", noteSize);

  ortmemProbe.meter(["wasm_size", "wasm_memories"], () => {
    const rows = alive();
    if ("wasm_size" in ortmemProbe.facts) noteSize();
    for (const [memory, row] of rows) {
      if (row.isDeclared) ortmemProbe.note(`wasm_max:${row.limit}`);
      if (memory && row.limit === undefined) row.limit = findLimit(memory);
    }
    return rows.length ? { wasm_size: size(), wasm_memories: rows.length } : {};
  });
}
