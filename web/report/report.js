// Draws a chart once it is unfolded and near the screen, so that a report of hundreds of trials loads at once.
{
  /** @type {{[Kind in keyof ReportCharts]: (parent: HTMLElement, data: ReportCharts[Kind]) => void}} */
  const DRAW = {
    timeline: ortmemCharts.timeline,
    growth: ortmemCharts.growth,
    nodes: ortmemCurves.nodes,
    sizes: ortmemCurves.fit,
    heaps(parent, heaps) {
      for (const heap of heaps) ortmemHeapMap(parent, `${heap.title}: ${ortmemUnits.size(heap.size)}`, heap);
    },
    flame(parent, flame) {
      if (!parent.childElementCount) ortmemFlame(parent, flame);
    },
  };

  /** Up to so many are all drawn at once, so that a short report is whole when it is printed or searched. */
  const EAGER_CHARTS = 12;

  /** @param {Element} chart */
  const drawChart = (chart) => {
    const { dataset, previousElementSibling } = /** @type {HTMLElement} */ (chart);
    const data = JSON.parse(previousElementSibling?.textContent ?? "null");
    const drawKind = DRAW[/** @type {keyof ReportCharts} */ (dataset.chart)];
    if (data) drawKind(/** @type {HTMLElement} */ (chart), /** @type {never} */ (data));
  };

  const nearby = new IntersectionObserver(
    (entries) => {
      for (const { target } of entries.filter((each) => each.isIntersecting)) {
        nearby.unobserve(target);
        drawChart(target);
      }
    },
    { rootMargin: "50%" },
  );

  /** @param {ParentNode} within */
  const draw = (within) => {
    const charts = [...within.querySelectorAll("[data-chart]")].filter((each) => !each.closest("details:not([open])"));
    for (const chart of charts) {
      if (charts.length > EAGER_CHARTS) nearby.observe(chart);
      else drawChart(chart);
    }
  };

  /** @param {string} hash */
  const reveal = (hash) => document.getElementById(hash.slice(1))?.setAttribute("open", "");

  for (const section of document.querySelectorAll("details")) {
    // A section that starts open gets this event as the page loads, when its charts are being drawn already.
    let isLoading = section.open;
    section.addEventListener("toggle", () => {
      if (!isLoading) draw(section);
      isLoading = false;
    });
  }
  draw(document);
  ortmemCharts.whenThemeChanges(() => draw(document));
  addEventListener("click", ({ target }) => reveal(/** @type {Element} */ (target).closest?.("a")?.hash ?? ""));
  addEventListener("hashchange", () => reveal(location.hash));
  reveal(location.hash);
}
