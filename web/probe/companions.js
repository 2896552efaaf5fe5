// Popups and shared workers, which Playwright lets start without waiting for ortmem to put the probe in.
{
  const HOLD_MS = 250;
  const MOST_TURNS = 1e7; // a test may have stopped the page's clock

  /** They mostly need this thread to start, so the probe's message gets ahead of them meanwhile. */
  const hold = () => {
    if (!ortmemProbe.cues.has("hold-companions")) return;
    const end = performance.now() + HOLD_MS;
    let turns = 0;
    while (performance.now() < end && turns < MOST_TURNS) turns++;
  };

  ortmemProbe.observe(globalThis, "SharedWorker", () => {
    ortmemProbe.note("shared_worker");
    hold();
  });
  ortmemProbe.observe(globalThis.document && globalThis, "open", (popup) => {
    ortmemProbe.note("popup");
    if (popup) ortmemProbe.origin("popups", { what: "popup", count: () => Number(!popup.closed) });
    hold();
  });
}
