// The three charts. Plotly reads markup in its labels, so it is given no key, field or reason.

const INK = "#1f5fbf", BAND = "rgba(46, 160, 110, 0.22)", GREY = "#5d6877", GRID = "#edf0f4";
const KIND_COLOURS = {
  value: "#d1342b", transition: "#8a3fc7", stuck: "#b96a00", silent: "#66717f", drift: "#00838f",
};
const COLUMNS = 1200; // of a timeline, beyond which neighbouring points are drawn as one
const MARKED = 300; // incidents in view, the strongest first
const GAP_STEPS = 8; // a longer wait between readings breaks the line
const STRAYS = 10; // points at each end of a series that may be left out of view
const LABELS = 10; // of modes, that fit side by side
const FAINT = 0.03; // of the moves out of a regime; rarer ones get no arrow

const longestRun = (points) => points.reduce((most, { count }) => Math.max(most, count), 1);
// An axis from the lowest double to the highest would overflow.
const drawable = (value) => value && Math.min(Math.max(value, -1e100), 1e100);

function plot(box, traces, layout) {
  const common = {
    font: { family: "system-ui, sans-serif", size: 12, color: GREY },
    showlegend: false,
    hoverlabel: { bgcolor: "#fff", bordercolor: "#ccd3dd", font: { color: "#1c2430" } },
  };
  const config = { displayModeBar: false, responsive: true, showTips: false, doubleClick: false };
  return Plotly.react(box, traces, { ...common, ...layout }, config);
}

/** A series' packed columns as a list of points, each a run of `count` readings. */
function unpackPoints({ count, step_ms, length_ms, least, most, low, high, score }, cadenceMs) {
  let start = 0;
  const points = count.map((_, i) => ({
    start: (start += step_ms[i]), end: start + length_ms[i], count: count[i],
    least: least[i], most: most[i], low: low[i], high: high[i], score: score[i],
  }));
  // A run that spans a silence or a stray timestamp is drawn at one end of it, and not across.
  const middle = points[points.length >> 1].start;
  for (const point of points) {
    if (point.end - point.start <= GAP_STEPS * point.count * cadenceMs) continue;
    point.start = point.end = point.start < middle ? point.end : point.start;
  }
  return points.sort((a, b) => a.start - b.start);
}

/** The first and last times, less a few stray ones that would squeeze the rest into a line. */
function extent(points) {
  const few = Math.min(STRAYS, points.length >> 4);
  const first = points[few].start, last = points.at(-1 - few).end, reach = 10 * (last - first);
  return [
    points.find((point) => point.start >= first - reach).start,
    points.findLast((point) => point.end <= last + reach).end,
  ];
}

/** The points in a span and one beyond each end, merged to about one size that can be seen. */
function pointsInView(points, [from, to]) {
  const first = Math.max(points.findLastIndex((point) => point.start < from), 0);
  const beyond = points.findIndex((point) => point.start > to);
  const seen = points.slice(first, beyond < 0 ? points.length : beyond + 1);
  const inside = seen.slice(1, -1);
  const readings = inside.reduce((sum, { count }) => sum + count, 0);
  const inRuns = inside.reduce((sum, { count }) => sum + (count > 1 ? count : 0), 0);
  // Beside runs, the single readings around an incident would look like a change in the sensor.
  const run = inRuns > readings / 2 ? longestRun(inside) : 1;
  const size = readings > 3 * COLUMNS ? Math.max(run, readings / COLUMNS) : run;
  const widest = (to - from) / COLUMNS;
  const either = (choose, a, b) => (a === null || b === null ? (a ?? b) : choose(a, b));
  const merged = [];
  for (const point of seen) {
    const last = merged.at(-1);
    if (!last || last.count + point.count > size || point.start - last.end > GAP_STEPS * widest) {
      merged.push({ ...point });
      continue;
    }
    last.count += point.count;
    for (const name of ["least", "low"]) last[name] = either(Math.min, last[name], point[name]);
    for (const name of ["end", "most", "high", "score"]) {
      last[name] = either(Math.max, last[name], point[name]);
    }
  }
  return merged;
}

/** Splits the points wherever the sensor said nothing for long. */
function stretches(points, cadenceMs) {
  const waits = points.slice(1).map((point, i) => point.start - points[i].end);
  const usual = Math.max(waits.toSorted((a, b) => a - b)[waits.length >> 1] ?? 0, cadenceMs);
  const found = [];
  points.forEach((point, i) => {
    if (i === 0 || waits[i - 1] > GAP_STEPS * usual) found.push([]);
    found.at(-1).push(point);
  });
  return found;
}

function hoverText({ count, least, most, low, high, score }) {
  const reads = count === 1 ? `<b>${least}</b>` : `<b>${least} to ${most}</b> (${count} readings)`;
  if (low === null) return `${reads}<br>no band yet`;
  return `${reads}<br>expected ${number(low, high - low)} to ${number(high, high - low)}` +
    `<br>score ${score}`;
}

/** A run of readings is drawn as the range that it covers, which for one reading is a line. */
function timelineTraces(points, cadenceMs) {
  const parts = stretches(points, cadenceMs);
  const trace = (outline) => {
    const corners = parts.flatMap((part) => [...outline(part), null]);
    return {
      x: corners.map((corner) => corner && moment((corner[0].start + corner[0].end) / 2)),
      y: corners.map((corner) => corner && drawable(corner[0][corner[1]])),
      mode: "lines", hoverinfo: "skip", showlegend: false,
    };
  };
  const edge = (name) => (part) => part.filter((p) => p[name] !== null).map((p) => [p, name]);
  const area = (top, bottom) => (part) => [...edge(top)(part), ...edge(bottom)(part).reverse()];
  const longest = longestRun(points.slice(1, -1));
  const dotted = new Set(parts.filter((part) => part.length === 1 || points.length < 200).flat());
  const line = { color: INK, width: longest > 1 ? 0.7 : 1 };
  return [
    {
      ...trace(area("high", "low")), name: "expected", showlegend: true,
      fill: "toself", fillcolor: BAND, line: { width: 0 },
    },
    {
      ...trace(area("most", "least")), visible: longest > 1,
      fill: "toself", fillcolor: "rgba(31, 95, 191, 0.45)", line: { width: 0 },
    },
    { ...trace(edge("least")), visible: longest > 1, line },
    {
      ...trace(edge("most")), line, showlegend: true,
      name: longest > 1 ? `readings (the range of every ${whole(longest)})` : "readings",
      text: parts.flatMap((part) => [...part.map(hoverText), ""]),
      hoverinfo: "all", hovertemplate: "%{text}<extra></extra>",
    },
    {
      ...trace((part) => edge("most")(part.filter((p) => p.count === 1 && dotted.has(p)))),
      mode: "markers", marker: { color: INK, size: 4 },
    },
    { ...trace(edge("score")), yaxis: "y2", line: { color: GREY, width: 1 } },
  ];
}

function drawTimeline(box, series, incidents, span) {
  const points = pointsInView(series.points, span);
  const marked = incidents
    .filter((incident) => incident.from <= span[1] && incident.to >= span[0])
    .sort((a, b) => b.score - a.score)
    .slice(0, MARKED);
  const shapes = marked.map(({ from, to, kind }) => ({
    type: "rect", layer: "below", yref: "paper", x0: moment(from), x1: moment(to), y0: 0, y1: 1,
    fillcolor: KIND_COLOURS[kind], opacity: 0.18, line: { color: KIND_COLOURS[kind], width: 2 },
  }));
  const rings = Object.entries(KIND_COLOURS).map(([kind, color]) => {
    // The value of a whole key's incident is that of the first field that it names.
    const own = marked.filter((each) => each.kind === kind && each.fields[0] === series.field);
    return {
      x: own.map((each) => moment(each.from)), y: own.map((each) => drawable(each.value)),
      name: `${kind} incident`, mode: "markers", hoverinfo: "skip", cliponaxis: false,
      marker: { symbol: "circle-open", size: 10, color, line: { width: 2 } },
    };
  });
  if (marked.some(({ kind }) => kind === "silent")) {
    // A silence has no value to ring, so its shading gets an entry in the legend.
    const marker = { symbol: "square", size: 12, color: KIND_COLOURS.silent, opacity: 0.4 };
    rings.push({ x: [null], y: [null], name: "silent", mode: "markers", marker });
  }
  const limit = series.alarm_score;
  shapes.push({
    type: "line", xref: "paper", yref: "y2", x0: 0, x1: 1, y0: limit, y1: limit,
    line: { color: KIND_COLOURS.value, width: 1, dash: "dot" },
  });
  const readyAt = series.points.find((point) => point.low !== null)?.start ?? span[1];
  if (readyAt > span[0]) {
    const wide = readyAt - span[0] > (span[1] - span[0]) / 16;
    shapes.push({
      type: "rect", layer: "below", yref: "paper", x0: moment(span[0]), x1: moment(readyAt),
      y0: 0, y1: 1, fillcolor: "rgba(93, 104, 119, 0.07)", line: { width: 0 },
      label: { text: wide ? "warm-up" : "", textposition: "top left" },
    });
  }
  const axis = { gridcolor: GRID, zeroline: false, fixedrange: true, automargin: true };
  return plot(box, [...timelineTraces(points, 1000 * series.cadence_seconds), ...rings], {
    margin: { l: 64, r: 8, t: 26, b: 38 },
    showlegend: true,
    legend: {
      orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom", traceorder: "normal",
      itemclick: false, itemdoubleclick: false,
    },
    hovermode: "x unified",
    shapes,
    xaxis: {
      type: "date", range: span.map(moment), anchor: "y2", gridcolor: GRID,
      hoverformat: "%Y-%m-%d %H:%M:%S", spikethickness: 1,
    },
    yaxis: { ...axis, domain: [0.24, 1], exponentformat: "SI" },
    yaxis2: {
      ...axis, domain: [0, 0.18], range: [0, 2.5 * limit], title: { text: "score" },
      tickvals: [limit], tickformat: ".2~r",
    },
  });
}

function drawDensity(box, { x, density, modes, regions, quantiles }) {
  const scale = quantiles.p99 - quantiles.p01;
  const nearer = (at) => (a, _, b) => (Math.abs(x[b] - at) < Math.abs(x[a] - at) ? b : a);
  const height = (at) => density[x.reduce(nearer(at), 0)];
  // A few learned outliers would otherwise squeeze the body into one line.
  const range = scale > 0
    ? [Math.max(x[0], quantiles.p01 - scale / 2), Math.min(x.at(-1), quantiles.p99 + scale / 2)]
    : [x[0], x.at(-1)];
  const margin = (range[1] - range[0]) * (scale > 0 ? 0.04 : 20); // a constant is a spike
  const labelled = [];
  for (const mode of modes.toSorted((a, b) => b.mass - a.mass)) {
    const clear = ({ value }) => Math.abs(value - mode.value) > (range[1] - range[0]) / LABELS;
    if (labelled.every(clear)) labelled.push(mode);
  }
  const label = ({ value, mass }) =>
    brief(value, scale, labelled.map((mode) => mode.value)) +
    (modes.length > 1 ? `<br>${percent(mass)}` : "");
  // A point mass is a spike of any height. It is cut off, or it would flatten the rest.
  const smooth = density.filter((y, i) => y < 5 * Math.max(density[i - 1], density[i + 1]));
  const top = smooth.length ? Math.min(Math.max(...density), 1.5 * Math.max(...smooth)) : Infinity;
  const curve = {
    x, y: density.map((y) => Math.min(y, top)), mode: "lines", fill: "tozeroy", fillcolor: "rgba(31, 95, 191, 0.15)",
    line: { color: INK, width: 1.5 }, hoverinfo: "skip",
  };
  const peaks = {
    x: modes.map((mode) => mode.value), y: modes.map((mode) => Math.min(height(mode.value), top)),
    text: modes.map((mode) => (labelled.includes(mode) ? label(mode) : "")),
    hovertext: modes.map((mode) => `mode ${number(mode.value, scale)}: ${percent(mode.mass)}`),
    mode: "markers+text", textposition: "top center", marker: { color: INK, size: 7 },
    hoverinfo: "text", cliponaxis: false,
  };
  const strips = {
    type: "bar", yaxis: "y2", y: regions.map(() => 1), hoverinfo: "text",
    x: regions.map(({ low, high }) => (low + high) / 2),
    width: regions.map(({ low, high }) => high - low),
    marker: { color: regions.map((_, i) => (i % 2 ? "#8fa3bf" : "#c9d4e4")) },
    hovertext: regions.map(({ low, high, mass, bandwidth }) =>
      `region ${number(low, scale)} to ${number(high, scale)}: ${percent(mass)}` +
      `<br>bandwidth ${number(bandwidth, bandwidth)}`),
  };
  const hidden = { visible: false, fixedrange: true };
  return plot(box, [curve, peaks, strips], {
    margin: { l: 16, r: 16, t: 36, b: 24 },
    xaxis: {
      range: [range[0] - margin, range[1] + margin], anchor: "y2", fixedrange: true,
      showgrid: false, zeroline: false, ticks: "outside", exponentformat: "SI",
    },
    yaxis: { ...hidden, domain: [0.09, 1], rangemode: "tozero" },
    yaxis2: { ...hidden, domain: [0, 0.06], range: [0, 1] },
  });
}

/** Regimes in a row. Moves to the right arch above it, and moves to the left below. */
function drawTransitions(box, { regimes, transitions, current }, label) {
  const moves = transitions.filter(({ from, to }) => from !== to);
  const leaving = (id) => moves.reduce((sum, m) => sum + (m.from === id ? m.probability : 0), 0);
  const drawn = moves
    .map((move) => ({ ...move, share: move.probability / leaving(move.from) }))
    .filter(({ share }) => share >= FAINT);
  const longest = Math.max(1, ...drawn.map(({ from, to }) => Math.abs(to - from)));
  const along = Array.from({ length: 25 }, (_, i) => i / 24);
  const annotations = [];
  const arrows = drawn.map(({ from, to, share }) => {
    const side = Math.sign(to - from), rise = 0.65 * (Math.abs(to - from) / longest) ** 0.7;
    const x = along.map((t) => from + 0.08 * side + t * (to - from - 0.16 * side));
    const y = along.map((t) => side * (0.3 + 4 * rise * t * (1 - t)));
    const color = share >= 0.25 ? "#4b5a6e" : "#b3bdca";
    if (share >= 0.1) {
      const text = percent(share);
      annotations.push({ x: x[12], y: y[12], text, showarrow: false, bgcolor: "#fff" });
    }
    return {
      x, y, mode: "lines+markers", line: { color, width: 1 + 1.5 * share }, hoverinfo: "text",
      hovertext: `${percent(share)} of the moves out of regime ${from} go to regime ${to}`,
      marker: {
        symbol: "arrow", angleref: "previous", color, opacity: 1, line: { width: 0 },
        size: along.map((t) => (t === 1 ? 11 : 0)),
      },
    };
  });
  const nodes = {
    x: regimes.map(({ id }) => id), y: regimes.map(() => 0), mode: "markers+text",
    text: regimes.map((regime) => `<b>${label(regime)}</b><br>${percent(regime.share)}`),
    hovertext: regimes.map(({ id, share, stay_readings }) =>
      `regime ${id}: ${percent(share)} of readings` +
      (stay_readings ? `<br>lasts about ${counted(Math.round(stay_readings), "reading")}` : "")),
    hoverinfo: "text", textfont: { color: "#1c2430", size: 11 },
    marker: {
      size: 52, opacity: 1, color: regimes.map(({ id }) => (id === current ? "#bcd4f7" : GRID)),
      line: { color: INK, width: regimes.map(({ id }) => (id === current ? 2 : 0)) },
    },
  };
  const hidden = { visible: false, fixedrange: true };
  return plot(box, [...arrows, nodes], {
    margin: { l: 0, r: 0, t: 4, b: 4 },
    annotations,
    xaxis: { ...hidden, range: [0.5, regimes.length + 0.5] },
    yaxis: { ...hidden, range: [-1.08, 1.08] },
  });
}
