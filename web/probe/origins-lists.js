// While a leak is explained, finds the elements of the page that gain children, and the statements that add those.
if (document) {
  ortmemProbe.feeds([]);
  const [ofNodes, ofElements, ofTexts] = [Node.prototype, Element.prototype, CharacterData.prototype];

  /** @typedef {{element: WeakRef<Element>, children: number, nodes: number, within: string[]}} Counted */

  /** Counts the children and nodes of every element. Selectors use no class names, since a build may rename those. */
  const countAll = () => {
    /** @type {Map<string, Counted>} */
    const found = new Map();
    /** @param {Element} element @param {string} path @param {string[]} within @returns {number} */
    const visit = (element, path, within) => {
      const id = dom.id(element);
      const selector = id ? `${dom.localName(element)}#${dom.escape(id)}` : path;
      const inside = [element, dom.shadowRoot(element)].flatMap((each) => (each ? dom.children(each) : []));
      /** @type {Record<string, number>} */
      const seen = Object.create(null);
      let nodes = 1;
      for (const child of inside) {
        if (dom.isElement(child)) {
          const tag = dom.localName(child);
          seen[tag] = (seen[tag] ?? 0) + 1;
          const step = seen[tag] > 1 ? `${tag}:nth-of-type(${seen[tag]})` : tag;
          nodes += visit(child, tag === "body" ? tag : `${selector} > ${step}`, [...within, selector]);
        } else nodes++;
      }
      const rows = dom.childElementCount(element); // a framework puts comments and texts between them
      found.set(selector, { element: new WeakRef(element), children: rows || inside.length, nodes, within });
      return nodes;
    };
    visit(dom.documentElement(document), "html", []);
    return found;
  };

  /** @type {Map<string, Counted> | undefined} */
  let before;
  /** @type {Map<string, number[]>} The children of each element, as each step began. */
  const history = new Map();

  const look = () => {
    const now = countAll();
    before ??= now;
    for (const [selector, { children }] of now) history.set(selector, [...(history.get(selector) ?? []), children]);
    return now;
  };
  ortmemProbe.selectorOf = (/** @type {Node} */ node) =>
    [...(before ?? [])].find(([, { element }]) => element.deref() === node)?.[0] ?? "html";

  /** @type {WeakMap<Node, string> | undefined} For each parent, the stack that last added a child. */
  let adders;

  /** @param {Node | null} parent */
  const added = (parent) => {
    if (!before || !parent || !dom.isConnected(parent)) return;
    adders?.set(dom.isElement(parent) ? parent : (safe.ifItIs(dom.host, parent) ?? parent), ortmemProbe.reportStack());
  };

  const watchInsertions = () => {
    for (const name of ["appendChild", "insertBefore"]) ortmemProbe.observe(ofNodes, name, (_, self) => added(self));
    for (const name of ["append", "prepend", "replaceChildren", "set innerHTML"]) {
      ortmemProbe.observe(ofElements, name, (_, self) => added(self));
    }
    for (const prototype of [ofElements, ofTexts]) {
      for (const name of ["before", "after"])
        ortmemProbe.observe(prototype, name, (_, self) => added(dom.parentNode(self)));
    }
    for (const name of ["HTML", "Element", "Text"]) {
      ortmemProbe.observe(ofElements, `insertAdjacent${name}`, (_, self, [where]) => {
        if (typeof where === "string") added(/^(afterbegin|beforeend)$/i.test(where) ? self : dom.parentNode(self));
      });
    }
  };

  ortmemProbe.on("start-tracing", () => {
    if (!adders) watchInsertions();
    [adders, before] = [new WeakMap(), undefined];
    countAll(); // Count once now, so that what this allocates on first use is already in the first snapshot.
  });
  ortmemProbe.on("step-mark", look);

  ortmemProbe.on("stop-tracing", (/** @type {object[]} */ rows) => {
    /** @type {Map<string, number>} What the lists inside each element have gained. They are counted first. */
    const inner = new Map();
    for (const [selector, { element, children, nodes, within }] of before ? look() : []) {
      const [then, parent, sizes] = [before?.get(selector), element.deref(), history.get(selector) ?? []];
      const steps = [...sizes.keys()].filter((step) => sizes[step] > sizes[step - 1]);
      const count = then ? nodes - then.nodes - (inner.get(selector) ?? 0) : 0;
      if (!then || !parent || !steps.length || count <= 0 || sizes.some((size, step) => size < sizes[step - 1]))
        continue;
      for (const outer of within) inner.set(outer, (inner.get(outer) ?? 0) + count);
      const last = dom.lastElementChild(parent);
      const what = `<${last ? dom.localName(last) : "text"}>`;
      const members = children - then.children;
      rows.push({ meter: "dom_nodes", what, selector, count, steps, members, stack: adders?.get(parent) ?? "" });
    }
    before = undefined;
    history.clear();
  });
}
