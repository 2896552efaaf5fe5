// Live WebNN contexts, graphs and tensors. Each ends by destroy(), with its context, or by being collected.
ortmemProbe.withApi("ml", () => {
  /** @typedef {{destroyed: boolean}} ContextState */
  /** @typedef {WeakTable<object, ContextState>} Owned */
  /** @type {Record<"webnn_contexts" | "webnn_graphs" | "webnn_tensors", Owned>} */
  const tables = {
    webnn_contexts: new ortmemProbe.WeakTable(),
    webnn_graphs: new ortmemProbe.WeakTable(),
    webnn_tensors: new ortmemProbe.WeakTable(),
  };
  /** @type {WeakMap<object, ContextState>} */
  const builders = new WeakMap();
  let used = false;

  /** @param {object} context @returns {ContextState} */
  const stateOf = (context) => tables.webnn_contexts.get(context) ?? { destroyed: false };

  ortmemProbe.observe(ML.prototype, "createContext", (context) => {
    tables.webnn_contexts.set(context, { destroyed: false });
    used = true;
    ortmemProbe.note("webnn_context");
  });
  ortmemProbe.observe(MLGraphBuilder.prototype, "build", (graph, builder) => {
    tables.webnn_graphs.set(graph, builders.get(builder) ?? { destroyed: false });
    ortmemProbe.note("webnn_graph");
  });
  ortmemProbe.observe(globalThis, "MLGraphBuilder", (builder, _, [context]) => {
    builders.set(builder, stateOf(context));
  });
  for (const name of ["createTensor", "createConstantTensor"]) {
    ortmemProbe.observe(MLContext.prototype, name, (tensor, context) => {
      tables.webnn_tensors.set(tensor, stateOf(context));
    });
  }
  ortmemProbe.observe(MLContext.prototype, "destroy", (_, context) => {
    stateOf(context).destroyed = true;
  });
  ortmemProbe.observe(MLGraph.prototype, "destroy", (_, graph) => tables.webnn_graphs.delete(graph));
  ortmemProbe.observe(globalThis.MLTensor?.prototype, "destroy", (_, tensor) => {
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
