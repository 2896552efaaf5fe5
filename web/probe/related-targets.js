// Notes popups and shared workers. They are not children of the page, so the browser has to be asked for them.
{
  ortmemProbe.feeds(["popups", "workers"]);
  const { closed } = safe.members(document && globalThis, "closed");

  ortmemProbe.observe(globalThis, "SharedWorker", () => ortmemProbe.note("shared_worker"));
  ortmemProbe.observe(document && globalThis, "open", (popup) => {
    ortmemProbe.note("popup");
    if (popup) ortmemProbe.origin("popups", { what: "popup", count: () => Number(!closed(popup)) });
  });
}
