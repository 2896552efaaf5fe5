// Ways to read the page's objects that run none of its code: no getter, no `toString`, and no patched method.

const { toString: sourceOf } = Function.prototype;
const NativePromise = globalThis.Promise;
const { then: nativeThen } = NativePromise.prototype;
const species = Reflect.getOwnPropertyDescriptor(NativePromise, Symbol.species)?.get;
const NATIVE_SOURCE = /^function [\w ]+\(\) \{\s+\[native code\]\s+\}$/;

/** @type {WeakMap<Function, Function>} What each of the probe's wrappers stands for. */
const originals = new WeakMap();
let hasPageStarted = false;

/** @param {unknown} value @returns {value is object} */
const isObject = (value) => (typeof value === "object" && value !== null) || typeof value === "function";

/** The object that has a property, which may be a prototype. @param {any} object @param {PropertyKey} key */
const ownerOf = (object, key) => {
  let owner = isObject(object) ? object : null;
  while (owner && !Object.hasOwn(owner, key)) owner = Reflect.getPrototypeOf(owner);
  return owner ?? undefined;
};

/** @param {any} object @param {PropertyKey} key @returns {PropertyDescriptor | undefined} */
const descriptorOf = (object, key) => {
  const owner = ownerOf(object, key);
  return owner && Object.setPrototypeOf(Reflect.getOwnPropertyDescriptor(owner, key), null);
};

/** The value of a property, unless it has a getter. A Proxy still notices this. @param {any} object @param {PropertyKey} key */
const field = (object, key) => descriptorOf(object, key)?.value;

/**
 * The original function under the probe's wrapper. Calls of it are not counted as the page's.
 * @template T @param {T} value @returns {T}
 */
const unwrapped = (value) => /** @type {T} */ (originals.get(/** @type {any} */ (value)) ?? value);

/** Whether a function is the browser's own. @param {unknown} value */
const isNative = (value) =>
  typeof value === "function" && (!hasPageStarted || NATIVE_SOURCE.test(Reflect.apply(sourceOf, unwrapped(value), [])));

/**
 * The browser's own methods and getters, as functions that take the object first: `size(blob)` for `blob.size`.
 * They throw for an object of another class. Those that the browser lacks are left out.
 * @param {any} prototype @param {string} names with spaces between them
 * @returns {Record<string, (self: any, ...args: any[]) => any>}
 */
const members = (prototype, names) => {
  /** @type {ReturnType<typeof members>} */
  const found = Object.create(null);
  for (const name of names.split(/\s+/)) {
    const descriptor = descriptorOf(prototype, name);
    if (!descriptor) continue;
    const member = unwrapped(descriptor.get ?? descriptor.value);
    found[name] = isNative(member) ? (self, ...args) => Reflect.apply(member, self, args) : replaced(name);
  }
  return found;
};

/** @param {string} name */
const replaced = (name) => () => {
  throw new Error(`the page replaced \`${name}\` before the probe could take the browser's own`);
};

/**
 * Applies a function from `members` to a value, and gives undefined if the value is of another class.
 * @param {Function | undefined} read @param {unknown} value
 */
const ifItIs = (read, value) => {
  try {
    return isObject(value) ? read?.(value) : undefined;
  } catch {
    return undefined;
  }
};

const { buffer: bufferOf } = members(WebAssembly.Memory.prototype, "buffer");
const typedArrays = members(globalThis.Uint8Array.prototype, "buffer byteLength byteOffset length");
const buffers = members(globalThis.ArrayBuffer.prototype, "byteLength");
const dataViews = members(DataView.prototype, "byteLength");
const exceptions = members(globalThis.DOMException?.prototype, "name message");

/** @param {unknown} buffer */
const isShared = (buffer) => ifItIs(buffers.byteLength, buffer) === undefined;

/** @type {Function | undefined} A page that is not isolated has no such class, but it can have such buffers. */
let sharedLength;

/**
 * The length in bytes of a buffer or a view, and undefined for any other value.
 * @param {any} value @returns {number | undefined}
 */
const byteLength = (value) => {
  if (ArrayBuffer.isView(value)) return ifItIs(typedArrays.byteLength, value) ?? dataViews.byteLength(value);
  return ifItIs(buffers.byteLength, value) ?? ifItIs(sharedLength, value);
};

/** @param {any} value @returns {any} */
const withoutPrototypes = (value) => {
  if (!isObject(value)) return value;
  const copy = Object.setPrototypeOf(Array.isArray(value) ? [] : {}, null);
  for (const key of Object.keys(value)) copy[key] = withoutPrototypes(/** @type {any} */ (value)[key]);
  return copy;
};

export const safe = {
  isObject,
  ownerOf,
  descriptorOf,
  field,
  originals,
  unwrapped,
  isNative,
  members,
  ifItIs,
  typedArrays,
  isShared,
  byteLength,

  /**
   * The prototype of a global class, if the realm has that class.
   * @param {string} name
   */
  prototypeOf: (name) => field(field(globalThis, name), "prototype"),

  /** `probe.py` calls this after the last file. From then on, a function may be one of the page's. */
  pageStarts() {
    hasPageStarted = true;
  },

  /** @param {object | undefined} prototype that of SharedArrayBuffers */
  learnSharedBuffers(prototype) {
    sharedLength ??= members(prototype, "byteLength").byteLength;
  },

  /** @type {(memory: WebAssembly.Memory) => ArrayBuffer} */
  bufferOf,

  /** @param {unknown} value @returns {value is WebAssembly.Memory} */
  isMemory: (value) => typeof value === "object" && ifItIs(bufferOf, value) !== undefined,

  /** A memory's bytes. @param {WebAssembly.Memory} memory */
  sizeOf: (memory) => new Uint8Array(bufferOf(memory)).length,

  /** Like `Reflect.defineProperty`, whatever the page has added to Object.prototype. @param {object} object @param {PropertyKey} key @param {PropertyDescriptor} descriptor */
  define: (object, key, descriptor) => Reflect.defineProperty(object, key, Object.setPrototypeOf(descriptor, null)),

  /** The JSON of the probe's own data, with no call of a `toJSON` that the page has added. @param {unknown} value */
  json: (value) => JSON.stringify(withoutPrototypes(value)),

  /** The name and the message of what was thrown. @param {unknown} thrown @returns {{name: string, message: string}} */
  errorOf(thrown) {
    if (!isObject(thrown)) return { name: "", message: String(thrown) };
    const [name, message] = ["name", "message"].map((key) => {
      const text = field(thrown, key) ?? ifItIs(exceptions[key], thrown);
      return typeof text === "string" ? text : "";
    });
    return { name, message };
  },

  /** Like `String(error)`. @param {unknown} thrown */
  textOf(thrown) {
    const { name, message } = safe.errorOf(thrown);
    return name && message ? `${name}: ${message}` : name || message;
  },

  /**
   * The browser's own `then`. It throws for anything but one of the browser's own promises.
   * @param {any} promise @param {(value: any) => unknown} fulfilled @param {(reason: any) => unknown} [rejected]
   * @returns {Promise<any>}
   */
  follow(promise, fulfilled, rejected) {
    const isAsItWas =
      field(NativePromise.prototype, "constructor") === NativePromise &&
      descriptorOf(NativePromise, Symbol.species)?.get === species;
    if (isAsItWas) return Reflect.apply(nativeThen, promise, [fulfilled, rejected]);
    // `then` would construct its result with the page's class. With no constructor it takes the browser's own.
    safe.define(promise, "constructor", { value: undefined, configurable: true });
    try {
      return Reflect.apply(nativeThen, promise, [fulfilled, rejected]);
    } finally {
      Reflect.deleteProperty(promise, "constructor");
    }
  },

  /** @param {unknown} value */
  isPromise: (value) => isObject(value) && Reflect.getPrototypeOf(value) === NativePromise.prototype,
};
