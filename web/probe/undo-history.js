// The browser keeps the text nodes that typing has replaced, for Ctrl-Z. It counts them as the page's nodes, though
// they are no leak. Moving a field makes the browser forget its edits, and `moveBefore` moves it without taking away
// its focus.

if (document) {
  ortmemProbe.feeds(["dom_nodes"]);
  const { inputType } = safe.members(InputEvent.prototype, "inputType");
  const { takeRecords } = safe.members(MutationObserver.prototype, "takeRecords");
  const inElement = safe.members(Element.prototype, "moveBefore");
  const inShadowRoot = safe.members(ShadowRoot.prototype, "moveBefore");
  const selections = safe.members(
    Selection.prototype,
    "anchorNode anchorOffset focusNode focusOffset setBaseAndExtent",
  );
  /** @type {Set<HTMLElement>} */
  const edited = new Set();

  /** @type {WeakTable<MutationObserver, true>} The page's, which must not hear of the move. */
  const observers = new WeakTable();
  ortmemProbe.observe(MutationObserver.prototype, "observe", (_, observer) => observers.set(observer, true));

  const heard = ortmemProbe.guarded((/** @type {Event} */ event) => {
    const [field] = dom.composedPath(event);
    if (event.isTrusted && safe.ifItIs(inputType, event) !== undefined && field) edited.add(field);
  });

  /**
   * Moving a custom element would call its callbacks.
   * @param {Element} element
   */
  const isCustom = (element) => dom.localName(element).includes("-") || dom.getAttribute(element, "is") !== null;

  /** @param {HTMLElement} field */
  const moveInPlace = (field) => {
    const parent = dom.parentNode(field);
    if (!dom.isConnected(field) || parent === document || [field, ...dom.all(field, "*")].some(isCustom)) return;
    const selection = dom.getSelection(document);
    const ends = ["anchorNode", "anchorOffset", "focusNode", "focusOffset"].map(
      (name) => selection && selections[name](selection),
    );
    (dom.isElement(parent) ? inElement : inShadowRoot).moveBefore?.(parent, field, dom.nextSibling(field));
    // This runs in a task of its own, so all that the page itself has changed was delivered before.
    for (const [observer] of observers.entries()) takeRecords(observer);
    if (safe.ifItIs(dom.isContentEditable, field) && ends[0] && ends[2] && dom.contains(field, ends[0])) {
      selections.setBaseAndExtent(selection, ...ends);
    }
  };

  ortmemProbe.on("begin-step", () => dom.addEventListener(globalThis, "input", heard, true));
  ortmemProbe.on("end-step", () => {
    dom.removeEventListener(globalThis, "input", heard, true);
    const fields = [...edited];
    edited.clear();
    for (const field of fields) moveInPlace(field);
  });
}
