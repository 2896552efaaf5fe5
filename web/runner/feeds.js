// Makes input tensors from the plan that the server sent. The same seed gives the same values.

/** @type {Record<string, any>} */
const ARRAYS = {
  bool: Uint8Array,
  float16: Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
  int4: Uint8Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  string: Array,
  uint4: Uint8Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
};
const WORDS = ["memory", "heap", "tensor", "model", "browser", "session", "block", "page"];

/**
 * Numbers in [0, 1) from a linear congruential generator.
 * @param {number} seed
 */
function generator(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) | 0;
    return (state >>> 8) / 2 ** 24;
  };
}

/**
 * The bits of the nearest half-precision number.
 * @param {number} value
 */
function halfBits(value) {
  const size = Math.abs(value);
  const exponent = Math.max(Math.floor(Math.log2(size)), -14);
  const bits = (exponent + 14) * 1024 + Math.round(size * 2 ** (10 - exponent));
  return (value < 0 ? 0x8000 : 0) | Math.min(bits, 0x7c00);
}

/**
 * @param {FeedPlan} feed
 * @param {number[]} dims
 * @param {number} seed
 * @returns {(index: number) => any} each element in turn
 */
function elements(feed, dims, seed) {
  if (feed.fill === "constant") return () => feed.value;
  if (feed.fill === "values") return (index) => feed.value[index];
  if (feed.fill === "range") return (index) => index % (dims.at(-1) ?? 1);
  const random = generator(seed);
  if (feed.type === "string") return () => WORDS[Math.floor(random() * WORDS.length)];
  return feed.value ? () => Math.floor(random() * feed.value) : random;
}

/**
 * @param {FeedPlan} feed
 * @param {number[]} dims
 * @param {number} seed
 */
function fill(feed, dims, seed) {
  const count = dims.reduce((product, size) => product * size, 1);
  const element = elements(feed, dims, seed);
  if (feed.type.endsWith("int4")) {
    const packed = new Uint8Array(Math.ceil(count / 2));
    for (let i = 0; i < count; i++) packed[i >> 1] |= (element(i) & 15) << (4 * (i & 1));
    return packed;
  }
  const data = new ARRAYS[feed.type](count);
  /** @type {(value: any) => any} */
  const convert = feed.type.endsWith("int64") ? BigInt : feed.type === "float16" ? halfBits : (v) => v;
  for (let i = 0; i < count; i++) data[i] = convert(element(i));
  return data;
}

/**
 * @param {any} ort
 * @param {FeedPlan} feed
 * @param {any} data
 * @param {number[]} dims
 */
function tensor(ort, feed, data, dims) {
  try {
    return new ort.Tensor(feed.type, data, dims);
  } catch (error) {
    // Some versions insist on Float16Array where the browser has it; older ones do not know it.
    if (feed.type !== "float16" || !globalThis.Float16Array) throw error;
    return new ort.Tensor(feed.type, new Float16Array(data.buffer), dims);
  }
}

/**
 * The size of each named dimension. One that is worked out from others follows them.
 * @param {ModelPlan} model
 * @param {Dims} overrides
 */
function sizesWith({ sizes, formulas }, overrides) {
  for (const name of Object.keys(overrides)) {
    if (Object.hasOwn(sizes, name)) continue;
    throw new Error(`The model has no dimension "${name}". It has: ${Object.keys(sizes).join(", ") || "none"}.`);
  }
  const changed = { ...overrides };
  for (const [name, { parts, constant }] of Object.entries(formulas)) {
    const terms = Object.entries(parts);
    if (!terms.some(([part]) => part in overrides)) continue;
    const sum = terms.reduce((total, [part, factor]) => total + factor * (overrides[part] ?? sizes[part]), 0);
    changed[name] ??= Math.floor(sum) + constant;
  }
  return changed;
}

/**
 * Fetches the inputs that come from files.
 * @param {any} ort
 * @param {ModelPlan} model
 * @param {number} seed
 * @returns {Promise<ModelContext["feeds"]>}
 */
export async function prepareFeeds(ort, model, seed) {
  const plan = model.feeds;
  const files = await Promise.all(plan.map(async ({ url }) => (url ? (await fetch(url)).arrayBuffer() : undefined)));

  return (overrides = {}, names = undefined) => {
    const sizes = sizesWith(model, overrides);
    const tensors = plan.flatMap((feed, index) => {
      if (names && !names.includes(feed.name)) return [];
      const dims = feed.dims.map((size, axis) => sizes[feed.symbols[axis] ?? ""] ?? size);
      if (["file", "values"].includes(feed.fill) && String(dims) !== String(feed.dims)) {
        throw new Error(`The input "${feed.name}" was given its values, so its shape cannot change.`);
      }
      const file = files[index];
      const data = file ? new ARRAYS[feed.type](file.slice(feed.offset)) : fill(feed, dims, seed + index);
      return [[feed.name, tensor(ort, feed, data, dims)]];
    });
    return Object.fromEntries(tensors);
  };
}

/**
 * Copies of tensors in GPU buffers, as graph capture needs them.
 * @param {any} ort
 * @param {Record<string, any>} tensors
 */
export async function onTheGpu(ort, tensors) {
  /** @type {GPUDevice} */
  const device = await ort.env.webgpu.device;
  const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
  const copies = Object.entries(tensors).map(([name, { type, data, dims }]) => {
    const size = Math.max(16, Math.ceil(data.byteLength / 16) * 16);
    const buffer = device.createBuffer({ size, usage, mappedAtCreation: true });
    new Uint8Array(buffer.getMappedRange()).set(new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
    buffer.unmap();
    return [name, ort.Tensor.fromGpuBuffer(buffer, { dataType: type, dims })];
  });
  return Object.fromEntries(copies);
}
