// JavaScript's built-ins as they are before the page runs. A page may replace, patch or fake any of them.
//
// `measure/probe.py` joins all files of this folder in one function, with this one first and without the word `export`.
// So in each of them a name such as `Map` or `Object` means the copy that is made here, and not the page's global.

export const globalThis = realm;
export const { Boolean, Proxy, document } = realm;
const { apply, defineProperty, getOwnPropertyDescriptor, getPrototypeOf, ownKeys } = realm.Reflect;

/** @param {object} to @param {object} from */
const copyMissing = (to, from) => {
  for (const key of ownKeys(from)) {
    const descriptor = getOwnPropertyDescriptor(from, key);
    if (descriptor && !getOwnPropertyDescriptor(to, key)) defineProperty(to, key, descriptor);
  }
};

/** A namespace or a function, with its own copy of the static members. @template T @param {T} original @returns {T} */
const withStatics = (original) => {
  const copy = typeof original === "function" ? original.bind(undefined) : {};
  copyMissing(copy, /** @type {object} */ (original));
  return /** @type {T} */ (copy);
};

/** A subclass with its own copy of every method and getter. @template T @param {T} Original @returns {T} */
const withMethods = (Original) => {
  const Copy = class extends /** @type {any} */ (Original) {};
  for (let from = /** @type {any} */ (Original); from.prototype; from = getPrototypeOf(from)) {
    copyMissing(Copy, from);
    copyMissing(Copy.prototype, from.prototype);
  }
  return /** @type {T} */ (Copy);
};

export const Array = withStatics(realm.Array);
export const ArrayBuffer = withStatics(realm.ArrayBuffer);
export const Date = withStatics(realm.Date);
export const JSON = withStatics(realm.JSON);
export const Math = withStatics(realm.Math);
export const Number = withStatics(realm.Number);
export const Object = withStatics(realm.Object);
export const Reflect = withStatics(realm.Reflect);
export const String = withStatics(realm.String);
export const Symbol = withStatics(realm.Symbol);
export const WebAssembly = withStatics(realm.WebAssembly);

export const Error = withMethods(realm.Error);
export const Int32Array = withMethods(realm.Int32Array);
export const Map = withMethods(realm.Map);
export const Promise = withMethods(realm.Promise);
export const Set = withMethods(realm.Set);
export const Uint8Array = withMethods(realm.Uint8Array);
export const Uint32Array = withMethods(realm.Uint32Array);
export const WeakMap = withMethods(realm.WeakMap);
export const WeakRef = withMethods(realm.WeakRef);
export const WeakSet = withMethods(realm.WeakSet);

/** @param {any} owner @param {string} name */
const bound = (owner, name) => {
  const method = owner[name];
  return (/** @type {unknown[]} */ ...args) => apply(method, owner, args);
};

/** A worklet has no `performance`. */
export const performance = realm.performance && {
  now: bound(realm.performance, "now"),
  getEntriesByType: bound(realm.performance, "getEntriesByType"),
};
