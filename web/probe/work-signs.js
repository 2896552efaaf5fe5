// Whether a step's input reached any of the page's listeners, and whether the document changed. See `work.js`.
ortmemProbe.on("follow-work", () => {
  if (!globalThis.document) return;
  const INPUTS = `pointerdown pointerup mousedown mouseup click dblclick contextmenu touchstart touchend keydown keyup
    mouseenter mouseover mousemove pointerenter pointerover pointermove wheel scroll resize input change submit reset
    toggle focus drop hashchange popstate online offline`.split(/\s+/);
  const { addEventListener, removeEventListener } = EventTarget.prototype;

  /** By type of event, the targets that the page listens on for good, and those that it listens on once. */
  const listened = new Map(INPUTS.map((type) => [type, { always: new WeakSet(), once: new WeakSet() }]));
  ortmemProbe.observe(EventTarget.prototype, "addEventListener", (_, target, [type, , options]) => {
    listened.get(type)?.[options?.once ? "once" : "always"].add(target ?? globalThis);
  });

  let seen = { had_input: false, code_ran: false, changed: false, background_ran: false };

  /** @param {Event} event */
  const heard = (event) => {
    const targets = listened.get(event.type);
    seen.had_input = true;
    for (const target of /** @type {any[]} */ (event.composedPath())) {
      if (targets?.once.delete(target) || targets?.always.has(target) || target[`on${event.type}`]) {
        seen.code_ran = true;
      }
    }
  };

  // Playwright's page.evaluate() goes through this. The function stays the same one, which a direct eval needs.
  let evaluate = Reflect.get(globalThis, "eval");
  Object.defineProperty(globalThis, "eval", {
    configurable: true,
    get() {
      seen.code_ran = true;
      return evaluate;
    },
    set(other) {
      evaluate = other;
    },
  });
  ortmemProbe.on("message-read", () => {
    seen.background_ran = true;
  });

  const mutations = new MutationObserver(() => {
    if (ortmemProbe.work.runsInBackground()) return;
    seen.changed = true;
    mutations.disconnect();
  });

  // Only for as long as a step lasts, since the browser counts these listeners with the page's.
  ortmemProbe.on("begin-step", () => {
    seen = { had_input: false, code_ran: false, changed: false, background_ran: false };
    for (const type of INPUTS) addEventListener.call(globalThis, type, heard, { capture: true, passive: true });
    mutations.observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
  });

  ortmemProbe.on("end-step", (/** @type {StepSigns} */ signs) => {
    for (const type of INPUTS) removeEventListener.call(globalThis, type, heard, true);
    mutations.disconnect();
    for (const [name, isSeen] of Object.entries(seen)) if (isSeen) Object.assign(signs, { [name]: true });
  });
});
