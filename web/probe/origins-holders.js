// While a leak is explained, counts the members of holders, and finds the statements that add to them.
// `measure/engines/chromium/tracing/watching.py` hands it the objects, which no script could list by itself.
{
  const MOST_STACKS_A_STEP = 200;
  const [MOST_CALLBACKS, MOST_ELEMENTS] = [64, 300];
  const MOST_FIELDS = 32;
  const DEEPEST = 3;

  /** @param {any} value */
  const isPlain = (value) => Object(value) === value && [Object.prototype, null].includes(Object.getPrototypeOf(value));

  /** @param {any} value */
  const membersOf = (value) => {
    if (typeof value === "string" || Array.isArray(value) || ArrayBuffer.isView(value)) {
      return /** @type {any} */ (value).length ?? 0;
    }
    if (value instanceof Map || value instanceof Set) return value.size;
    return isPlain(value) ? Object.keys(value).length : 0;
  };

  /** The members of a value and of its fields, by path. @param {any} value @returns {Array<[string, number]>} */
  const sizesOf = (value, path = "", depth = 0) => {
    const size = membersOf(value);
    const fields = isPlain(value) && size <= MOST_FIELDS && depth < DEEPEST ? Object.keys(value) : [];
    const inner = fields.flatMap((name) =>
      sizesOf(Object.getOwnPropertyDescriptor(value, name)?.value, path ? `${path}.${name}` : name, depth + 1),
    );
    return [[path, size], ...inner];
  };

  class Watch {
    /** @type {Record<string, number[]>} By path, its members as each step began. */
    sizes = {};
    /** @type {Map<string, {name: string, count: number}>} */
    stacks = new Map();
    heardInStep = 0;
    isSame = false;
    /** It is left as it is until it has been seen to grow. */
    isIdle = false;
    /** @type {((target: any) => Array<[string, number]>) | undefined} */
    read;
    /** @type {((target: any) => void) | undefined} */
    undo;

    /** @param {string} name @param {unknown} target */
    constructor(name, target) {
      this.name = name;
      this.ref = Object(target) === target ? new WeakRef(/** @type {object} */ (target)) : undefined;
      watches.set(name, this);
    }

    /** @param {Array<[string, number]>} sizes */
    note(sizes) {
      for (const [path, size] of sizes) this.sizes[path] = [...(this.sizes[path] ?? []), size];
    }

    hear() {
      if (this.heardInStep++ >= MOST_STACKS_A_STEP) return;
      const text = ortmemProbe.stack();
      const stack = this.stacks.get(text) ?? { name: ortmemProbe.reportStack(), count: 0 };
      // A page that runs by itself may get here before tracing has begun, and a stack has no name until then.
      if (stack.name) this.stacks.set(text, { ...stack, count: stack.count + 1 });
    }
  }

  /** @type {Map<string, Watch>} */
  const watches = new Map();

  /** @param {Watch} watch @param {any} collection */
  const trapMethod = (watch, collection) => {
    const name = collection instanceof Map ? "set" : "add";
    const method = collection[name];
    /** @this {Set<unknown>} @param {unknown[]} args */
    function value(...args) {
      if (!this.has(args[0])) watch.hear();
      return method.apply(this, args);
    }
    if (Object.hasOwn(collection, name)) return;
    Reflect.defineProperty(collection, name, { value, configurable: true, writable: true });
    watch.undo = (target) => delete target[name];
  };

  /** To assign a key that an object lacks, JavaScript asks its prototype first. @param {Watch} watch @param {object} container */
  const trapNewKeys = (watch, container) => {
    const prototype = Object.getPrototypeOf(container);
    const listener = new Proxy(Object.create(prototype), {
      set(...args) {
        watch.hear();
        return Reflect.set(...args);
      },
    });
    Reflect.setPrototypeOf(container, listener);
    watch.undo = (target) => Reflect.setPrototypeOf(target, prototype);
  };

  /** @param {any} container @returns {Array<[string, number]>} */
  const ownSize = (container) => [["", membersOf(container) || Object.keys(container).length]];

  /** @param {Watch} watch @param {object} container */
  const trap = (watch, container) => {
    watch.isIdle = false;
    if (container instanceof Map || container instanceof Set) trapMethod(watch, container);
    else trapNewKeys(watch, container);
  };

  ortmemProbe.watchContainer = (container, name, isAGuess) => {
    const watch = Object.assign(new Watch(name, container), { read: ownSize, isIdle: isAGuess });
    if (!isAGuess) trap(watch, container);
  };

  /** Apart, so that it does not close over the owner. @param {string} key */
  const fieldReader = (key) => (/** @type {any} */ owner) => sizesOf(owner[key]);

  ortmemProbe.watchField = (owner, name, key, isSetLater) => {
    const watch = new Watch(name, owner);
    const field = Object.getOwnPropertyDescriptor(owner, key);
    watch.read = fieldReader(key);
    if (isSetLater || !field?.writable || !field.configurable) return;
    let { value } = field;
    Object.defineProperty(owner, key, {
      get: () => value,
      set(next) {
        watch.hear();
        value = next;
      },
    });
    watch.undo = (target) => Reflect.defineProperty(target, key, { ...field, value });
  };

  ortmemProbe.calledWith = (args) => {
    for (const watch of watches.values()) if ([...args].includes(watch.ref?.deref() ?? watch)) watch.hear();
    return false;
  };

  ortmemProbe.watchAssignments = (value, names) => {
    for (const name of names) new Watch(name, value);
  };

  ortmemProbe.assigning = (name, value) => {
    const watch = watches.get(name) ?? new Watch(name, undefined);
    watch.isSame ||= watch.ref?.deref() === value && value !== undefined;
    if (!watch.heardInStep) watch.note(sizesOf(value));
    watch.hear();
    return false;
  };

  const look = () => {
    for (const watch of watches.values()) {
      const target = watch.ref?.deref();
      watch.heardInStep = 0;
      if (!target || !watch.read) continue;
      watch.note(watch.read(target));
      if (watch.isIdle && watch.sizes[""].at(-1) !== watch.sizes[""][0]) trap(watch, target);
    }
  };
  ortmemProbe.on("step-mark", look);

  /** @type {Array<WeakRef<object>> | undefined} The newest of those that were given to a timer or a frame, or ran. */
  let callbacks;
  ortmemProbe.on("start-tracing", () => {
    callbacks = [];
  });
  ortmemProbe.on("callback", (/** @type {object} */ callback) => {
    if (!callbacks || callbacks.some((each) => each.deref() === callback)) return;
    callbacks = [...callbacks.slice(-MOST_CALLBACKS), new WeakRef(callback)];
  });

  ortmemProbe.roots = (variables, listeners) => {
    const values = variables.map((read) => {
      try {
        return read();
      } catch {
        return undefined; // its declaration has not run
      }
    });
    const elements = [...(globalThis.document?.querySelectorAll("*") ?? [])];
    const withData = elements.filter((each) => Reflect.ownKeys(each).length).slice(0, MOST_ELEMENTS);
    const recent = (callbacks ?? []).map((each) => each.deref());
    callbacks = undefined;
    const heard = listeners.map(({ listener }) => listener);
    return [globalThis.document ?? globalThis, globalThis, ...heard, ...values, ...withData, ...recent];
  };

  ortmemProbe.heardWatches = () =>
    [...watches.values()].filter(({ stacks }) => stacks.size).map(({ name }) => ({ name }));

  ortmemProbe.endWatches = () => {
    look();
    const rows = [...watches.values()].map(({ name, ref, undo, sizes, stacks, isSame }) => {
      const target = ref?.deref();
      if (target) undo?.(target);
      const [most] = [...stacks.values()].sort((a, b) => b.count - a.count);
      return { name, sizes, stack: most?.name, is_same: isSame };
    });
    watches.clear();
    callbacks = undefined;
    return rows;
  };
}
