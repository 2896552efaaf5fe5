// Counts the allocations of a wasm file that ortmem has rewritten, and after the signal "trace" follows
// each block from the stack that asked for it. Does nothing for an untouched file.
{
  // (module (import "js" "hook" (func (param i32 i32 i32))) (export "hook" (func 0)))
  const TRAMPOLINE =
    "\0asm\x01\0\0\0\x01\x07\x01`\x03\x7f\x7f\x7f\0\x02\x0b\x01\x02js\x04hook\0\0\x07\x08\x01\x04hook\0\0";
  // The hook's events, as `inputs/wasm/rewrite.py` numbers them.
  const ALLOCATED = 0;
  const FREEING = 1;
  const DISPOSED = 2;
  const HEADER = 8;
  // A stack costs about 0.1 ms, and a large model makes millions of small blocks.
  const ALWAYS_TRACED_BYTES = 1024;
  const SMALL_BLOCKS_TRACED = 250_000;
  const ACTIVITIES = ["create", "run"];
  const instances = safe.members(WebAssembly.Instance.prototype, "exports");
  const tables = safe.members(WebAssembly.Table.prototype, "set");
  const globals = safe.members(WebAssembly.Global.prototype, "value");
  const setGlobal = /** @type {Function} */ (safe.descriptorOf(WebAssembly.Global.prototype, "value")?.set);

  /** @typedef {{count: number, bytes: number}} Amount */

  /** One stack that has allocated. "" stands for the small blocks that got none. */
  class Site {
    allocated = { count: 0, bytes: 0 };
    live = { count: 0, bytes: 0 };
    /** What was live when measuring began. */
    base = { count: 0, bytes: 0 };
    /** @type {Array<Amount & {serial: number}>} What was live at each activity's peak, if it has changed since. */
    atPeak = ACTIVITIES.map(() => ({ count: 0, bytes: 0, serial: 0 }));
  }

  class Tracer {
    /** @type {Map<string, Site>} */
    sites = new Map();
    /** @type {Map<number, {site: Site, size: number}>} */
    blocks = new Map();
    /** @type {Map<number, number>} How often each size was asked for. */
    sizes = new Map();
    peaks = ACTIVITIES.map(() => ({ bytes: 0, serial: 0, depth: 0 }));
    live = 0;
    latest = 0;
    allowance = SMALL_BLOCKS_TRACED;
    /** @type {Uint32Array<ArrayBufferLike>} */
    words = new Uint32Array();

    /** @param {WebAssembly.Memory} memory */
    constructor(memory) {
      this.memory = memory;
    }

    /** @param {number} event @param {number} at @param {number} size */
    hear(event, at, size) {
      if (event === ALLOCATED) {
        const traced = size >= ALWAYS_TRACED_BYTES || (ortmemProbe.signals.has("prepare") && this.allowance-- > 0);
        const stack = traced ? ortmemProbe.stack() : "";
        const site = this.sites.get(stack) ?? new Site();
        this.sites.set(stack, site);
        site.allocated.count++;
        site.allocated.bytes += size;
        this.sizes.set(size, (this.sizes.get(size) ?? 0) + 1);
        const block = { site, size: this.sizeAt(at) };
        this.add(at, block);
        ortmemProbe.emit("block", block, 1);
      } else if (event === FREEING) {
        const block = this.remove(at);
        if (block) ortmemProbe.emit("block", block, -1);
      } else if (event === DISPOSED) {
        // memalign gives back the start or the end of the block that it has just had from malloc.
        const start = this.latest - HEADER;
        const whole = this.blocks.get(this.latest)?.size ?? 0;
        if (at === start) this.replace(this.latest, this.latest + size, whole - size);
        else if (at + size === start + whole) this.replace(this.latest, this.latest, whole - size);
      } else {
        const block = this.blocks.has(at) ? at : at + HEADER;
        this.replace(block, block, this.sizeAt(block));
      }
    }

    /** @param {number} block */
    sizeAt(block) {
      if (block >= this.words.byteLength) this.words = new Uint32Array(safe.bufferOf(this.memory));
      const head = this.words[(block >>> 2) - 1];
      return head - (head & 7);
    }

    /** @param {number} at @param {{site: Site, size: number}} block */
    add(at, block) {
      this.blocks.set(at, block);
      this.latest = at;
      this.change(block.site, 1, block.size);
      this.notePeaks();
    }

    /** @param {number} at */
    remove(at) {
      const block = this.blocks.get(at);
      if (block) this.change(block.site, -1, -block.size);
      this.blocks.delete(at);
      return block;
    }

    /** @param {number} old @param {number} at @param {number} size */
    replace(old, at, size) {
      const block = this.remove(old);
      if (block) this.add(at, Object.assign(block, { size }));
    }

    /** @param {Site} site @param {number} count @param {number} bytes */
    change(site, count, bytes) {
      // Saved on the first change after a peak, which spares copying every site at each new peak.
      this.peaks.forEach(({ serial }, i) => {
        if (site.atPeak[i].serial !== serial) Object.assign(site.atPeak[i], site.live, { serial });
      });
      site.live.count += count;
      site.live.bytes += bytes;
      this.live += bytes;
    }

    notePeaks() {
      for (const peak of this.peaks) {
        if (peak.depth === 0 || this.live < peak.bytes) continue;
        peak.bytes = this.live;
        peak.serial++;
      }
    }

    beginMeasuring() {
      this.sizes.clear();
      for (const site of this.sites.values()) {
        site.allocated = { count: 0, bytes: 0 };
        site.base = { ...site.live };
      }
    }

    report() {
      /** @param {(site: Site) => Amount} amount */
      const view = (amount) => ortmemProbe.packStacks([...this.sites].map(([stack, site]) => [stack, amount(site)]));
      const peaks = this.peaks.flatMap(({ serial }, i) => {
        const holders = view(({ atPeak, live }) => (atPeak[i].serial === serial ? atPeak[i] : live));
        return serial ? [{ view: `peak-${ACTIVITIES[i]}`, ...holders }] : [];
      });
      const grown = view(({ live, base }) => ({ count: live.count - base.count, bytes: live.bytes - base.bytes }));
      return [
        { view: "allocated", sizes: [...this.sizes], ...view((site) => site.allocated) },
        { view: "leaked", ...grown },
        ...peaks,
      ];
    }
  }

  /** @type {WeakMap<WebAssembly.Memory, {exports: Record<string, any>, told: number[], tracer?: Tracer}>} */
  const rewritten = new WeakMap();
  const modules = () => ortmemProbe.memories().flatMap((memory) => rewritten.get(memory) ?? []);
  const tracers = () => modules().flatMap(({ tracer }) => tracer ?? []);

  ortmemProbe.on("instance", (/** @type {Instantiated} */ { exports }, /** @type {WebAssembly.Memory} */ memory) => {
    if (!exports.ortmem_hook) return;
    const tracer = ortmemProbe.signals.has("trace") ? new Tracer(memory) : undefined;
    rewritten.set(memory, { exports, told: [0, 0, 0], tracer });
    if (!tracer) return;
    // A table takes only wasm functions, and a module that exports its import makes one.
    const module = new WebAssembly.Module(Uint8Array.from(TRAMPOLINE, (letter) => letter.charCodeAt(0)));
    const hear = ortmemProbe.guarded((/** @type {number[]} */ args) =>
      tracer.hear(args[0], args[1] >>> 0, args[2] >>> 0),
    );
    // `verbs/profile/naming.py` knows its frame by this name.
    const hook = (/** @type {number[]} */ ...args) => void hear(args);
    tables.set(exports.ortmem_hook, 0, instances.exports(new WebAssembly.Instance(module, { js: { hook } })).hook);
    Reflect.apply(setGlobal, exports.ortmem_hooked, [1]);
  });
  ortmemProbe.on("activity", (/** @type {string} */ name, /** @type {number} */ depth) => {
    for (const tracer of tracers()) {
      tracer.peaks[ACTIVITIES.indexOf(name)].depth += depth;
      tracer.notePeaks();
    }
  });
  ortmemProbe.on("restart-tracing", () => {
    for (const tracer of tracers()) tracer.beginMeasuring();
  });
  ortmemProbe.detail("stacks", () => tracers().flatMap((tracer) => tracer.report()));

  ortmemProbe.meter(["allocations", "frees", "allocated_bytes", "counted_blocks"], (peek) => {
    if (peek || !modules().length) return {};
    const values = { allocations: 0, frees: 0, allocated_bytes: 0, counted_blocks: 0 };
    for (const module of modules()) {
      const now = ["allocations", "frees", "bytes"].map((name) => globals.value(module.exports[`ortmem_${name}`]));
      values.allocations += now[0] - module.told[0];
      values.frees += now[1] - module.told[1];
      values.allocated_bytes += now[2] - module.told[2];
      values.counted_blocks += now[0] - now[1];
      module.told = now;
    }
    return values;
  });
}
