// Tells `ortmem record` what Playwright's recorder does not: which texts are passwords, and what chosen files hold.
{
  const tell = /** @type {any} */ (globalThis).ortmemRecord;
  /** @type {WeakSet<object>} A page may show a password, by changing its field's type. */
  const secret = new WeakSet();

  /** @param {Event} event */
  const heard = (event) => {
    const field = /** @type {HTMLInputElement} */ (event.composedPath()[0]);
    const about = `${field.type} ${field.autocomplete} ${field.name} ${field.id}`;
    if (field.localName === "input" && /passw|passphrase|one-time-code/i.test(about)) secret.add(field);
    if (secret.has(field) && field.value) tell({ password: field.value });
    for (const file of event.type === "change" ? (field.files ?? []) : []) {
      const reader = new FileReader();
      reader.onload = () => tell({ name: file.name, content: String(reader.result).split("base64,")[1] ?? "" });
      reader.readAsDataURL(file);
    }
  };
  for (const type of ["focusin", "input", "change"]) addEventListener(type, heard, true);
}
