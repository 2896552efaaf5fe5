// After the signal "inventory", reports each session as it is made, run and released. It never reads an input's data.
// Each event is sent at once, since the tab may die before it is asked. See `measure/targets/application/inventory.py`.
ortmemProbe.feeds([]);
ortmemProbe.on("inventory", () => {
  const MAX_ALIKE = 3; // sessions of one size from one stack
  // A page may make sessions, runs and reads without end, so only the first are reported.
  const MAX_SESSIONS = 64;
  const MAX_RUNS = 12; // of one session, unless an input is much larger than all before
  const MAX_READS = 64;
  const MAX_CALLERS = 4; // stacks from which one session is run
  const MIN_FILE_BYTES = 64 * 1024;
  const LEVELS = { 0: "disabled", 1: "basic", 2: "extended", 3: "layout", 99: "all" };
  const realm = Math.random().toString(36).slice(2);

  /** @param {object} event */
  const tell = (event) => ortmemProbe.notify("inventory", { ...event, realm });

  const [Blob, FileReader] = [safe.unwrapped(globalThis.Blob), globalThis.FileReader];
  const blobs = safe.members(Blob?.prototype, "size slice");
  const readers = safe.members(FileReader?.prototype, "readAsDataURL result");

  /** @param {any} module @returns {ArrayBuffer} */
  const bufferOf = (module) => safe.typedArrays.buffer(module.HEAPU8);
  /** @param {any} module @param {number} address */
  const textAt = (module, address) => {
    const [bytes, start] = [new Uint8Array(bufferOf(module)), address >>> 0];
    return ortmemProbe.decode(bytes.subarray(start, bytes.indexOf(0, start)), "utf-8");
  };
  /** @param {any} module @param {number} address @param {number} count @returns {number[]} */
  const wordsAt = (module, address, count) => [...new Uint32Array(bufferOf(module), address >>> 0, count)];

  /** @param {any} module */
  const heapOf = (module) => {
    const memory = ortmemProbe.memories().find((each) => safe.bufferOf(each) === bufferOf(module));
    const heap = memory && ortmemProbe.measureHeap(memory);
    return { at: Date.now() / 1000, size: safe.typedArrays.length(module.HEAPU8), live: heap?.live, span: heap?.span };
  };

  /** @typedef {{number: number, runs: number, largest: number, smallest: number, callers: Set<number>}} Followed */
  /** @type {WeakMap<object, Map<number, Followed>>} By module and handle. */
  const sessions = new WeakMap();
  /** @type {Map<string, number>} */
  const alike = new Map();
  let count = 0;
  /** @type {Record<string, any>} The options and external data for the next session. */
  let next = { options: {}, external: [] };
  /** @type {Map<number, {bytes: number, shape: number[]}>} The tensors of the next run, by handle. */
  const tensors = new Map();
  /** @type {Array<[number, number]>} The name and the tensor of each input that has been bound. */
  let bound = [];

  /** @param {Followed} session */
  const noteCaller = ({ number, callers }) => {
    const stack = ortmemProbe.stack();
    const digest = ortmemProbe.hashOf(stack);
    if (!callers.has(digest) && callers.add(digest)) tell({ kind: "caller", session: number, stack });
  };

  /** @param {any} module @param {number} handle @param {Array<[number, number]>} inputs */
  const running = (module, handle, inputs) => {
    const session = sessions.get(module)?.get(handle >>> 0);
    const given = inputs.map(([name, tensor]) => ({ name, ...tensors.get(tensor >>> 0) }));
    const bytes = given.reduce((sum, each) => sum + (each.bytes ?? 0), 0);
    const isKnown = session && bytes <= session.largest && 2 * bytes > session.smallest;
    tensors.clear();
    bound = [];
    if (session && session.callers.size < MAX_CALLERS) noteCaller(session);
    if (!session || isKnown || (session.runs >= MAX_RUNS && bytes < 1.25 * session.largest)) return undefined;
    [session.largest, session.smallest] = [Math.max(session.largest, bytes), Math.min(session.smallest, bytes)];
    const shapes = Object.fromEntries(
      given.flatMap(({ name, shape }) => (shape ? [[textAt(module, name), shape]] : [])),
    );
    const run = { kind: "run", session: session.number, number: session.runs++, input_bytes: bytes, shapes };
    tell({ ...run, before: heapOf(module), stack: ortmemProbe.stack() });
    return (/** @type {unknown} */ status) => tell({ ...run, after: heapOf(module), has_failed: status !== 0 });
  };

  /** @type {Record<string, (module: any, ...args: any[]) => ((result: any) => void) | undefined | void>} */
  const CALLS = {
    _OrtCreateSessionOptions(_, level, hasArena, hasPatterns) {
      const graphOptimizationLevel = LEVELS[/** @type {0} */ (level)];
      next.options = {
        graphOptimizationLevel,
        enableCpuMemArena: Boolean(hasArena),
        enableMemPattern: Boolean(hasPatterns),
      };
    },
    _OrtAppendExecutionProvider(module, _, name) {
      next.provider ??= textAt(module, name);
    },
    _OrtAddFreeDimensionOverride(module, _, name, size) {
      next.options.freeDimensionOverrides = { ...next.options.freeDimensionOverrides, [textAt(module, name)]: size };
    },
    _OrtAddSessionConfigEntry(module, _, key, value) {
      if (textAt(module, key) === "session.use_ort_model_bytes_directly") return; // ort sets it for everybody
      next.options.extra = { ...next.options.extra, [textAt(module, key)]: textAt(module, value) };
    },
    mountExternalData(_, name, data) {
      next.external.push({ name, bytes: safe.byteLength(data) ?? safe.ifItIs(blobs.size, data) });
    },
    _OrtCreateSession(module, address, length) {
      const [about, stack] = [next, ortmemProbe.stack()];
      const seen = alike.get(length + stack) ?? 0;
      next = { options: {}, external: [] };
      if (seen >= MAX_ALIKE || count >= MAX_SESSIONS) return undefined;
      alike.set(length + stack, seen + 1);
      const [number, file] = [++count, new Uint8Array(bufferOf(module), address >>> 0, length >>> 0)];
      const crc32 = ortmemProbe.crc32(file);
      if (ortmemProbe.signals.has("keep-models")) models.set(crc32, models.get(crc32) ?? new Blob([file.slice()]));
      tell({ kind: "session", session: number, ...about, bytes: file.length, crc32, stack, before: heapOf(module) });
      return (handle) => {
        tell({ kind: "session", session: number, after: heapOf(module), has_failed: !handle });
        const followed = { number, runs: 0, largest: -1, smallest: Number.POSITIVE_INFINITY, callers: new Set() };
        if (handle) sessions.set(module, (sessions.get(module) ?? new Map()).set(handle >>> 0, followed));
      };
    },
    _OrtReleaseSession(module, handle) {
      const session = sessions.get(module)?.get(handle >>> 0);
      sessions.get(module)?.delete(handle >>> 0);
      if (session) tell({ kind: "session", session: session.number, is_released: true });
    },
    _OrtCreateTensor(module, _, __, bytes, dims, rank) {
      const shape = wordsAt(module, dims, rank);
      return (handle) => void tensors.set(handle >>> 0, { bytes: Number(bytes), shape });
    },
    _OrtBindInput(_, __, name, tensor) {
      bound.push([name, tensor]);
    },
    _OrtRun(module, handle, names, values, length) {
      const handles = wordsAt(module, values, length);
      return running(
        module,
        handle,
        wordsAt(module, names, length).map((name, index) => [name, handles[index]]),
      );
    },
    _OrtRunWithBinding: (module, handle) => running(module, handle, bound),
  };

  /** @type {Set<string>} The glue code may wrap an export, whose call is then seen twice. */
  const underWay = new Set();
  ortmemProbe.aroundOrt = (name, module, args) => {
    const key = name + args.slice(0, 2).filter((each) => typeof each === "number");
    if (!Object.hasOwn(CALLS, name) || underWay.has(key)) return undefined;
    /** @param {() => any} work */
    const safely = (work) => {
      try {
        return work();
      } catch (error) {
        return void tell({ kind: "problem", text: safe.textOf(error) }); // the meters do not depend on it
      }
    };
    const returned = safely(() => CALLS[name](module, ...args));
    underWay.add(key);
    return (result) => {
      underWay.delete(key);
      safely(() => returned?.(result));
    };
  };

  /** @type {Map<string, Blob>} */
  const models = new Map();
  ortmemProbe.modelPart = ([crc32, start, end]) =>
    new Promise((resolve) => {
      const reader = new FileReader();
      readers.readAsDataURL(reader, blobs.slice(models.get(crc32) ?? new Blob(), start, end));
      dom.addEventListener(reader, "loadend", () => resolve(String(readers.result(reader)).split(",")[1] ?? ""));
    });

  // Where a file's bytes came into JavaScript.
  /** @type {Set<number>} */
  const sizes = new Set();
  let fetches = 0;
  ortmemProbe.intercept(globalThis, "fetch", (args) => {
    const url = ortmemProbe.addressOf(args[0]);
    const isAModels =
      url && /^(http|chrome-extension)/.test(url.href) && /(\.onnx|\.ort|config\.json)$/.test(url.pathname);
    if (isAModels && fetches++ < MAX_READS) tell({ kind: "read", url: url?.href, stack: ortmemProbe.stack() });
  });
  /** @type {Hook["begin"]} */
  const reading = () => {
    if (sizes.size >= MAX_READS) return undefined;
    const stack = ortmemProbe.stack();
    return (read, hasFailed) => {
      const bytes = hasFailed ? 0 : (safe.byteLength(read) ?? 0);
      if (bytes >= MIN_FILE_BYTES && !sizes.has(bytes) && sizes.add(bytes)) tell({ kind: "read", bytes, stack });
    };
  };
  for (const name of ["Response", "Blob"]) {
    ortmemProbe.withClass(name, ({ prototype }) => {
      for (const method of ["arrayBuffer", "bytes"]) ortmemProbe.interceptAsync(prototype, method, reading);
    });
  }
});
