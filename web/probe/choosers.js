// An open file chooser keeps its field alive. Playwright's stand-in does not, so a field that is in no document could be
// collected before it gets its file, above all while a trace forces collections. This keeps it until the step ends.
ortmemProbe.feeds([]);
ortmemProbe.on("follow-work", () => {
  if (!document) return;
  const { type } = safe.members(HTMLInputElement.prototype, "type");
  /** @type {object[]} */
  const opened = [];

  /** @type {Observer} */
  const keepIfFileField = (_, element) => {
    if (safe.ifItIs(type, element) === "file") opened[0] = element;
  };
  ortmemProbe.observe(HTMLElement.prototype, "click", keepIfFileField);
  ortmemProbe.observe(HTMLInputElement.prototype, "showPicker", keepIfFileField);
  ortmemProbe.on("end-step", () => opened.pop());
});
