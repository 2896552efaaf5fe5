// Takes stacks, and after the signal "trace" remembers the one that made each GPU buffer and session.
{
  const MAX_DEPTH = 200;

  // The engine reads its settings from the real class, where the page may have put its own.
  const settings = /** @type {any} */ (globalThis.Error);
  const { captureStackTrace } = settings;
  ortmemProbe.feeds([]);

  /**
   * Overrides a setting of `Error`. Returns a function that restores it, or undefined if the page has frozen it.
   * @param {string} key @param {unknown} value
   */
  const override = (key, value) => {
    const before = Reflect.getOwnPropertyDescriptor(settings, key);
    if (before?.writable) {
      // The usual case, and on the path of every timer. An assignment is much quicker than a definition.
      settings[key] = value;
      return () => (settings[key] = before.value);
    }
    if (!safe.define(settings, key, before ? { value } : { value, configurable: true })) return undefined;
    return () => (before ? safe.define(settings, key, before) : Reflect.deleteProperty(settings, key));
  };

  ortmemProbe.stack = (depth = MAX_DEPTH, below = undefined) => {
    const hasFormatter = "prepareStackTrace" in settings;
    const restoreFormatter = hasFormatter ? override("prepareStackTrace", undefined) : undefined;
    if (hasFormatter && !restoreFormatter) return "";
    const restoreLimit = override("stackTraceLimit", depth);
    try {
      if (!below || !captureStackTrace) return new Error().stack ?? "";
      const holder = Object.create(null);
      captureStackTrace(holder, below);
      return holder.stack;
    } finally {
      restoreLimit?.();
      restoreFormatter?.();
    }
  };

  // Stacks share nearly all of their lines, so each line is sent once.
  ortmemProbe.packStacks = (rows) => {
    /** @type {Map<string, number>} */
    const lines = new Map();
    /** @param {string} line */
    const number = (line) => lines.get(line) ?? lines.set(line, lines.size).size - 1;
    const stacks = rows
      .filter(([, { count, bytes }]) => count || bytes)
      .map(([stack, { count, bytes }]) => [stack.split("\n").filter(Boolean).map(number), count, bytes]);
    return { lines: [...lines.keys()], stacks };
  };

  /** @type {Map<string, Map<string, {count: number, bytes: number}>>} By meter, then by stack: the change. */
  const origins = new Map();

  ortmemProbe.remember = (meter, bytes) => {
    if (!ortmemProbe.signals.has("trace")) return undefined;
    const stacks = origins.get(meter) ?? new Map();
    const stack = ortmemProbe.stack();
    const change = stacks.get(stack) ?? { count: 0, bytes: 0 };
    origins.set(meter, stacks.set(stack, change));
    return (sign) => {
      change.count += sign;
      change.bytes += sign * bytes;
    };
  };

  ortmemProbe.on("restart-tracing", () => {
    for (const stacks of origins.values()) {
      for (const change of stacks.values()) change.count = change.bytes = 0;
    }
  });
  ortmemProbe.detail("stacks", () =>
    [...origins].map(([view, rows]) => ({ view, ...ortmemProbe.packStacks([...rows]) })),
  );
}
