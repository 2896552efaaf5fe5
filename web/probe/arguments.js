// Learns what the browser reads from an argument, without reading it a second time.
//
// An object's getter or `valueOf` is the page's code. So the browser gets a stand-in, which passes on each of its reads
// and keeps the answer. The page's code then runs exactly when, and as often as, it would have.

ortmemProbe.overhear = (object, heard) => {
  if (!safe.isObject(object)) return object;
  /** @type {ProxyHandler<object>} */
  const traps = {
    has: (_, key) => Reflect.has(object, key),
    get: (_, key) => heard(key, Reflect.get(object, key)),
  };
  // With the page's object as the target, the engine would check each answer against it, which a Proxy notices.
  return new Proxy({}, Object.setPrototypeOf(traps, null));
};

ortmemProbe.options = (args, index) => {
  const read = Object.create(null);
  if (index < args.length) args[index] = ortmemProbe.overhear(args[index], (key, value) => (read[key] = value));
  return read;
};

ortmemProbe.primitive = (args, index) => {
  const given = index < args.length ? args[index] : undefined;
  if (!safe.isObject(given)) return { value: given };
  /** @type {{value: any}} */
  const converted = { value: undefined };
  args[index] = {
    [Symbol.toPrimitive](/** @type {string} */ hint) {
      converted.value = hint === "string" ? `${given}` : +given;
      return converted.value;
    },
  };
  return converted;
};
