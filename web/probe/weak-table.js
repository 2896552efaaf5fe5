// A table that can be listed, and that keeps none of its keys from being collected.

/**
 * @template {object} T
 * @template V
 */
export class WeakTable {
  /** @type {Map<WeakRef<T>, V>} */
  #rows = new Map();
  /** @type {WeakMap<T, WeakRef<T>>} */
  #refs = new WeakMap();

  /** @param {T} key @param {V} value */
  set(key, value) {
    const ref = this.#refs.get(key) ?? new WeakRef(key);
    this.#refs.set(key, ref);
    this.#rows.set(ref, value);
  }

  /** @param {T} key @returns {V | undefined} */
  get(key) {
    const ref = this.#refs.get(key);
    return ref && this.#rows.get(ref);
  }

  /** @param {T} key */
  has(key) {
    return this.#refs.has(key);
  }

  /** @param {T} key */
  delete(key) {
    const ref = this.#refs.get(key);
    if (ref) this.#rows.delete(ref);
    this.#refs.delete(key);
  }

  /** @returns {Array<[T, V]>} the rows whose key has not been collected */
  entries() {
    /** @type {Array<[T, V]>} */
    const alive = [];
    for (const [ref, value] of this.#rows) {
      const key = ref.deref();
      if (key) alive.push([key, value]);
      else this.#rows.delete(ref);
    }
    return alive;
  }
}
