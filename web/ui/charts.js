// Memory over time, drawn with plotly for a report and for the live page alike.
{
  const MOST_MARKERS = 320;
  const LEAST_SCALE = 1024;
  const SYMBOLS = ["circle", "diamond", "square", "triangle-up", "x", "star", "cross"];

  /** @param {string} name of a CSS variable that holds a colour as #rrggbb @param {number} [opacity] */
  const colour = (name, opacity = 1) => {
    const hex = getComputedStyle(document.documentElement).getPropertyValue(name).trim();
    return `rgba(${[1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16))},${opacity})`;
  };

  /** plotly reads tags in any text, links among them. @param {string} text */
  const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

  /** For things that are counted, which have no halves. @param {number[]} values */
  const wholeTicks = (values) => (Math.max(...values) - Math.min(...values) < 8 ? { dtick: 1 } : {});

  /** @type {Charts["plot"]} */
  const plot = (parent, title, traces, { xaxis, yaxis, ...layout }) => {
    let figure = [...parent.querySelectorAll("figure")].find((each) => each.dataset.title === title);
    if (!figure) {
      figure = parent.appendChild(document.createElement("figure"));
      figure.dataset.title = title;
      figure.append(
        Object.assign(document.createElement("figcaption"), { textContent: title }),
        document.createElement("div"),
      );
    }
    // On a touch screen, a drag has to scroll the page.
    const axis = {
      gridcolor: colour("--line"),
      zeroline: false,
      automargin: true,
      ticks: "outside",
      tickcolor: colour("--line"),
    };
    const whole = {
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("--muted") },
      margin: { l: 8, r: 8, t: 8, b: 8 },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
      hoverlabel: { bgcolor: colour("--card"), bordercolor: colour("--line"), font: { color: colour("--text") } },
      xaxis: { ...axis, fixedrange: matchMedia("(pointer: coarse)").matches, ...xaxis },
      yaxis: { ...axis, fixedrange: true, ...yaxis },
      ...layout,
    };
    Plotly.react(figure.lastElementChild, traces, whole, { displayModeBar: false, responsive: true });
  };

  /** @param {Timeline} data @param {ChartLine} line @param {number} unit @param {string} [series] */
  const points = (data, line, unit, series = line.meter) => ({
    x: [...data.x],
    y: data.series[series].map((value) => (value === null ? null : value / unit)),
    text: data.series[series].map((value, i) => {
      const step = data.steps[i] < 0 ? "" : `step ${data.steps[i]}, `;
      const count = ortmemUnits.count(value ?? 0);
      const amount = line.counts ? count : `${ortmemUnits.size(value ?? 0)} (${count} B)`;
      return `${amount}<br>${step}${plain(data.phases[i])}`;
    }),
    hovertemplate: "%{text}<extra></extra>",
    connectgaps: line.isSparse,
  });

  /** A marker of its own for each phase that the workload marked. @param {Timeline} data @param {ChartLine} line @param {number} unit */
  const phaseMarkers = (data, line, unit) => {
    const live = points(data, line, unit);
    const named = [...new Set(data.phases)].filter((phase) => !["load", "setup", "step", "teardown"].includes(phase));
    return named.slice(0, SYMBOLS.length).map((phase, index) => ({
      ...live,
      y: live.y.map((value, i) => (data.phases[i] === phase ? value : null)),
      name: plain(phase),
      mode: "markers",
      marker: { symbol: SYMBOLS[index], size: 6, color: colour(phase === "failure" ? "--bad" : "--live") },
    }));
  };

  /** @param {HTMLElement} parent @param {Timeline} data @param {string} title */
  const drawPanel = (parent, data, title) => {
    const held = data.lines.filter(({ panel, meter }) => panel === title && data.series[meter].some((v) => v !== null));
    if (!held.length) return;
    const limits = data.limits.filter(({ meter }) => held.some((line) => line.meter === meter));
    const values = held.flatMap(({ meter }) => [...data.series[meter], ...(data.series[`${meter}_peak`] ?? [])]);
    const highest = Math.max(...values.map((value) => value ?? 0), ...limits.map(({ value }) => value));
    if (!highest) return;
    const unit = held[0].counts ? { name: "", bytes: 1 } : ortmemUnits.unit(highest);
    /** @type {object[]} */
    const traces = held.flatMap((drawn) => {
      const { meter, label: name, colour: tint } = drawn;
      const line = { color: colour(tint), width: 2, shape: meter === "wasm_size" ? "hv" : "linear" };
      const filled = meter.startsWith("wasm_") && { fill: "tozeroy", fillcolor: colour(tint, 0.14) };
      const mode = data.x.length > 1 ? "lines" : "markers";
      const trace = { ...points(data, drawn, unit.bytes), name, mode, line, legendgroup: name, ...filled };
      if (!data.series[`${meter}_peak`]) return [trace];
      const dotted = { ...line, width: 1, dash: "dot", shape: "vh" };
      return [
        trace,
        {
          ...points(data, drawn, unit.bytes, `${meter}_peak`),
          mode,
          line: dotted,
          legendgroup: name,
          showlegend: false,
        },
      ];
    });
    const marked = held.find(({ meter }) => meter === "wasm_live");
    if (marked && data.x.length <= MOST_MARKERS) traces.push(...phaseMarkers(data, marked, unit.bytes));
    /** @type {object[]} */
    const shapes = limits.map(({ name, value }) => ({
      type: "line",
      ...{ xref: "paper", x0: 0, x1: 1, y0: value / unit.bytes, y1: value / unit.bytes },
      line: { color: colour("--bad"), width: 1.5, dash: "dash" },
      label: { text: `${name} ${ortmemUnits.size(value)}`, textposition: "middle", font: { color: colour("--bad") } },
    }));
    if (data.warmupEnd !== null) {
      shapes.push({
        type: "line",
        ...{ yref: "paper", y0: 0, y1: 1, x0: data.warmupEnd, x1: data.warmupEnd },
        line: { color: colour("--muted"), width: 1, dash: "dot" },
        label: {
          text: " warm-up ends ",
          textposition: "end",
          textangle: 0,
          // On the side of the line that has more room.
          xanchor: 2 * data.warmupEnd < data.x[0] + data.x[data.x.length - 1] ? "left" : "right",
          yanchor: "top",
          font: { size: 11 },
        },
      });
    }
    for (const { x, name, model } of marked ? (data.sessions ?? []) : []) {
      const line = { color: colour("--live"), width: 1, dash: "dashdot" };
      traces.push({ x: [null], y: [null], mode: "lines", line, name: `${name}: ${plain(model)} is created` });
      shapes.push({
        type: "line",
        ...{ yref: "paper", y0: 0, y1: 0.92, x0: x, x1: x },
        line,
        label: { text: name, textposition: "end", textangle: 0, yanchor: "bottom", font: { size: 11 } },
      });
    }
    if (data.failure) {
      shapes.push({
        type: "line",
        ...{ yref: "paper", y0: 0, y1: 1, x0: data.failure.x, x1: data.failure.x },
        line: { color: colour("--bad"), width: 2.5 },
        label: {
          ...{
            text: `${data.failure.verdict} `,
            textposition: "start",
            textangle: 0,
            xanchor: "right",
            yanchor: "bottom",
          },
          font: { color: colour("--bad"), size: 13 },
        },
      });
    }
    const yaxis = {
      range: [0, (1.14 * highest) / unit.bytes || 1],
      ticksuffix: ` ${unit.name}`,
      ...(held[0].counts && wholeTicks([0, highest])),
    };
    const xaxis = { title: { text: data.xTitle, standoff: 4 }, showgrid: false };
    plot(parent, title, traces, { xaxis, yaxis, shapes, showlegend: true });
  };

  globalThis.ortmemCharts = {
    colour,
    plain,
    plot,

    timeline(parent, data) {
      for (const panel of new Set(data.lines.map((line) => line.panel))) drawPanel(parent, data, panel);
    },

    growth(parent, { title, counts, steps, gains, base, isUnjudged }) {
      if (!isUnjudged && ![...gains, ...(base?.gains ?? [])].some(Boolean)) return;
      const unit = counts ? { name: "", bytes: 1 } : ortmemUnits.unit(Math.max(...gains, ...(base?.gains ?? [])));
      const trace = {
        x: steps,
        y: gains.map((gain) => gain / unit.bytes),
        text: gains.map((gain, i) => `${ortmemUnits.count(gain)}${counts ? "" : " B"} after step ${steps[i]}`),
        hovertemplate: "%{text}<extra></extra>",
        mode: steps.length > 100 ? "lines" : "lines+markers",
        line: { color: colour(isUnjudged ? "--live" : "--bad"), width: 2 },
        marker: { size: 5 },
      };
      // On a scale of a few bytes, the allocator's padding would look like a leak.
      const range =
        isUnjudged && !counts && Math.max(...gains) < LEAST_SCALE ? [-LEAST_SCALE / 8, LEAST_SCALE] : undefined;
      const earlier = base && {
        ...{ name: "base", x: base.steps, y: base.gains.map((gain) => gain / unit.bytes), mode: "lines" },
        line: { color: colour("--muted"), width: 2, dash: "dash" },
      };
      const traces = earlier ? [earlier, { ...trace, name: "head" }] : [trace];
      plot(parent, `${isUnjudged || base ? "Left behind" : "The leak"}: ${title} gained since warm-up`, traces, {
        xaxis: { title: { text: "step", standoff: 4 }, showgrid: false, ...wholeTicks(steps) },
        yaxis: { rangemode: "tozero", range, ticksuffix: ` ${unit.name}`, ...(counts && wholeTicks([0, ...gains])) },
      });
    },

    whenThemeChanges(redraw) {
      matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
    },
  };
}
