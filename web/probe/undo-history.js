// The browser keeps the text nodes that typing has replaced, for Ctrl-Z. It counts them as the page's, and they are no leak.
// It forgets a field's edits when the field is moved, and `moveBefore` does that without ending its focus.

if (globalThis.document) {
  const { addEventListener, removeEventListener } = EventTarget.prototype;
  /** @type {Set<HTMLElement>} */
  const edited = new Set();

  /** @param {Event} event */
  const heard = (event) => {
    const [field] = /** @type {HTMLElement[]} */ (event.composedPath());
    if (event.isTrusted && event instanceof InputEvent && field) edited.add(field);
  };

  /** @param {HTMLElement} field */
  const moveInPlace = (field) => {
    const selection = document.getSelection();
    const { anchorNode, anchorOffset = 0, focusNode, focusOffset = 0 } = selection ?? {};
    /** @type {any} */ (field.parentNode)?.moveBefore?.(field, field.nextSibling);
    if (field.isContentEditable && anchorNode && focusNode && field.contains(anchorNode)) {
      selection?.setBaseAndExtent(anchorNode, anchorOffset, focusNode, focusOffset);
    }
  };

  ortmemProbe.on("begin-step", () => addEventListener.call(globalThis, "input", heard, true));
  ortmemProbe.on("end-step", () => {
    removeEventListener.call(globalThis, "input", heard, true);
    for (const field of edited) if (field.isConnected) moveInPlace(field);
    edited.clear();
  });
}
