// Memory against something other than time: the size of an input, and the nodes of a graph.
{
  const { colour, plain, plot } = ortmemCharts;

  globalThis.ortmemCurves = {
    fit(parent, { title, grow, budget, points, stopped }) {
      const unit = ortmemUnits.unit(Math.max(budget ?? 0, ...points.map(([, peak]) => peak)));
      const trace = {
        x: points.map(([size]) => size),
        y: points.map(([, peak]) => peak / unit.bytes),
        text: points.map(([size, peak]) => `${ortmemUnits.size(peak)} at ${ortmemUnits.count(size)}`),
        hovertemplate: "%{text}<extra></extra>",
        mode: "lines+markers",
        line: { color: colour("--size"), width: 2 },
        marker: { size: 8, color: points.map(([, , fits]) => colour(fits ? "--live" : "--bad")) },
      };
      const line = { color: colour("--bad"), width: 1.5, dash: "dash" };
      /** @param {string} text */
      const label = (text) => ({ text, textposition: "start", textangle: 0, font: { color: colour("--bad") } });
      const shapes = [];
      if (budget) {
        const y = budget / unit.bytes;
        shapes.push({
          type: "line",
          xref: "paper",
          x0: 0,
          x1: 1,
          y0: y,
          y1: y,
          line,
          label: { ...label("budget"), xanchor: "left", yanchor: "bottom" },
        });
      }
      if (stopped) {
        shapes.push({
          type: "line",
          yref: "paper",
          y0: 0.05,
          y1: 1,
          x0: stopped,
          x1: stopped,
          line,
          label: { ...label("fails "), xanchor: "right" },
        });
      }
      plot(parent, `Peak of ${title}`, [trace], {
        xaxis: { title: { text: plain(grow), standoff: 4 }, showgrid: false, rangemode: "tozero" },
        yaxis: { rangemode: "tozero", ticksuffix: ` ${unit.name}` },
        shapes,
      });
    },

    nodes(parent, levels) {
      const unit = ortmemUnits.unit(levels.reduce((most, [, , bytes]) => Math.max(most, bytes), 0));
      const trace = {
        y: levels.map(([, , bytes]) => bytes / unit.bytes),
        text: levels.map(([node, op, bytes]) => `${ortmemUnits.size(bytes)}<br>${plain(node)} (${plain(op)})`),
        hovertemplate: "%{text}<extra></extra>",
        line: { color: colour("--live"), width: 1.5, shape: "hvh" },
        mode: "lines",
        fill: "tozeroy",
        fillcolor: colour("--live", 0.14),
      };
      plot(parent, "Live during a run, beyond the weights", [trace], {
        xaxis: { title: { text: "node, in the order that they run", standoff: 4 }, showgrid: false },
        yaxis: { rangemode: "tozero", ticksuffix: ` ${unit.name}` },
      });
    },
  };
}
