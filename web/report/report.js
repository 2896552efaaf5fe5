// Draws a trial's charts when it is opened, so that a report of hundreds of trials loads at once.
{
  const trials = /** @type {HTMLDetailsElement[]} */ ([...document.querySelectorAll("details.trial")]);

  /** @param {HTMLDetailsElement} trial */
  const draw = (trial) => {
    if (!trial.open) return;
    /** @param {string} selector */
    const part = (selector) => /** @type {HTMLElement} */ (trial.querySelector(selector));
    /** @type {TrialCharts} */
    const { timeline, growth, nodes, heaps, frames, flames } = JSON.parse(part("script").textContent);
    if (timeline) ortmemCharts.timeline(part(".timeline"), timeline);
    for (const leak of growth) ortmemCharts.growth(part(".growth"), leak);
    if (nodes.length) ortmemCurves.nodes(part(".nodes"), nodes);
    heaps.forEach((heap, index) => {
      const which = heaps.length > 1 ? `Heap ${index + 1}, in` : "In";
      ortmemHeapMap(part(".heaps"), `${which} ${heap.source}: ${ortmemUnits.size(heap.size)}`, heap);
    });
    trial.querySelectorAll(".flame").forEach((flame, index) => {
      if (!flame.childElementCount) ortmemFlame(/** @type {HTMLElement} */ (flame), frames, flames[index]);
    });
  };

  /** @param {string} hash */
  const reveal = (hash) => {
    const trial = trials.find(({ id }) => `#${id}` === hash);
    if (trial) trial.open = true;
  };

  // A trial that starts open gets this event too, which may have passed by now.
  for (const trial of trials) trial.addEventListener("toggle", () => draw(trial));
  const drawAll = () => {
    const fit = document.getElementById("fit");
    const chart = JSON.parse(fit?.firstElementChild?.textContent ?? "null");
    if (fit && chart) ortmemCurves.fit(fit, chart);
    trials.forEach(draw);
  };
  drawAll();
  ortmemCharts.whenThemeChanges(drawAll);
  addEventListener("click", ({ target }) => reveal(/** @type {Element} */ (target).closest?.("a")?.hash ?? ""));
  addEventListener("hashchange", () => reveal(location.hash));
  reveal(location.hash);
}
