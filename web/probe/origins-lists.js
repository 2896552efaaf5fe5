// While a leak is explained, finds the elements of the page that gain children, and the statements that add those.
if (globalThis.document) {
  /** @typedef {{element: WeakRef<Element>, children: number, nodes: number, within: string[]}} Counted */

  /** No class is part of a selector, since a build may rename it. */
  const countAll = () => {
    /** @type {Map<string, Counted>} */
    const found = new Map();
    /** @param {Element} element @param {string} path @param {string[]} within @returns {number} */
    const visit = (element, path, within) => {
      const selector = element.id ? `${element.localName}#${CSS.escape(element.id)}` : path;
      const inside = [element, element.shadowRoot].flatMap((each) => [...(each?.childNodes ?? [])]);
      /** @type {Record<string, number>} */
      const seen = {};
      let nodes = 1;
      for (const child of inside) {
        if (child instanceof Element) {
          const tag = child.localName;
          seen[tag] = (seen[tag] ?? 0) + 1;
          const step = seen[tag] > 1 ? `${tag}:nth-of-type(${seen[tag]})` : tag;
          nodes += visit(child, tag === "body" ? tag : `${selector} > ${step}`, [...within, selector]);
        } else nodes++;
      }
      const rows = element.childElementCount; // a framework puts comments and texts between them
      found.set(selector, { element: new WeakRef(element), children: rows || inside.length, nodes, within });
      return nodes;
    };
    visit(document.documentElement, "html", []);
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

  /** @type {WeakMap<Node, string> | undefined} The stack that last added to each. */
  let adders;

  /** @param {Node | null} parent */
  const added = (parent) => {
    if (before && parent?.isConnected)
      adders?.set(parent instanceof ShadowRoot ? parent.host : parent, ortmemProbe.reportStack());
  };

  const watchInsertions = () => {
    for (const name of ["appendChild", "insertBefore"])
      ortmemProbe.observe(Node.prototype, name, (_, self) => added(self));
    for (const name of ["append", "prepend", "replaceChildren"]) {
      ortmemProbe.observe(Element.prototype, name, (_, self) => added(self));
    }
    for (const { prototype } of [Element, CharacterData]) {
      for (const name of ["before", "after"]) ortmemProbe.observe(prototype, name, (_, self) => added(self.parentNode));
    }
    for (const name of ["HTML", "Element", "Text"]) {
      ortmemProbe.observe(Element.prototype, `insertAdjacent${name}`, (_, self, [where]) =>
        added(/^(afterbegin|beforeend)$/i.test(where) ? self : self.parentNode),
      );
    }
    const markup = { ...Object.getOwnPropertyDescriptor(Element.prototype, "innerHTML") };
    ortmemProbe.observe(markup, "set", (_, self) => added(self));
    Object.defineProperty(Element.prototype, "innerHTML", markup);
  };

  ortmemProbe.on("start-tracing", () => {
    if (!adders) watchInsertions();
    [adders, before] = [new WeakMap(), undefined];
    countAll(); // what this makes on first use is then in the first snapshot too
    void ShadowRoot;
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
      const what = `<${parent.lastElementChild?.localName ?? "text"}>`;
      const members = children - then.children;
      rows.push({ meter: "dom_nodes", what, selector, count, steps, members, stack: adders?.get(parent) ?? "" });
    }
    before = undefined;
    history.clear();
  });
}
