// The origins of things that no script of the probe meters: nodes, frames, listeners, timers and bare Blobs.
// Their functions are watched only from the first time that a leak is explained.
{
  /** @param {Node} root */
  const nodesUnder = (root) => {
    const walker = document.createTreeWalker(root);
    let count = 1;
    while (walker.nextNode()) count++;
    return count;
  };

  /** @type {WeakSet<Node>} */
  const newNodes = new WeakSet();
  /** @param {WeakRef<any>} target */
  const listAround = (target) => () => {
    let list;
    for (let node = target.deref(); node?.isConnected; node = node.parentNode) {
      if (newNodes.has(node)) list = node.parentNode;
    }
    return list && ortmemProbe.selectorOf(list);
  };

  const watchNodes = () => {
    /** A node counts with the outermost new one that it is in; one on the page, with its list. @param {Node} node */
    const count = (node) => {
      if (node.isConnected) return 0;
      for (let outer = node.parentNode; outer; outer = outer.parentNode) if (newNodes.has(outer)) return 0;
      return nodesUnder(node);
    };
    /** @param {Node} node */
    const created = (node) => {
      const what = `<${node.nodeName.toLowerCase()}>`;
      if (ortmemProbe.origin("dom_nodes", { what, count }, node)) newNodes.add(node);
      if (what === "<iframe>") ortmemProbe.origin("frames", { what, count: (frame) => +frame.isConnected }, node);
    };
    for (const name of ["createElement", "createElementNS", "importNode"]) {
      ortmemProbe.observe(Document.prototype, name, created);
    }
    ortmemProbe.observe(Node.prototype, "cloneNode", created);
  };

  const watchListeners = () => {
    /** @type {WeakMap<object, WeakMap<object, Map<string, () => void>>>} By callback, target and kind: its end. */
    const ends = new WeakMap();
    /** @param {any} target @param {any[]} args @returns {[Map<string, () => void>, string]} */
    const slot = (target, [type, callback, options]) => {
      const targets = ends.get(callback) ?? new WeakMap();
      const kinds = targets.get(target ?? globalThis) ?? new Map();
      ends.set(callback, targets.set(target ?? globalThis, kinds));
      return [kinds, `${options === true || Boolean(options?.capture)} ${type}`];
    };
    /** In a function of its own, so that nothing closes over the callback. @param {WeakRef<object>} target @param {AbortSignal} [signal] */
    const whileListening = (target, signal) => () => Number(Boolean(target.deref()) && !signal?.aborted);
    /** @param {unknown} _ @param {any} target @param {any[]} args */
    const added = (_, target, args) => {
      const [type, callback, options] = args;
      if (Object(callback) !== callback) return;
      const [kinds, kind] = slot(target, args);
      const ref = new WeakRef(target ?? globalThis);
      const [count, list] = [whileListening(ref, options?.signal), listAround(ref)];
      const made = { what: `"${type}" listener`, heldAs: `listeners["${type}"]`, count, list };
      const end = kinds.has(kind) ? undefined : ortmemProbe.origin("listeners", made, callback);
      if (end) kinds.set(kind, end);
    };
    /** @param {unknown} _ @param {any} target @param {any[]} args */
    const removed = (_, target, args) => {
      if (!ends.has(args[1])) return;
      const [kinds, kind] = slot(target, args);
      kinds.get(kind)?.();
      kinds.delete(kind);
    };
    ortmemProbe.observe(globalThis.EventTarget?.prototype, "addEventListener", added);
    ortmemProbe.observe(globalThis.EventTarget?.prototype, "removeEventListener", removed);
  };

  let watchesTimers = false;
  const watchTimers = () => {
    if (watchesTimers) return;
    watchesTimers = true;
    /** @type {Map<number, () => void>} */
    const ends = new Map();
    for (const name of ["setInterval", "setTimeout"]) {
      /** @param {number} id @param {unknown} _ @param {any[]} args */
      const set = (id, _, [callback, delay]) => {
        if (typeof callback !== "function") return;
        const due = name === "setTimeout" ? Date.now() + (Number(delay) || 0) : Number.POSITIVE_INFINITY;
        const made = { what: `${name}() timer`, heldAs: `${name}()`, count: isPending(due) };
        const end = ortmemProbe.origin("timers", made, callback);
        if (end) ends.set(id, end);
      };
      ortmemProbe.observe(globalThis, name, set);
      ortmemProbe.observe(globalThis, name.replace("set", "clear"), (_, __, [id]) => ends.get(id)?.());
    }
    ortmemProbe.on("start-tracing", () => ends.clear());
  };
  /** @param {number} due */
  const isPending = (due) => () => Number(Date.now() < due);

  /** @type {Made} */
  const BLOB = { what: "Blob", size: (blob) => blob.size };
  let isWatching = false;

  // `work.js` knows a clock by its stack, to which this adds a frame. So it must not begin in the middle of a trial.
  ortmemProbe.on("timers-followed", watchTimers);

  ortmemProbe.on("start-tracing", () => {
    if (isWatching) return;
    isWatching = true;
    if (globalThis.document) watchNodes();
    watchListeners();
    watchTimers();
    ortmemProbe.observe(globalThis, "Blob", (blob) => ortmemProbe.origin("unexplained", BLOB, blob));
  });
}
