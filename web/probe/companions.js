// Popups and shared workers. They are no children of the page, so the browser has to be asked for them.
ortmemProbe.observe(globalThis, "SharedWorker", () => ortmemProbe.note("shared_worker"));
ortmemProbe.observe(globalThis.document && globalThis, "open", (popup) => {
  ortmemProbe.note("popup");
  if (popup) ortmemProbe.origin("popups", { what: "popup", count: () => Number(!popup.closed) });
});
