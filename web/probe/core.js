// The probe's registry. The files of this folder are classic scripts, joined with this one first
// and evaluated in a page or worker before any of its own code.
{
  /** @type {Array<{names: string[], read: ReadMeter}>} */
  const meters = [];
  /** @type {Record<string, string>} */
  const facts = {};
  /** @type {Map<string, Array<() => void>>} */
  const waiting = new Map();
  /** @type {Array<{event: string, listener: (...args: any[]) => void}>} */
  const listeners = [];
  /** @type {Array<{name: string, read: () => object[]}>} */
  const details = [];
  /** @type {Array<{name: string, install: (api: any) => void}>} */
  let missing = [];

  /**
   * A set that keeps its members from nobody's garbage collector.
   * @template {object} T
   * @template V
   */
  class WeakTable {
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

  // A worker gets some classes only after the probe has run, so this is tried again with each sample.
  const installClasses = () => {
    const due = missing.filter(({ name }) => name in globalThis);
    if (!due.length) return;
    missing = missing.filter((each) => !due.includes(each));
    for (const { name, install } of due) install(/** @type {any} */ (globalThis)[name]);
  };

  /** Apart, so that it does not close over the thing. @param {(thing: any, about: any) => number} sizeOf @param {unknown} about */
  const sizer = (sizeOf, about) => (/** @type {object} */ thing) => sizeOf(thing, about);

  /** @type {ProbeCore} */
  const probe = {
    WeakTable,
    facts,
    cues: new Set(),
    allocators: [],
    installClasses,

    on(event, listener) {
      listeners.push({ event, listener });
    },

    emit(event, ...args) {
      for (const each of listeners) if (each.event === event) each.listener(...args);
    },

    cue(name) {
      probe.cues.add(name);
      probe.emit(name);
    },

    detail(name, read) {
      details.push({ name, read });
    },

    details(names) {
      return details.flatMap(({ name, read }) => {
        if (!names.includes(name)) return [];
        try {
          return read().map((item) => ({ name, ...item }));
        } catch (error) {
          return [{ name, unread: String(error) }];
        }
      });
    },

    meter(names, read) {
      meters.push({ names, read });
    },

    note(fact, value = "") {
      if (facts[fact] === value) return;
      facts[fact] = value;
      // The page or worker may end or block before it is next sampled, so it reports at once.
      globalThis.ortmemNotify?.(JSON.stringify([fact, value]));
    },

    observe(owner, name, seen) {
      const original = owner?.[name];
      if (typeof original !== "function") return;
      owner[name] = new Proxy(original, {
        apply(target, self, args) {
          const result = Reflect.apply(target, self, args);
          if (!(result instanceof Promise)) {
            seen(result, self, args);
            return result;
          }
          return result.then((value) => {
            seen(value, self, args);
            return value;
          });
        },
        construct(target, args, newTarget) {
          const made = Reflect.construct(target, args, newTarget);
          seen(made, undefined, args);
          return made;
        },
      });
      if (original.prototype?.constructor === original) original.prototype.constructor = owner[name];
    },

    withClass(name, install) {
      missing.push({ name, install });
      installClasses();
    },

    holding(meter, sizeOf) {
      const held = new WeakTable();
      let used = false;
      probe.meter([meter], (peek) => {
        if (!used || peek) return {};
        return { [meter]: held.entries().reduce((sum, [thing, about]) => sum + sizeOf(thing, about), 0) };
      });
      return (thing, about) => {
        used = true;
        if (!held.has(thing))
          ortmemProbe.origin(meter, { what: thing.constructor.name, size: sizer(sizeOf, about) }, thing);
        held.set(thing, about);
      };
    },

    withApi(name, install) {
      if (globalThis.document) {
        if (name in navigator) install();
      } else if (globalThis.navigator) {
        // A worker gets the classes of such an API only after the probe has run, so wait for its use.
        Object.defineProperty(navigator, name, {
          configurable: true,
          get() {
            delete this[name];
            if (name in this) for (const later of waiting.get(name) ?? []) later();
            return this[name];
          },
        });
        waiting.set(name, [...(waiting.get(name) ?? []), install]);
      }
    },

    sample(peek = false) {
      /** @type {ProbeSample} */
      const sample = { values: {}, failed: {}, facts, memories: [] };
      installClasses();
      for (const { names, read } of meters) {
        try {
          Object.assign(sample.values, read(peek, sample));
        } catch (error) {
          const reason = error instanceof Error ? error.message : String(error);
          for (const name of names) sample.failed[name] = reason;
        }
      }
      return sample;
    },
  };
  Object.defineProperty(globalThis, "ortmemProbe", { value: probe });

  // Chromium gives a worker these only after the probe has run, on a prototype. Stand-ins can be watched from the start.
  const workerScope = /** @type {any} */ (globalThis).WorkerGlobalScope?.prototype;
  for (const name of workerScope ? ["setTimeout", "setInterval", "clearTimeout", "clearInterval"] : []) {
    /** @type {any} */ (globalThis)[name] ??= (/** @type {unknown[]} */ ...args) =>
      workerScope[name].apply(globalThis, args);
  }

  /** @type {WeakMap<Worker, (() => void) | undefined>} */
  const workerEnds = new WeakMap();
  probe.observe(globalThis, "Worker", (worker) => {
    probe.note("worker");
    workerEnds.set(worker, ortmemProbe.origin("workers", { what: "Worker" }));
  });
  probe.observe(globalThis.Worker?.prototype, "terminate", (_, worker) => workerEnds.get(worker)?.());
}
