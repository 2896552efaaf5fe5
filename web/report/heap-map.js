// A heap as rows of cells, read like text, each as dark as it is full.
{
  const COLUMNS = 64;

  globalThis.ortmemHeapMap = (parent, title, { cell, start, top, used }) => {
    const { colour, plot } = ortmemCharts;
    const { size } = ortmemUnits;
    const rows = Array.from({ length: used.length / COLUMNS }, (_, row) => row);
    /** @template T @param {(bytes: number, from: number) => T} value */
    const cells = (value) =>
      rows.map((row) =>
        used.slice(row * COLUMNS, (row + 1) * COLUMNS).map((bytes, i) => value(bytes, (row * COLUMNS + i) * cell)),
      );
    /** @param {number} bytes @param {number} from */
    const kind = (bytes, from) => (bytes ? "live" : from < start ? "static" : from >= top ? "end" : "hole");
    const words = { static: "static data and stack", hole: "a hole between live blocks", end: "the free end" };
    const text = cells((bytes, from) => {
      const here = kind(bytes, from);
      return `${size(cell)} at ${size(from)}<br>${here === "live" ? `${size(bytes)} live` : words[here]}`;
    });
    /** @param {string} wanted @param {string} faint @param {string} full */
    const layer = (wanted, faint, full = faint) => ({
      type: "heatmap",
      z: cells((bytes, from) => (kind(bytes, from) === wanted ? bytes / cell : null)),
      text,
      ...{ zmin: 0, zmax: 1, xgap: 1, ygap: 1, showscale: false, hoverongaps: false },
      colorscale: [
        [0, faint],
        [1, full],
      ],
      hovertemplate: "%{text}<extra></extra>",
    });
    const layers = [
      layer("static", colour("--static")),
      layer("hole", colour("--hole")),
      layer("end", colour("--line")),
      layer("live", colour("--live-faint"), colour("--live")),
    ];
    const labelled = rows.filter((row) => row % 8 === 0);
    const ticks = { tickvals: labelled, ticktext: labelled.map((row) => size(row * COLUMNS * cell)) };
    plot(parent, title, layers, {
      xaxis: { visible: false, fixedrange: true },
      yaxis: { autorange: "reversed", showgrid: false, ...ticks },
    });
  };
}
