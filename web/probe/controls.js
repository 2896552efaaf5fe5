// The page's visible controls, each with the gesture that would use it.
const inputs = safe.members(globalThis.HTMLInputElement?.prototype, "type");
const rectangles = safe.members(globalThis.DOMRectList?.prototype, "length");

ortmemProbe.controls = () => {
  const MAX_CONTROLS = 12;
  const CONTROLS = "button, a[href], input, textarea, summary, [role=button], [role=tab], [onclick], [contenteditable]";
  const NOT_TYPED = ["button", "submit", "reset", "checkbox", "radio", "image", "range", "color"];
  if (!document) return [];

  /** @param {Element} element */
  const typeOf = (element) => safe.ifItIs(inputs.type, element);
  /** @param {string} selector */
  const isUnique = (selector) => dom.all(document, selector).length === 1;
  /** @param {Element} element */
  const textOf = (element) => (dom.textContent(element) ?? "").trim().replace(/\s+/g, " ").slice(0, 40);

  /** @param {Element} element @returns {string} */
  const pathTo = (element) => {
    if (dom.id(element) && isUnique(`#${dom.escape(dom.id(element))}`)) return `#${dom.escape(dom.id(element))}`;
    const alike = dom
      .children(dom.parentNode(element))
      .filter((/** @type {Node} */ each) => dom.isElement(each) && dom.localName(each) === dom.localName(element));
    const step = dom.localName(element) + (alike.length > 1 ? `:nth-of-type(${alike.indexOf(element) + 1})` : "");
    return dom.parentElement(element) && element !== dom.body(document)
      ? `${pathTo(dom.parentElement(element))} > ${step}`
      : step;
  };

  /**
   * A selector uses no class names, since a build may rename those.
   * @param {Element} element
   */
  const selectorOf = (element) => {
    const [tag, text] = [dom.localName(element), textOf(element)];
    const named = ["data-testid", "name", "aria-label", "placeholder", "type"]
      .filter((name) => dom.getAttribute(element, name))
      .map((name) => `${tag}[${name}=${JSON.stringify(dom.getAttribute(element, name))}]`);
    const sameText = dom
      .all(document, tag)
      .filter((/** @type {Element} */ each) => textOf(each).toLowerCase().includes(text.toLowerCase()));
    const byText =
      text && !/\d/.test(text) && sameText.length === 1 ? `${tag}:has-text(${JSON.stringify(text)})` : undefined;
    return dom.id(element) ? pathTo(element) : (byText ?? [...named, tag].find(isUnique) ?? pathTo(element));
  };

  const all = /** @type {HTMLInputElement[]} */ (dom.all(document, CONTROLS));
  const shown = all.filter(
    (each) => typeOf(each) === "file" || (rectangles.length(dom.getClientRects(each)) && typeOf(each) !== "hidden"),
  );
  shown.sort((a, b) => Number(dom.localName(a) === "a") - Number(dom.localName(b) === "a"));
  return shown.slice(0, MAX_CONTROLS).map((element) => {
    const selector = selectorOf(element);
    const isTyped =
      safe.ifItIs(dom.isContentEditable, element) ||
      (dom.matches(element, "input, textarea") && !NOT_TYPED.includes(typeOf(element)));
    const kind = typeOf(element) === "file" ? "upload" : isTyped ? "fill" : "click";
    return { kind, selector, label: textOf(element) || dom.getAttribute(element, "aria-label") || "" };
  });
};
