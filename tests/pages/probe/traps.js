// Puts a recording trap on every global and on the members of every class, as a page or a worker might patch them.
// `log` then lists all of the page's code that anybody has run.

const { apply, defineProperty, getOwnPropertyDescriptor, getPrototypeOf, ownKeys } = Reflect;
const { Proxy: NativeProxy, Reflect: reflect, Object: NativeObject, String: text } = globalThis;
export const log = [];

/** The probe trusts these to keep their standard meaning: see docs/reference/probe.md. */
const TRUSTED = [Array, String, RegExp, Number, Object, Iterator].map((each) => each.prototype);

const recording = (name, original) =>
  new NativeProxy(original, {
    apply(target, self, args) {
      log.push(`${name}(${args.length})`);
      return apply(target, self, args);
    },
  });

function trapMembers(label, owner, done) {
  if (!owner || TRUSTED.includes(owner) || done.includes(owner)) return;
  done.push(owner);
  for (const key of ownKeys(owner)) {
    const descriptor = getOwnPropertyDescriptor(owner, key);
    if (!descriptor.configurable || typeof key === "symbol" || key === "constructor") continue;
    for (const slot of ["value", "get", "set"].filter((each) => typeof descriptor[each] === "function")) {
      descriptor[slot] = recording(`${label}.${key}`, descriptor[slot]);
    }
    defineProperty(owner, key, descriptor);
  }
}

export function setTraps() {
  const scope = globalThis;
  const names = ownKeys(scope).filter((name) => typeof name === "string" && !name.startsWith("ortmem"));
  const classes = [
    ...names.map((name) => [name, getOwnPropertyDescriptor(scope, name).value]),
    ...["Memory", "Instance", "Module", "Table", "Global"].map((name) => [name, WebAssembly[name]]),
    ["TypedArray", getPrototypeOf(Uint8Array)],
  ].filter(([, value]) => NativeObject(value) === value && value !== scope);
  const prototypes = classes.map(([name, value]) => [name, value.prototype]);
  Error.prepareStackTrace = recording("prepareStackTrace", () => "");
  defineProperty(Error, "stackTraceLimit", { get: recording("stackTraceLimit", () => 10), configurable: true });
  defineProperty(Object.prototype, "toJSON", { value: recording("toJSON", () => 0), configurable: true });
  const done = [];
  for (const [name, owner] of [...prototypes, ...classes]) trapMembers(name, owner, done);
  for (const name of names) {
    const { configurable, value, get } = getOwnPropertyDescriptor(scope, name);
    if (configurable) defineProperty(scope, name, { get: recording(name, get ?? (() => value)) });
  }
  log.length = 0;
}

/** An object that records all that is done to it. */
export function spy(name, object) {
  const handler = {};
  for (const trap of ["get", "has", "ownKeys", "getOwnPropertyDescriptor", "getPrototypeOf"]) {
    handler[trap] = (target, key) => {
      log.push(`${name}: ${trap} ${text(key)}`);
      return trap === "get" ? target[key] : OPERATIONS[trap](target, key);
    };
  }
  return new NativeProxy(object, handler);
}
const OPERATIONS = { has: reflect.has, ownKeys, getOwnPropertyDescriptor, getPrototypeOf };

/** An object that the browser turns into this string or number. */
export const boxed = (name, value) => spy(name, { valueOf: () => value, toString: () => value });
