// Live WebNN contexts, graphs and tensors. Each ends by destroy(), with its context, or by being collected.
ortmemProbe.feeds(["webnn_contexts", "webnn_graphs", "webnn_tensors"]);
ortmemProbe.withClass("ML", () => {
  const { prototypeOf } = safe;
  /** @typedef {{destroyed: boolean}} ContextState */
  /** @typedef {WeakTable<object, ContextState>} Owned */
  /** @type {Record<"webnn_contexts" | "webnn_graphs" | "webnn_tensors", Owned>} */
  const tables = {
    webnn_contexts: new WeakTable(),
    webnn_graphs: new WeakTable(),
    webnn_tensors: new WeakTable(),
  };
  /** @type {WeakMap<object, ContextState>} */
  const builders = new WeakMap();
  let used = false;

  /** @param {object} context @returns {ContextState} */
  const stateOf = (context) => tables.webnn_contexts.get(context) ?? { destroyed: false };

  ortmemProbe.observeAsync(prototypeOf("ML"), "createContext", (context) => {
    tables.webnn_contexts.set(context, { destroyed: false });
    used = true;
    ortmemProbe.note("webnn_context");
  });
  ortmemProbe.observeAsync(prototypeOf("MLGraphBuilder"), "build", (graph, builder) => {
    tables.webnn_graphs.set(graph, builders.get(builder) ?? { destroyed: false });
    ortmemProbe.note("webnn_graph");
  });
  ortmemProbe.observe(globalThis, "MLGraphBuilder", (builder, _, [context]) => {
    builders.set(builder, stateOf(context));
  });
  for (const name of ["createTensor", "createConstantTensor"]) {
    ortmemProbe.observeAsync(prototypeOf("MLContext"), name, (tensor, context) => {
      tables.webnn_tensors.set(tensor, stateOf(context));
    });
  }
  ortmemProbe.observe(prototypeOf("MLContext"), "destroy", (_, context) => {
    stateOf(context).destroyed = true;
  });
  ortmemProbe.observe(prototypeOf("MLGraph"), "destroy", (_, graph) => tables.webnn_graphs.delete(graph));
  ortmemProbe.observe(prototypeOf("MLTensor"), "destroy", (_, tensor) => {
    tables.webnn_tensors.delete(tensor);
  });

  ortmemProbe.meter(Object.keys(tables), () => {
    if (!used) return {};
    const counts = Object.entries(tables).map(([name, table]) => [
      name,
      table.entries().filter(([, context]) => !context.destroyed).length,
    ]);
    return Object.fromEntries(counts);
  });
});
