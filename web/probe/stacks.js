// Takes stacks, and after the cue "trace" remembers the one that made each GPU buffer and session.
{
  const DEEPEST = 200;

  ortmemProbe.stack = (depth = DEEPEST) => {
    const limit = Error.stackTraceLimit;
    Error.stackTraceLimit = depth;
    const { stack = "" } = new Error();
    Error.stackTraceLimit = limit;
    return stack;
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
    if (!ortmemProbe.cues.has("trace")) return undefined;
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
