// Reports a model's outputs: how large each gets, and whether the page ever asks for its data.
//
// From ort-web 1.16 on, a tensor gives its data through getters and methods of its class, whose calls can be observed.
// A page may also copy a whole tensor unobserved, as postMessage() does. `analysis/tab/savings.py` allows for that.
ortmemProbe.feeds([]);
ortmemProbe.on("inventory", () => {
  const GETTERS = ["data", "gpuBuffer", "mlTensor", "texture"].map((name) => `get ${name}`);
  const WAYS_TO_READ = [...GETTERS, "getData", "reshape", "toDataURL", "toImageData"];
  const MAX_OUTPUTS = 256;
  /**
   * An output that grows with each run, like a decoder's cache, is reported again only when it has grown by this
   * factor.
   */
  const LARGER = 1.25;

  /** @typedef {{name: string, shape: number[], bytes: number, is_read: boolean | null}} Output */
  /** @typedef {{model: object, output: Output}} Row */
  /** @type {Map<string, Row>} By model and name. */
  const rows = new Map();
  /** @type {WeakMap<object, Row>} By tensor. */
  const unread = new WeakMap();
  /** @type {WeakSet<object>} */
  const watchedClasses = new WeakSet();

  /** @param {Row} row */
  const tell = ({ model, output }) => ortmemProbe.notify("inventory", { kind: "output", ...model, output });

  /** @type {Hook["begin"]} */
  const reading = (_, tensor) => {
    const row = unread.get(tensor);
    if (!row || row.output.is_read) return;
    row.output.is_read = true;
    tell(row);
  };

  /**
   * Starts watching a tensor's class, and returns whether reads of this tensor can be observed.
   * @param {object} tensor
   */
  const watch = (tensor) => {
    const prototype = Reflect.getPrototypeOf(tensor);
    if (!prototype || !safe.descriptorOf(tensor, "data")?.get) return false;
    if (!watchedClasses.has(prototype)) {
      watchedClasses.add(prototype);
      for (const name of WAYS_TO_READ) ortmemProbe.intercept(prototype, name, reading);
    }
    return true;
  };

  ortmemProbe.on("outputs", (/** @type {Record<string, unknown>} */ outputs, /** @type {object} */ model) => {
    const modelKey = Object.values(model).join();
    for (const name of Object.keys(outputs)) {
      const [tensor, key] = [safe.field(outputs, name), `${modelKey} ${name}`];
      const bytes = safe.byteLength(safe.field(tensor, "cpuData") ?? safe.field(tensor, "data")) ?? 0;
      const known = rows.get(key);
      if (!safe.isObject(tensor) || (!known && rows.size === MAX_OUTPUTS)) continue;
      const row = known ?? { model, output: { name, shape: [], bytes, is_read: watch(tensor) ? false : null } };
      if (row.output.is_read === false) unread.set(tensor, row);
      if (known && bytes <= LARGER * known.output.bytes) continue;
      Object.assign(row.output, { shape: [...safe.field(tensor, "dims")], bytes });
      rows.set(key, row);
      tell(row);
    }
  });
});
