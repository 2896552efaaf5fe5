// Finds every linear memory of this page or worker, and meters its size.
{
  const PAGE = 65536;
  // Feature detection makes memories of a page or so; no real module fits in one.
  const SMALLEST = 2 * PAGE;
  const MAX_PAGES = 65536;
  const CALLER_DEPTH = 16;
  const { Instance, Module } = WebAssembly;
  const instances = safe.members(Instance.prototype, "exports");
  const responses = safe.members(globalThis.Response?.prototype, "url");
  const resources = safe.members(globalThis.PerformanceResourceTiming?.prototype, "name decodedBodySize");
  // The heap meters find their memories here, so they fail if this file does.
  ortmemProbe.feeds(["wasm_live", "wasm_blocks", "wasm_opaque", "wasm_free", "wasm_holes", "wasm_largest_free"]);

  /** @type {WeakTable<WebAssembly.Memory, MemoryRow>} */
  const own = new WeakTable();
  /** @type {WeakTable<ArrayBufferLike, MemoryRow>} A view keeps a shared memory alive, but not its Memory object. */
  const sharedBuffers = new WeakTable();
  /** @type {WeakMap<object, string | undefined>} */
  const addresses = new WeakMap();
  let count = 0;

  /** @param {WebAssembly.Memory} memory */
  const rowOf = (memory) => {
    const buffer = safe.bufferOf(memory);
    const row = own.get(memory) ?? { number: ++count, size: 0, isShared: safe.isShared(buffer) };
    row.size = safe.sizeOf(memory);
    if (!own.has(memory) && row.size >= SMALLEST) {
      ortmemProbe.origin("wasm_memories", { what: "wasm memory" }, row.isShared ? buffer : memory);
    }
    own.set(memory, row);
    if (row.isShared) {
      safe.learnSharedBuffers(buffer);
      sharedBuffers.set(buffer, row);
    }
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
  ortmemProbe.memories = () => alive().flatMap(([memory]) => (memory ? [memory] : []));
  const size = () => alive().reduce((total, [, row]) => total + row.size, 0);
  // The size is reported as it changes, so that it is known even if the page never answers again.
  const noteSize = () => ortmemProbe.note("wasm_size", String(size()));

  /** Whether a module that imports a memory of at most so many pages accepts this one. */
  const fits = (/** @type {WebAssembly.Memory} */ memory, /** @type {number | undefined} */ pages) => {
    const shared = own.get(memory)?.isShared ? 2 : 0;
    const most = pages === undefined ? [] : [(pages & 127) | 128, ((pages >> 7) & 127) | 128, pages >> 14];
    const section = [1, 1, 109, 1, 109, 2, shared | Math.sign(most.length), 0, ...most];
    try {
      const bytes = new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0, 2, section.length, ...section]);
      return Boolean(new Instance(new Module(bytes), { m: { m: memory } }));
    } catch {
      return false;
    }
  };

  /**
   * Finds a memory's maximum. No property gives it, but linking checks it, so this searches by trying to link.
   * @param {WebAssembly.Memory} memory
   */
  const findLimit = (memory) => {
    if (!fits(memory, MAX_PAGES)) return fits(memory, undefined) ? MAX_PAGES * PAGE : null;
    let [low, high] = [0, MAX_PAGES];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (fits(memory, middle)) high = middle;
      else low = middle;
    }
    return high * PAGE;
  };

  /** The address of a module, or of the last file that was loaded with these bytes' length. @param {any} source */
  const addressOf = (source) => {
    const length = addresses.has(source) ? undefined : safe.byteLength(source);
    const loaded = length && performance ? performance.getEntriesByType("resource") : [];
    const same = loaded.findLast((entry) => safe.ifItIs(resources.decodedBodySize, entry) === length);
    return same ? resources.name(same) : addresses.get(source);
  };

  /** The file name of the page's script that is running. The probe's own frames have no address. */
  const callingScript = () => {
    const address = ortmemProbe
      .stack(CALLER_DEPTH)
      .match(/[ (@]((?:https?|chrome-extension):[^\s)]*?)(?:[?#][^\s)]*)?:\d+:\d+/)?.[1];
    return address && (address.slice(address.lastIndexOf("/") + 1).slice(0, 80) || "index.html");
  };

  /**
   * Collects the memories among the imports as the engine reads them. Emscripten's dynamic linking would notice any
   * other read.
   * @param {any[]} args of an instantiation
   */
  const importedMemories = (args) => {
    /** @type {WebAssembly.Memory[]} */
    const memories = [];
    /** @param {unknown} _ @param {unknown} value */
    const heard = (_, value) => {
      if (safe.isMemory(value)) memories.push(value);
      return value;
    };
    if (args.length > 1) args[1] = ortmemProbe.overhear(args[1], (_, module) => ortmemProbe.overhear(module, heard));
    return memories;
  };

  /** @param {any} made an instance, or one with its module @param {WebAssembly.Memory[]} imported @param {string} [address] @param {string} [script] */
  const instantiated = (made, imported, address, script) => {
    const instance = safe.ifItIs(instances.exports, made) ? made : made.instance;
    const exports = instances.exports(instance);
    for (const memory of new Set([...imported, ...Object.values(exports).filter(safe.isMemory)])) {
      // A shared memory that was not made here came by message: its maker counts it.
      if (!own.has(memory) && imported.includes(memory) && safe.isShared(safe.bufferOf(memory))) {
        ortmemProbe.note("thread");
      } else {
        const row = rowOf(memory);
        row.module ??= address?.match(/^(?:http|chrome-extension)[^?#]*\/([^/?#]{1,80})/)?.[1];
        row.madeBy = row.module ? undefined : (row.madeBy ?? script);
        ortmemProbe.emit("instance", { instance, exports }, memory);
      }
    }
    noteSize();
  };

  /**
   * The address of a response, or of a promised response. It is filled in by the time that the module is compiled.
   * @param {any[]} args of a streaming compilation
   */
  const streamedAddress = (args) => {
    /** @type {{url?: string}} */
    const source = { url: safe.ifItIs(responses.url, args[0]) };
    if (source.url !== undefined || !safe.isObject(args[0])) return source;
    // The engine would also resolve a promise with this argument, so reading its `then` here changes nothing for the
    // page.
    args[0] = new Promise((resolve) => resolve(args[0])).then((response) => {
      source.url = safe.ifItIs(responses.url, response);
      return response;
    });
    return source;
  };

  const api = globalThis.WebAssembly;
  ortmemProbe.intercept(api, "Memory", (args) => {
    const limits = ortmemProbe.options(args, 0);
    return (memory, hasFailed) => {
      if (hasFailed) return;
      const row = rowOf(memory);
      if (limits.maximum === undefined || safe.isObject(limits.maximum)) return;
      Object.assign(row, { limit: Number(limits.maximum) * PAGE, isDeclared: true });
    };
  });
  /** @type {Hook["begin"]} */
  const instantiating = (args) => {
    const [imported, address] = [importedMemories(args), addressOf(args[0])];
    const script = callingScript();
    return (made, hasFailed) => hasFailed || instantiated(made, imported, address, script);
  };
  ortmemProbe.intercept(api, "Instance", instantiating);
  ortmemProbe.interceptAsync(api, "instantiate", instantiating);
  ortmemProbe.interceptAsync(api, "instantiateStreaming", (args) => {
    const [imported, source, script] = [importedMemories(args), streamedAddress(args), callingScript()];
    return (made, hasFailed) => {
      if (hasFailed) return;
      instantiated(made, imported, source.url, script);
      if (source.url !== undefined) ortmemProbe.note(`wasm:${source.url}`);
    };
  });
  /** @type {Observer} */
  const compiled = (module, _, [bytes]) => addresses.set(module, addressOf(bytes));
  ortmemProbe.observe(api, "Module", compiled);
  ortmemProbe.observeAsync(api, "compile", compiled);
  ortmemProbe.interceptAsync(api, "compileStreaming", (args) => {
    const source = streamedAddress(args);
    return (module, hasFailed) => hasFailed || addresses.set(module, source.url);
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
