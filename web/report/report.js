// Draws a chart once it is unfolded, so that a report of hundreds of trials loads at once.
{
  /** @type {{[Kind in keyof ReportCharts]: (parent: HTMLElement, data: ReportCharts[Kind]) => void}} */
  const DRAW = {
    timeline: ortmemCharts.timeline,
    growth: ortmemCharts.growth,
    nodes: ortmemCurves.nodes,
    sizes: ortmemCurves.fit,
    heaps(parent, heaps) {
      heaps.forEach((heap, index) => {
        const which = heaps.length > 1 ? `Heap ${index + 1}, in` : "In";
        ortmemHeapMap(parent, `${which} ${heap.source}: ${ortmemUnits.size(heap.size)}`, heap);
      });
    },
    parts(parent, parts) {
      const list = Object.assign(document.createElement("dl"), { className: "parts" });
      for (const { title, kind, bytes } of parts) {
        const size = Object.assign(document.createElement("dd"), { textContent: ortmemUnits.size(bytes) });
        size.style.setProperty("--share", `${bytes / parts[0].bytes}`);
        size.dataset.kind = kind;
        list.append(Object.assign(document.createElement("dt"), { textContent: title }), size);
      }
      parent.replaceChildren(list);
    },
    flame(parent, flame) {
      if (!parent.childElementCount) ortmemFlame(parent, flame);
    },
  };

  /** @param {ParentNode} within */
  const draw = (within) => {
    for (const chart of /** @type {NodeListOf<HTMLElement>} */ (within.querySelectorAll("[data-chart]"))) {
      const isFolded = chart.closest("details:not([open])");
      const data = isFolded ? null : JSON.parse(chart.previousElementSibling?.textContent ?? "null");
      if (data) DRAW[/** @type {keyof ReportCharts} */ (chart.dataset.chart)](chart, /** @type {never} */ (data));
    }
  };

  /** @param {string} hash */
  const reveal = (hash) => document.getElementById(hash.slice(1))?.setAttribute("open", "");

  // A section that starts open gets this event too, which may have passed by now.
  for (const folded of document.querySelectorAll("details")) folded.addEventListener("toggle", () => draw(folded));
  draw(document);
  ortmemCharts.whenThemeChanges(() => draw(document));
  addEventListener("click", ({ target }) => reveal(/** @type {Element} */ (target).closest?.("a")?.hash ?? ""));
  addEventListener("hashchange", () => reveal(location.hash));
  reveal(location.hash);
}
