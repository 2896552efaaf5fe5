// Whether a step's input reached any of the page's listeners, and whether the document changed. See `work.js`.
ortmemProbe.on("follow-work", () => {
  if (!document) return;
  const MAX_CHANGES = 4; // how many mutations of one batch are noted
  const INPUTS = `pointerdown pointerup mousedown mouseup click dblclick contextmenu touchstart touchend keydown keyup
    mouseenter mouseover mousemove pointerenter pointerover pointermove wheel scroll resize input change submit reset
    toggle focus drop hashchange popstate online offline`.split(/\s+/);

  /** By type of event, the targets that the page listens on for good, and those that it listens on once. */
  const listened = new Map(INPUTS.map((type) => [type, { always: new WeakSet(), once: new WeakSet() }]));
  ortmemProbe.intercept(EventTarget.prototype, "addEventListener", (args, target) => {
    const targets = listened.get(args[0]);
    if (!targets) return undefined;
    const options = ortmemProbe.options(args, 2);
    return (_, hasFailed) => hasFailed || targets[options.once ? "once" : "always"].add(target ?? globalThis);
  });

  /** The getters of `onclick` and the like, for each kind of target that has them. */
  const [ofWindow, ofDocument, ...ofElements] = [
    globalThis,
    Document.prototype,
    HTMLElement.prototype,
    SVGElement.prototype,
  ].map((owner) => safe.members(owner, INPUTS.map((type) => `on${type}`).join(" ")));
  /** @param {EventTarget} target @param {string} type */
  const hasHandler = (target, type) => {
    const kinds = target === globalThis ? [ofWindow] : target === document ? [ofDocument] : ofElements;
    for (const getters of kinds) {
      const handler = safe.ifItIs(getters[`on${type}`], target);
      if (handler !== undefined) return handler !== null;
    }
    return false;
  };

  let seen = { had_input: false, code_ran: false, changed: false, background_ran: false };

  const heard = ortmemProbe.guarded((/** @type {Event} */ event) => {
    const type = dom.type(event);
    const targets = listened.get(type);
    seen.had_input = true;
    for (const target of dom.composedPath(event)) {
      if (targets?.once.delete(target) || targets?.always.has(target)) seen.code_ran = true;
      seen.code_ran ||= hasHandler(target, type);
    }
  });

  // Playwright's page.evaluate() reads `eval`. A direct eval needs the real function, so the property is watched instead.
  const plainEval = { ...safe.descriptorOf(globalThis, "eval") };
  const getEval = () => {
    seen.code_ran = true;
    return plainEval.value;
  };
  const watchEval = () => {
    const now = safe.descriptorOf(globalThis, "eval");
    if (!now?.writable) return;
    Object.assign(plainEval, now);
    safe.define(globalThis, "eval", { get: getEval, set: (value) => Object.assign(plainEval, { value }) });
  };
  const restoreEval = () => {
    if (safe.descriptorOf(globalThis, "eval")?.get === getEval) safe.define(globalThis, "eval", plainEval);
  };

  ortmemProbe.observe(MessageEvent.prototype, "get data", () => {
    seen.background_ran = true;
  });

  /**
   * Names where a node is. The name tells a clock from a result, and is the same for each new row of a list.
   * @param {Node | null} node
   */
  const placeOf = (node) => {
    let place = "";
    for (let at = node; at; at = dom.parentNode(at)) {
      if (!dom.isElement(at)) continue;
      if (dom.id(at) && !/\d/.test(dom.id(at))) return `#${dom.id(at)}${place}`;
      place = ` ${dom.localName(at)}${place}`;
    }
    return place;
  };

  const { observe, disconnect } = safe.members(MutationObserver.prototype, "observe disconnect");
  const { target: changedNode } = safe.members(MutationRecord.prototype, "target");
  const mutations = new MutationObserver(
    ortmemProbe.guarded((/** @type {MutationRecord[]} */ records) => {
      seen.changed ||= !ortmemProbe.work.runsInBackground();
      for (const record of records.slice(-MAX_CHANGES))
        ortmemProbe.work.notice(`change of ${placeOf(changedNode(record))}`);
    }),
  );
  const LISTENING = { __proto__: null, capture: true, passive: true };
  const ALL_CHANGES = { __proto__: null, subtree: true, childList: true, attributes: true, characterData: true };

  ortmemProbe.on("begin-rest", () => observe(mutations, document, ALL_CHANGES));

  // The listeners exist only while a step lasts, since the browser counts them along with the page's.
  ortmemProbe.on("begin-step", () => {
    seen = { had_input: false, code_ran: false, changed: false, background_ran: false };
    for (const type of INPUTS) dom.addEventListener(globalThis, type, heard, LISTENING);
    observe(mutations, document, ALL_CHANGES);
    watchEval();
  });

  ortmemProbe.on("end-step", (/** @type {StepSigns} */ signs) => {
    for (const type of INPUTS) dom.removeEventListener(globalThis, type, heard, true);
    disconnect(mutations);
    restoreEval();
    for (const [name, isSeen] of Object.entries(seen)) if (isSeen) Object.assign(signs, { [name]: true });
  });
});
