// An open file chooser keeps its field alive, but Playwright's stand-in for the chooser does not. So a field that is in
// no document could be collected before it gets its file, above all while a trace forces collections. This file keeps
// the field alive until the step ends.
ortmemProbe.feeds([]);
ortmemProbe.on("follow-work", () => {
  if (!document) return;
  const { type, value } = safe.members(HTMLInputElement.prototype, "type value");
  /** @type {object[]} */
  const opened = [];

  /** @type {Observer} */
  const keepIfFileField = (_, element) => {
    if (safe.ifItIs(type, element) !== "file") return;
    if (opened[0]) dom.removeEventListener(opened[0], "cancel", chooseAgain, true);
    opened[0] = element;
    dom.addEventListener(element, "cancel", chooseAgain, true);
  };
  ortmemProbe.observe(HTMLElement.prototype, "click", keepIfFileField);
  ortmemProbe.observe(HTMLInputElement.prototype, "showPicker", keepIfFileField);

  // Chromium fires `cancel` when a field is given the files that it has already. `PlaywrightProxy` avoids that by
  // spelling their paths differently, but a test's own Playwright does not go through the proxy. So the probe replaces
  // that event by the events of a new choice.
  const { Event } = globalThis;
  const events = safe.members(Event.prototype, "stopImmediatePropagation");
  const { dispatchEvent } = safe.members(EventTarget.prototype, "dispatchEvent");
  const chooseAgain = ortmemProbe.guarded((/** @type {Event} */ event) => {
    const field = dom.target(event);
    if (!event.isTrusted || safe.ifItIs(type, field) !== "file" || !value(field)) return;
    events.stopImmediatePropagation(event);
    dispatchEvent(field, new Event("input", { bubbles: true, composed: true }));
    dispatchEvent(field, new Event("change", { bubbles: true }));
  });
  ortmemProbe.on("begin-step", () => dom.addEventListener(globalThis, "cancel", chooseAgain, true));
  ortmemProbe.on("end-step", () => {
    for (const target of [globalThis, ...opened.splice(0)])
      dom.removeEventListener(target, "cancel", chooseAgain, true);
  });
});
