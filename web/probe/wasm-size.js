// Finds every linear memory of this page or worker, and meters its size.
{
  const PAGE = 65536;
  // Feature detection makes memories of a page or so; no real module fits in one.
  const SMALLEST = 2 * PAGE;
  /** @type {WeakTable<WebAssembly.Memory, {max?: number}>} */
  const own = new ortmemProbe.WeakTable();

  const real = () => own.entries().filter(([memory]) => memory.buffer.byteLength >= SMALLEST);
  ortmemProbe.memories = () => real().map(([memory]) => memory);

  const size = () => real().reduce((total, [memory]) => total + memory.buffer.byteLength, 0);
  // Told as it changes, the size is known even if the page never answers again.
  const noteSize = () => ortmemProbe.note("wasm_size", String(size()));

  /** @param {WebAssembly.Instance} instance @param {WebAssembly.Imports} [imports] */
  const instantiated = (instance, imports) => {
    const imported = Object.values(imports ?? {}).flatMap((module) => Object.values(module ?? {}));
    for (const memory of [...imported, ...Object.values(instance.exports)]) {
      if (!(memory instanceof WebAssembly.Memory)) continue;
      // A shared memory that was not made here came by message: its maker counts it.
      if (!own.get(memory) && imported.includes(memory) && !(memory.buffer instanceof ArrayBuffer)) {
        ortmemProbe.note("thread");
      } else {
        own.set(memory, own.get(memory) ?? {});
        ortmemProbe.emit("instance", instance.exports, memory);
      }
    }
    noteSize();
  };

  ortmemProbe.observe(WebAssembly, "Memory", (memory, _, [limits]) => {
    own.set(memory, { max: limits.maximum === undefined ? undefined : Number(limits.maximum) * PAGE });
  });
  ortmemProbe.observe(WebAssembly, "Instance", (instance, _, [, imports]) => {
    instantiated(instance, imports);
  });
  ortmemProbe.observe(WebAssembly, "instantiate", (made, _, [, imports]) => {
    instantiated(made.instance ?? made, imports);
  });
  ortmemProbe.observe(WebAssembly, "instantiateStreaming", (made, _, [source, imports]) => {
    instantiated(made.instance, imports);
    Promise.resolve(source).then(({ url }) => ortmemProbe.note(`wasm:${url}`));
  });

  // Only so that the page is not taken to be at rest meanwhile.
  for (const name of ["compile", "compileStreaming"]) ortmemProbe.observe(WebAssembly, name, () => {});

  ortmemProbe.observe(WebAssembly.Memory.prototype, "grow", noteSize);

  ortmemProbe.meter(["wasm_size"], () => {
    const memories = real();
    if ("wasm_size" in ortmemProbe.facts) noteSize();
    for (const [, { max }] of memories) {
      if (max) ortmemProbe.note(`wasm_max:${max}`);
    }
    return memories.length ? { wasm_size: size() } : {};
  });
}
