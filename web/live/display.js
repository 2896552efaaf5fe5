// The live page's meters and chart.

const NEAR = 0.5;

/**
 * @param {HandSample} sample
 * @param {string} meter
 * @returns {number | string | undefined} its total; or why that is unknown; or nothing, if there is nothing to read
 */
export function read({ values, failed, silent, created }, meter) {
  const ofThePage = meter === "workers" || meter === "performance_memory";
  if (meter in failed) return failed[meter];
  if (silent.length && !ofThePage) return `${silent[0]} does not answer`;
  const parts = Object.values(values).flatMap((meters) => meters[meter] ?? []);
  if (parts.length) return parts.reduce((sum, part) => sum + part);
  const isOpaque = Object.values(values).some((meters) => meters.wasm_opaque);
  return (created || isOpaque) && meter.startsWith("wasm_") ? "the probe does not recognise this module" : undefined;
}

/** @param {HandSample[]} samples */
export function showMeters(samples) {
  const [before, now] = [samples.at(-2), samples.at(-1)];
  for (const tile of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-meter]"))) {
    const { meter = "", counts } = tile.dataset;
    const format = counts ? ortmemUnits.count : ortmemUnits.size;
    const [earlier, value] = [before && read(before, meter), now && read(now, meter)];
    const [figure, remark] = tile.querySelectorAll("dd");
    tile.dataset.value = typeof value === "number" ? String(value) : "";
    if (typeof value === "number") {
      const change = typeof earlier === "number" ? value - earlier : 0;
      figure.textContent = format(value);
      remark.textContent = change ? `${change > 0 ? "+" : "−"}${format(Math.abs(change))}` : "";
    } else {
      figure.textContent = value ? "unavailable" : "not in use";
      remark.textContent = value ?? "";
    }
  }
}

/**
 * @param {HTMLElement} parent
 * @param {HandSample[]} samples
 * @param {ChartLine[]} lines
 * @param {number} limit of linear memory, or 0
 */
export function showChart(parent, samples, lines, limit) {
  /** @param {string} meter */
  const values = (meter) => samples.map((sample) => read(sample, meter)).map((v) => (typeof v === "number" ? v : null));
  const series = Object.fromEntries(lines.map(({ meter }) => [meter, values(meter)]));
  const isNear = limit && series.wasm_size.some((size) => (size ?? 0) >= NEAR * limit);
  ortmemCharts.timeline(parent, {
    x: samples.map((_, index) => index),
    xTitle: "sample",
    steps: samples.map(({ step, click }) => (click ? -1 : step)),
    phases: samples.map(({ phase }) => phase),
    lines,
    series,
    limits: isNear ? [{ meter: "wasm_size", name: "limit", value: limit }] : [],
    warmupEnd: null,
  });
}
