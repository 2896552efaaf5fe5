// The page's visible controls, each as the flag that would use it.
ortmemProbe.controls = () => {
  const MOST = 12;
  const CONTROLS = "button, a[href], input, textarea, summary, [role=button], [role=tab], [onclick], [contenteditable]";
  const NOT_TYPED = ["button", "submit", "reset", "checkbox", "radio", "image", "range", "color"];
  if (!globalThis.document) return [];

  /** @param {string} selector */
  const isUnique = (selector) => document.querySelectorAll(selector).length === 1;
  /** @param {Element} element */
  const textOf = (element) => (element.textContent ?? "").trim().replace(/\s+/g, " ").slice(0, 40);

  /** @param {Element} element @returns {string} */
  const pathTo = (element) => {
    if (element.id && isUnique(`#${CSS.escape(element.id)}`)) return `#${CSS.escape(element.id)}`;
    const alike = [...(element.parentElement?.children ?? [])].filter((each) => each.localName === element.localName);
    const step = element.localName + (alike.length > 1 ? `:nth-of-type(${alike.indexOf(element) + 1})` : "");
    return element.parentElement && element !== document.body ? `${pathTo(element.parentElement)} > ${step}` : step;
  };

  /** No class is part of it, since a build may rename that. @param {Element} element */
  const selectorOf = (element) => {
    const [tag, text] = [element.localName, textOf(element)];
    const named = ["data-testid", "name", "aria-label", "placeholder", "type"]
      .filter((name) => element.getAttribute(name))
      .map((name) => `${tag}[${name}=${JSON.stringify(element.getAttribute(name))}]`);
    const sameText = [...document.querySelectorAll(tag)].filter((each) =>
      textOf(each).toLowerCase().includes(text.toLowerCase()),
    );
    const byText =
      text && !/\d/.test(text) && sameText.length === 1 ? `${tag}:has-text(${JSON.stringify(text)})` : undefined;
    return element.id ? pathTo(element) : (byText ?? [...named, tag].find(isUnique) ?? pathTo(element));
  };

  const all = /** @type {HTMLInputElement[]} */ ([...document.querySelectorAll(CONTROLS)]);
  const shown = all.filter((each) => each.type === "file" || (each.getClientRects().length && each.type !== "hidden"));
  shown.sort((a, b) => Number(a.localName === "a") - Number(b.localName === "a"));
  return shown.slice(0, MOST).map((element) => {
    const quoted = `'${selectorOf(element).replaceAll("'", "'\\''")}'`;
    const isTyped =
      element.isContentEditable || (element.matches("input, textarea") && !NOT_TYPED.includes(element.type));
    if (element.type === "file") return `--upload ${quoted} FILE`;
    const label = textOf(element) || element.getAttribute("aria-label");
    return isTyped
      ? `--fill ${quoted} 'text {step}'`
      : `--click ${quoted}${label && !quoted.includes(label) ? `  # ${label}` : ""}`;
  });
};
