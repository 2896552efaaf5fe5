// The probe's registry of meters, facts and listeners, and what happens to the meters when one of its files throws.
//
// Each file is a part. Whatever the file registers, at once or later from a callback, belongs to that part. If any of
// that code throws, the page does not see the error, and the part's meters are reported as failed from then on.

/** @type {Array<{names: string[], read: ReadMeter}>} */
const meters = [];
/** @type {Record<string, string>} */
const facts = Object.create(null);
/** @type {Map<string, Array<(...args: any[]) => void>>} By event. */
const listeners = new Map();
/** @type {Array<{name: string, read: () => object[]}>} */
const details = [];
/** @type {Array<{name: string, install: (api: any) => void}>} */
let missingClasses = [];
/** @type {Map<ProbePart, string>} For each part that has thrown, its first error. */
const failedParts = new Map();
/** @type {ProbePart | undefined} The part whose code is running. */
let currentPart;

/**
 * A separate function, so that its closure does not keep the measured object alive.
 * @param {(thing: any, about: any) => number} sizeOf @param {unknown} about
 */
const sizer = (sizeOf, about) => (/** @type {object} */ thing) => sizeOf(thing, about);

/** @type {ProbeCore} */
export const ortmemProbe = {
  facts,
  signals: new Set(),
  allocators: [],
  unwrapped: safe.unwrapped,

  install(file, run) {
    /** @type {ProbePart} */
    const part = { file, meters: undefined };
    ortmemProbe.attempt(part, run);
    // The file may have thrown before it named all its meters, so it is not known which meters are missing.
    if (failedParts.has(part)) ortmemProbe.note("unmetered", failedParts.get(part));
  },

  part: () => currentPart ?? { file: "the runner", meters: undefined },

  attempt(part, run, first, second) {
    const outer = currentPart;
    currentPart = part;
    try {
      return run(first, second);
    } catch (error) {
      if (failedParts.has(part)) return undefined;
      const reason = `the probe failed in ${part.file} (${safe.errorOf(error).message})`;
      failedParts.set(part, reason);
      if (part.meters?.length === 0) ortmemProbe.note("explaining_failed", reason);
      return undefined;
    } finally {
      currentPart = outer;
    }
  },

  guarded(run) {
    const part = ortmemProbe.part();
    return (first, second) => ortmemProbe.attempt(part, run, first, second);
  },

  feeds(names) {
    if (currentPart) currentPart.meters = [...(currentPart.meters ?? []), ...names];
  },

  on(event, listener) {
    listeners.set(event, [...(listeners.get(event) ?? []), ortmemProbe.guarded(listener)]);
  },

  emit(event, first, second) {
    const heard = listeners.get(event);
    for (let index = 0; heard && index < heard.length; index++) heard[index](first, second);
  },

  signal(name) {
    ortmemProbe.signals.add(name);
    ortmemProbe.emit(name);
  },

  note(fact, value = "") {
    if (facts[fact] === value) return;
    facts[fact] = value;
    // The page or worker may end or block before it is next sampled, so it reports at once.
    ortmemProbe.notify(fact, value);
  },

  notify(kind, content) {
    safe.field(globalThis, "ortmemNotify")?.(safe.json([kind, content]));
  },

  json: (value) => safe.json(value ?? []),

  withClass(name, install) {
    if (Object.hasOwn(globalThis, name)) installClass(name, install);
    else missingClasses.push({ name, install: ortmemProbe.guarded(install) });
  },

  installClasses() {
    if (!missingClasses.some(hasArrived)) return;
    const due = missingClasses.filter(hasArrived);
    missingClasses = missingClasses.filter((each) => !due.includes(each));
    for (const { name, install } of due) installClass(name, install);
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
        return [{ name, unread: safe.textOf(error) }];
      }
    });
  },

  meter(names, read) {
    meters.push({ names, read });
    ortmemProbe.feeds(names);
  },

  holding(meter, sizeOf) {
    const held = new WeakTable();
    let used = false;
    ortmemProbe.meter([meter], (peek) => {
      if (!used || peek) return {};
      return { [meter]: held.entries().reduce((sum, [thing, about]) => sum + sizeOf(thing, about), 0) };
    });
    return (thing, what, about) => {
      used = true;
      if (!held.has(thing))
        /** @type {Probe} */ (ortmemProbe).origin(meter, { what, size: sizer(sizeOf, about) }, thing);
      held.set(thing, about);
    };
  },

  sample(peek = false) {
    /** @type {ProbeSample} */
    const sample = { values: {}, failed: {}, facts, memories: [] };
    ortmemProbe.installClasses();
    for (const { names, read } of meters) {
      try {
        Object.assign(sample.values, read(peek, sample));
      } catch (error) {
        for (const name of names) sample.failed[name] = safe.errorOf(error).message;
      }
    }
    for (const [part, reason] of failedParts) {
      for (const name of part.meters ?? meters.flatMap(({ names }) => names)) {
        sample.failed[name] = reason;
        delete sample.values[name];
      }
    }
    return sample;
  },
};

/** @param {{name: string}} waiting */
const hasArrived = ({ name }) => Object.hasOwn(globalThis, name);

/** A class of the page's own, such as a polyfill, is left alone. @param {string} name @param {(api: any) => void} install */
const installClass = (name, install) => {
  const api = safe.field(globalThis, name);
  if (safe.isNative(api)) install(api);
};

safe.define(globalThis, "ortmemProbe", { value: ortmemProbe });
