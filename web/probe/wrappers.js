// The one way in which the probe gets between the page and a function. The page's call happens exactly once, with
// its own `this`, and its result or exception goes back as it is, whatever the probe's hooks do.
{
  /** @type {WeakMap<object, Map<string, {hooks: Hook[]}>>} By owner and name. A function is only ever wrapped once. */
  const wrapped = new WeakMap();
  const { attempt } = ortmemProbe;

  /**
   * @param {Hook[]} hooks @param {Array<CallEnded | undefined | void>} ends @param {unknown} outcome @param {boolean} hasFailed
   * @param {boolean} [awaits] only the hooks that wait for a promise, or only the others
   */
  const finish = (hooks, ends, outcome, hasFailed, awaits) => {
    for (let index = hooks.length - 1; index >= 0; index--) {
      const hook = hooks[index];
      const end = ends[index];
      if (end && (awaits ?? hook.awaits) === hook.awaits) attempt(hook.part, end, outcome, hasFailed);
    }
  };

  /** For a promise of the page's own class, such as zone.js's. @type {typeof safe.follow} */
  const followForeign = (promise, fulfilled, rejected) => promise.then(fulfilled, rejected);

  /**
   * The page gets a new promise, since listening to the first marks its rejection as handled.
   * @param {unknown} promise @param {Hook[]} hooks @param {Array<CallEnded | undefined | void>} ends
   */
  const afterSettling = (promise, hooks, ends) =>
    (safe.isPromise(promise) ? safe.follow : followForeign)(
      promise,
      (value) => {
        finish(hooks, ends, value, false, true);
        return value;
      },
      (reason) => {
        finish(hooks, ends, reason, true, true);
        throw reason;
      },
    );

  ortmemProbe.call = (hooks, original, self, args, newTarget) => {
    /** @type {Array<CallEnded | undefined | void>} */
    const ends = [];
    let isAwaited = false;
    for (let index = 0; index < hooks.length; index++) {
      const { part, begin, awaits } = hooks[index];
      ends[index] = attempt(part, begin, args, self);
      if (awaits && ends[index]) isAwaited = true;
    }
    let result;
    try {
      result = newTarget ? Reflect.construct(original, args, newTarget) : Reflect.apply(original, self, args);
    } catch (error) {
      finish(hooks, ends, error, true);
      throw error;
    }
    const isPending = isAwaited && (safe.isPromise(result) || typeof safe.field(result, "then") === "function");
    finish(hooks, ends, result, false, isPending ? false : undefined);
    return isPending ? afterSettling(result, hooks, ends) : result;
  };

  ortmemProbe.callAwaited = (hook, original, self, args) => {
    const end = attempt(hook.part, hook.begin, args, self);
    /** @param {unknown} outcome @param {boolean} hasFailed */
    const ended = (outcome, hasFailed) => void (end && attempt(hook.part, end, outcome, hasFailed));
    let result;
    try {
      result = Reflect.apply(original, self, args);
    } catch (error) {
      ended(error, true);
      throw error;
    }
    if (safe.isPromise(result)) {
      safe.follow(
        result,
        (value) => ended(value, false),
        (reason) => ended(reason, true),
      );
    } else if (safe.isObject(result)) return overheardThenable(result, ended);
    else ended(result, false);
    return result;
  };

  /**
   * Stands in for a promise of the page's own class, such as zone.js's. Its `then` is called when the caller awaits this.
   * @param {any} thenable @param {CallEnded} ended
   */
  const overheardThenable = (thenable, ended) => ({
    // biome-ignore lint/suspicious/noThenProperty: it is there to be awaited
    then: (/** @type {Function} */ fulfilled, /** @type {Function} */ rejected) =>
      thenable.then(
        (/** @type {unknown} */ value) => {
          ended(value, false);
          return fulfilled ? fulfilled(value) : value;
        },
        (/** @type {unknown} */ reason) => {
          ended(reason, true);
          if (!rejected) throw reason;
          return rejected(reason);
        },
      ),
  });

  // The analysis of heap snapshots looks through this wrapper by the name `ortmemCallback`, so keep that name.
  ortmemProbe.callback = (hooks, ortmemCallback) =>
    /** @this {unknown} @param {unknown[]} args */
    function (...args) {
      return ortmemProbe.call(hooks, ortmemCallback, this, args);
    };

  /** A Proxy has the function's name, length and static members. @param {Function} original @param {{hooks: Hook[]}} entry */
  const wrapperOf = (original, entry) => {
    /** @type {ProxyHandler<Function>} */
    const traps = {
      apply: (target, self, args) => ortmemProbe.call(entry.hooks, target, self, args),
      construct: (target, args, newTarget) => ortmemProbe.call(entry.hooks, target, undefined, args, newTarget),
    };
    const wrapper = new Proxy(original, Object.setPrototypeOf(traps, null));
    safe.originals.set(wrapper, original);
    const prototype = safe.field(original, "prototype");
    if (safe.field(prototype, "constructor") === original) safe.define(prototype, "constructor", { value: wrapper });
    return wrapper;
  };

  /** The newest hook begins first and ends last. @param {any} object @param {string} path @param {Hook["begin"]} begin @param {boolean} awaits */
  const addHook = (object, path, begin, awaits) => {
    const [name, slot = "value"] = /** @type {[string, "get" | "set" | "value"]} */ (path.split(" ").reverse());
    const owner = safe.ownerOf(object, name);
    if (!owner) return;
    const entries = wrapped.get(owner) ?? new Map();
    let entry = entries.get(path);
    if (!entry) {
      const original = safe.descriptorOf(owner, name)?.[slot];
      if (typeof original !== "function") return;
      entry = { hooks: [] };
      if (!safe.define(owner, name, { [slot]: wrapperOf(original, entry) })) throw new Error(`\`${name}\` is frozen`);
      wrapped.set(owner, entries.set(path, entry));
    }
    entry.hooks = [{ part: ortmemProbe.part(), begin, awaits }, ...entry.hooks];
  };

  /** @param {Observer} seen @returns {Hook["begin"]} */
  const onSuccess = (seen) => (args, self) => (result, hasFailed) => hasFailed || seen(result, self, args);

  ortmemProbe.intercept = (owner, name, begin) => addHook(owner, name, begin, false);
  ortmemProbe.interceptAsync = (owner, name, begin) => addHook(owner, name, begin, true);
  ortmemProbe.observe = (owner, name, seen) => addHook(owner, name, onSuccess(seen), false);
  ortmemProbe.observeAsync = (owner, name, seen) => addHook(owner, name, onSuccess(seen), true);
}
