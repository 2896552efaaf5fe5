// Finds where nodes, frames, listeners and timers are made, which no other script of the probe tracks. Their functions
// are wrapped only when a leak is first explained.
{
  ortmemProbe.feeds([]);
  const [ofDocuments, ofNodes, ofTargets] = ["Document", "Node", "EventTarget"].map(safe.prototypeOf);
  const { aborted } = safe.members(safe.prototypeOf("AbortSignal"), "aborted");

  /** @param {Node} root */
  const nodesUnder = (root) => {
    const found = [root];
    for (const node of found) for (const child of dom.children(node)) found.push(child);
    return found.length;
  };

  /** @type {WeakSet<Node>} */
  const newNodes = new WeakSet();
  /** @param {WeakRef<any>} target */
  const listAround = (target) => () => {
    let list;
    for (let node = target.deref(); safe.ifItIs(dom.isConnected, node); node = dom.parentNode(node)) {
      if (newNodes.has(node)) list = dom.parentNode(node);
    }
    return list && ortmemProbe.selectorOf(list);
  };

  const watchNodes = () => {
    /**
     * A detached node is counted with the outermost new node that contains it. A node in the page is counted with its
     * list.
     * @param {Node} node
     */
    const count = (node) => {
      if (dom.isConnected(node)) return 0;
      for (let outer = dom.parentNode(node); outer; outer = dom.parentNode(outer)) if (newNodes.has(outer)) return 0;
      return nodesUnder(node);
    };
    /** @param {Node} node */
    const created = (node) => {
      const what = `<${dom.nodeName(node).toLowerCase()}>`;
      if (ortmemProbe.origin("dom_nodes", { what, count }, node)) newNodes.add(node);
      if (what === "<iframe>") ortmemProbe.origin("frames", { what, count: (frame) => +dom.isConnected(frame) }, node);
    };
    for (const name of ["createElement", "createElementNS", "importNode"]) {
      ortmemProbe.observe(ofDocuments, name, created);
    }
    ortmemProbe.observe(ofNodes, "cloneNode", created);
  };

  const watchListeners = () => {
    /** @type {WeakMap<object, WeakMap<object, Map<string, () => void>>>} By callback, target and kind: how to end its row. */
    const ends = new WeakMap();
    /** @param {any} target @param {object} callback */
    const kindsOf = (target, callback) => {
      const targets = ends.get(callback) ?? new WeakMap();
      const kinds = targets.get(target) ?? new Map();
      ends.set(callback, targets.set(target, kinds));
      return kinds;
    };
    /**
     * A separate function, so that its closure does not keep the callback alive.
     * @param {WeakRef<object>} target @param {AbortSignal} [signal]
     */
    const whileListening = (target, signal) => () => Number(Boolean(target.deref()) && !safe.ifItIs(aborted, signal));

    /** @typedef {{target: object, type: string, callback: object, kind: string, signal?: AbortSignal}} Listening */
    /** @param {string} name @param {(listening: Listening) => void} seen */
    const observe = (name, seen) =>
      ortmemProbe.intercept(ofTargets, name, (args, self) => {
        const [, callback, given] = args;
        if (!safe.isObject(callback)) return undefined;
        const [converted, options] = [ortmemProbe.primitive(args, 0), ortmemProbe.options(args, 2)];
        return (_, hasFailed) => {
          if (hasFailed) return;
          const [type, captures] = [`${converted.value}`, Boolean(safe.isObject(given) ? options.capture : given)];
          seen({ target: self ?? globalThis, type, callback, kind: `${captures} ${type}`, signal: options.signal });
        };
      });

    observe("addEventListener", ({ target, type, callback, kind, signal }) => {
      const [kinds, ref] = [kindsOf(target, callback), new WeakRef(target)];
      const [count, list] = [whileListening(ref, signal), listAround(ref)];
      const made = { what: `"${type}" listener`, heldAs: `listeners["${type}"]`, count, list };
      const end = kinds.has(kind) ? undefined : ortmemProbe.origin("listeners", made, callback);
      if (end) kinds.set(kind, end);
    });
    observe("removeEventListener", ({ target, callback, kind }) => {
      if (!ends.has(callback)) return;
      const kinds = kindsOf(target, callback);
      kinds.get(kind)?.();
      kinds.delete(kind);
    });
  };

  /** @param {number} due */
  const isPending = (due) => () => Number(Date.now() < due);

  const watchTimers = () => {
    /** @type {Map<number, () => void>} */
    const ends = new Map();
    for (const name of ["setInterval", "setTimeout"]) {
      ortmemProbe.intercept(globalThis, name, (args) => {
        const [callback, delay] = args;
        if (typeof callback !== "function") return undefined;
        return (id, hasFailed) => {
          if (hasFailed) return;
          const wait = safe.isObject(delay) ? 0 : Number(delay) || 0;
          const due = name === "setTimeout" ? Date.now() + wait : Number.POSITIVE_INFINITY;
          const made = { what: `${name}() timer`, heldAs: `${name}()`, count: isPending(due) };
          const end = ortmemProbe.origin("timers", made, callback);
          if (end) ends.set(id, end);
        };
      });
      ortmemProbe.observe(globalThis, name.replace("set", "clear"), (_, __, [id]) => ends.get(id)?.());
    }
    ortmemProbe.on("start-tracing", () => ends.clear());
  };

  let isWatching = false;
  ortmemProbe.on("start-tracing", () => {
    if (isWatching) return;
    isWatching = true;
    if (document) watchNodes();
    watchListeners();
    watchTimers();
  });
}
