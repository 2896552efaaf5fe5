// After the signal "placements", has ort log which provider it gives each node to, and reads that from the console.
// That slows a create down and fills the console, so it is done only in a tab of its own. See `measure/replay.py`.
ortmemProbe.feeds([]);
ortmemProbe.on("placements", () => {
  const VERBOSE = 0;
  const MAX_NODES = 2000;
  /** @type {Record<string, number>} Which argument of a call is the level of the log. */
  const LEVEL_AT = { _OrtInit: 1, _OrtCreateSessionOptions: 7 };

  ortmemProbe.on("ort-call", (/** @type {string} */ name, /** @type {any[]} */ args) => {
    if (Object.hasOwn(LEVEL_AT, name)) args[LEVEL_AT[name]] = VERBOSE;
  });

  /** @type {Array<{op: string, node: string}>} */
  const onTheCpu = [];
  let provider = "";
  /** @type {Hook["begin"]} */
  const logging = ([text]) => {
    const said = typeof text === "string" ? text.split("VerifyEachNodeIsAssignedToAnEp]")[1] : undefined;
    provider = said?.match(/placed on \[(\w+)\]/)?.[1] ?? provider;
    const [, op, node] = said?.match(/^ {2,}([\w.]+) \((.*)\)/) ?? [];
    if (op && provider === "CPUExecutionProvider" && onTheCpu.length < MAX_NODES) onTheCpu.push({ op, node });
  };
  for (const method of ["log", "debug", "info", "warn", "error"]) ortmemProbe.intercept(console, method, logging);
  ortmemProbe.detail("cpu_nodes", () => onTheCpu);
});
