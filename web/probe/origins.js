// While a leak is explained, records each object that is made with its stack, and notes when the object is ended.
//
// A script sees its stack only as far as the last `await`. The inspector also sees it across `.then`, timers and
// messages, and reports it for each console.trace(). See `measure/engines/chromium/tracing/tracer.py`.
{
  const MAX_STACKS_PER_SITE = 64;
  const MAX_ROWS = 20_000;
  ortmemProbe.feeds([]);
  const report = globalThis.console?.trace;

  /** @typedef {Made & {meter: string, step: number, stack: string, ref?: WeakRef<object>, hasEnded?: boolean}} OriginRow */
  /** @type {{source: string, rows: OriginRow[], sites: Map<string, {seen: number, last: string}>} | undefined} */
  let tracing;
  let [stacks, tokens] = [0, 0];

  ortmemProbe.reportStack = () => {
    if (!tracing) return "";
    const text = ortmemProbe.stack();
    const site = tracing.sites.get(text) ?? { seen: 0, last: "" };
    tracing.sites.set(text, site);
    if (site.seen++ < MAX_STACKS_PER_SITE) {
      site.last = `ortmem stack ${tracing.source} ${stacks++}`;
      report(site.last);
    }
    return site.last;
  };

  ortmemProbe.origin = (meter, made, thing) => {
    if (!tracing || tracing.rows.length === MAX_ROWS) return undefined;
    /** @type {OriginRow} */
    const row = {
      meter,
      step: ortmemProbe.stepMarks.length,
      stack: ortmemProbe.reportStack(),
      ref: thing && new WeakRef(thing),
      ...made,
    };
    tracing.rows.push(row);
    return () => {
      row.hasEnded = true;
    };
  };

  ortmemProbe.startTracing = (source) => {
    tracing = { source, rows: [], sites: new Map() };
    ortmemProbe.stepMarks = [];
    ortmemProbe.things = {};
    ortmemProbe.emit("start-tracing");
    return ortmemProbe.reportStack();
  };

  // V8 numbers objects soon after they are made, so the ids of these markers tell in which step any other object was
  // made.
  ortmemProbe.markStep = () => {
    ortmemProbe.stepMarks?.push({ [`ortmem step ${ortmemProbe.stepMarks.length}`]: {} });
    ortmemProbe.emit("step-mark");
  };

  /** A heap snapshot finds things by these keys. @param {WeakRef<object>} [ref] */
  const tokenFor = (ref) => {
    const token = `ortmem thing ${tracing?.source} ${tokens++}`;
    if (ref) ortmemProbe.things[token] = ref;
    return token;
  };

  ortmemProbe.stopTracing = () => {
    const rows = (tracing?.rows ?? []).flatMap(({ meter, step, what, stack, ref, hasEnded, heldAs, ...made }) => {
      const thing = ref?.deref();
      if (hasEnded || (ref && !thing)) return [];
      const [count, size] = [made.count?.(thing) ?? 1, made.size?.(thing)];
      if (!count || size === 0) return [];
      return [
        {
          meter,
          step,
          what,
          stack,
          token: tokenFor(ref),
          count,
          size,
          held_as: heldAs,
          list: made.list?.(),
        },
      ];
    });
    ortmemProbe.emit("stop-tracing", rows);
    tracing = undefined;
    return rows;
  };
}
