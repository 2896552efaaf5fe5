// While a leak is explained, counts the members of holders, and finds the statements that add to them.
// `measure/engines/chromium/tracing/watching.py` hands it the objects, which no script could list by itself.
{
  const MAX_STACKS_PER_STEP = 200;
  const MAX_CALLBACKS = 64; // the recent callbacks that serve as roots for finding a holder
  const MAX_ELEMENTS = 300; // the same for elements that have properties of their own
  const MAX_FIELDS = 32;
  const MAX_DEPTH = 3;

  ortmemProbe.feeds([]);
  const part = ortmemProbe.part();
  const maps = safe.members(globalThis.Map.prototype, "size has");
  const sets = safe.members(globalThis.Set.prototype, "size has");

  /** @param {any} value */
  const isPlain = (value) => safe.isObject(value) && [Object.prototype, null].includes(Object.getPrototypeOf(value));

  /** @param {any} value @returns {number} */
  const membersOf = (value) => {
    if (typeof value === "string") return value.length;
    if (Array.isArray(value)) return safe.field(value, "length");
    if (ArrayBuffer.isView(value)) return safe.ifItIs(safe.typedArrays.length, value) ?? 0;
    const size = safe.ifItIs(maps.size, value) ?? safe.ifItIs(sets.size, value);
    return size ?? (isPlain(value) ? Object.keys(value).length : 0);
  };

  /** The members of a value and of its fields, by path. @param {any} value @returns {Array<[string, number]>} */
  const sizesOf = (value, path = "", depth = 0) => {
    const size = membersOf(value);
    const fields = isPlain(value) && size <= MAX_FIELDS && depth < MAX_DEPTH ? Object.keys(value) : [];
    const inner = fields.flatMap((name) =>
      sizesOf(safe.field(value, name), path ? `${path}.${name}` : name, depth + 1),
    );
    return [[path, size], ...inner];
  };

  class Watch {
    /** @type {Record<string, number[]>} By path, its members as each step began. */
    sizes = Object.create(null);
    /** @type {Map<string, {name: string, count: number}>} */
    stacks = new Map();
    heardInStep = 0;
    isSame = false;
    /** The container gets no trap until it has been seen to grow. */
    isIdle = false;
    /** @type {((target: any) => Array<[string, number]>) | undefined} */
    read;
    /** @type {((target: any) => void) | undefined} */
    undo;

    /** @param {string} name @param {unknown} target */
    constructor(name, target) {
      this.name = name;
      this.ref = safe.isObject(target) ? new WeakRef(target) : undefined;
      watches.set(name, this);
    }

    /** @param {Array<[string, number]>} sizes */
    note(sizes) {
      for (const [path, size] of sizes) this.sizes[path] = [...(this.sizes[path] ?? []), size];
    }

    /** The page's own code calls this, through a trap. */
    hear() {
      heard(this);
    }

    takeStack() {
      if (this.heardInStep++ >= MAX_STACKS_PER_STEP) return;
      const text = ortmemProbe.stack();
      const stack = this.stacks.get(text) ?? { name: ortmemProbe.reportStack(), count: 0 };
      // A page that runs by itself may get here before tracing has begun, and a stack has no name until then.
      if (stack.name) this.stacks.set(text, { ...stack, count: stack.count + 1 });
    }
  }

  /** @type {Map<string, Watch>} */
  const watches = new Map();
  const heard = ortmemProbe.guarded((/** @type {Watch} */ watch) => watch.takeStack());

  /** @param {Watch} watch @param {any} collection @param {"set" | "add"} name */
  const trapMethod = (watch, collection, name) => {
    const method = safe.field(collection, name);
    if (Object.hasOwn(collection, name) || typeof method !== "function") return;
    const { has } = name === "set" ? maps : sets;
    /** @type {Hook["begin"]} */
    const begin = (args, self) => {
      if (safe.ifItIs((/** @type {object} */ each) => has(each, args[0]), self) === false) watch.takeStack();
    };
    const value = ortmemProbe.callback([{ part, begin, awaits: false }], method);
    safe.define(collection, name, { value, configurable: true, writable: true });
    watch.undo = (target) => Reflect.deleteProperty(target, name);
  };

  /**
   * Traps new keys with a Proxy as the prototype, which JavaScript asks first when a key that the object lacks is
   * assigned.
   * @param {Watch} watch @param {object} container
   */
  const trapNewKeys = (watch, container) => {
    const prototype = Object.getPrototypeOf(container);
    /** @type {ProxyHandler<object>} */
    const traps = {
      set(target, key, value, receiver) {
        watch.hear();
        return Reflect.set(target, key, value, receiver);
      },
    };
    const listener = new Proxy(Object.create(prototype), Object.setPrototypeOf(traps, null));
    Reflect.setPrototypeOf(container, listener);
    watch.undo = (target) => Object.getPrototypeOf(target) === listener && Reflect.setPrototypeOf(target, prototype);
  };

  /** @param {any} container @returns {Array<[string, number]>} */
  const ownSize = (container) => [["", membersOf(container) || Object.keys(container).length]];

  /** @param {Watch} watch @param {object} container */
  const trap = (watch, container) => {
    watch.isIdle = false;
    if (safe.ifItIs(maps.size, container) !== undefined) trapMethod(watch, container, "set");
    else if (safe.ifItIs(sets.size, container) !== undefined) trapMethod(watch, container, "add");
    else trapNewKeys(watch, container);
  };

  ortmemProbe.watchContainer = (container, name, isAGuess) => {
    const watch = Object.assign(new Watch(name, container), { read: ownSize, isIdle: isAGuess });
    if (!isAGuess) trap(watch, container);
  };

  /**
   * A separate function, so that its closure does not keep the owner alive.
   * @param {string} key
   */
  const fieldReader = (key) => (/** @type {any} */ owner) => sizesOf(safe.field(owner, key));

  /** @param {Watch} watch @param {string} key @param {PropertyDescriptor} field @returns {PropertyDescriptor} */
  const fieldTrap = (watch, key, field) => {
    const get = () => field.value;
    watch.read = () => sizesOf(field.value);
    watch.undo = (target) => safe.descriptorOf(target, key)?.get === get && safe.define(target, key, field);
    return {
      get,
      set(value) {
        // An object that inherits the field gets one of its own, as it would have.
        if (!Object.hasOwn(this, key)) {
          safe.define(this, key, { value, writable: true, enumerable: true, configurable: true });
          return;
        }
        watch.hear();
        field.value = value;
      },
    };
  };

  ortmemProbe.watchField = (owner, name, key, isSetLater) => {
    const watch = new Watch(name, owner);
    const field = Object.hasOwn(owner, key) ? safe.descriptorOf(owner, key) : undefined;
    watch.read = fieldReader(key);
    if (!isSetLater && field?.writable && field.configurable) safe.define(owner, key, fieldTrap(watch, key, field));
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

  /** @type {Array<WeakRef<object>> | undefined} The latest callbacks of timers and animation frames. */
  let callbacks;
  ortmemProbe.on("start-tracing", () => {
    callbacks = [];
  });
  ortmemProbe.on("callback", (/** @type {object} */ callback) => {
    if (!callbacks || callbacks.some((each) => each.deref() === callback)) return;
    callbacks = [...callbacks.slice(-MAX_CALLBACKS), new WeakRef(callback)];
  });

  ortmemProbe.roots = (variables, listListeners) => {
    const values = variables.map((read) => {
      try {
        return read();
      } catch {
        return undefined; // its declaration has not run
      }
    });
    const elements = document ? /** @type {Element[]} */ (dom.all(document, "*")) : [];
    const withData = elements.filter((each) => Reflect.ownKeys(each).length).slice(0, MAX_ELEMENTS);
    const recent = (callbacks ?? []).map((each) => each.deref());
    callbacks = undefined;
    const listeners = Object.values(listListeners(globalThis)).flatMap((some) => some.map(({ listener }) => listener));
    const roots = [document ?? globalThis, globalThis, ...listeners, ...values, ...withData, ...recent];
    ortmemProbe.emit("list-roots", roots);
    return roots;
  };

  ortmemProbe.fieldOf = (object, key) => Reflect.getOwnPropertyDescriptor(object, key)?.value;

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
