// What the detector has learned of a key: densities, regimes and transitions.

const LABELS = 10; // of modes, that fit side by side
const FAINT = 0.03; // of the moves out of a regime; rarer ones get no arrow

function panel(title, caption, content) {
  return element("div", {}, element("h4", {}, title), quiet(caption, "p"), content);
}

function seriesModels(series, charts) {
  const { density, regimes } = series;
  if (!density) return null;
  const scale = density.quantiles.p99 - density.quantiles.p01;
  const centres = regimes.map(({ centre }) => centre);
  return element(
    "div",
    { className: "models" },
    density.count > 0 && panel(
      "Density at the end",
      `Of about ${counted(density.count, "recent reading")}, without those in incidents. Dots are modes. ` +
        "Each stripe is a region with its own bandwidth.",
      charts.add("model", (box) => drawDensity(box, density)),
    ),
    transitionsPanel(series, charts, ({ centre }) => brief(centre, scale, centres)),
  );
}

function transitionsPanel(chain, charts, label) {
  if (!chain.regimes.length) return null;
  const caption = chain.regimes.length === 1
    ? "One regime: readings vary around one level, with no lasting states to move between."
    : "Circles give each regime's share of readings; the last one seen is ringed. " +
      "Arrows say where it goes when it leaves.";
  const graph = charts.add("model", (box) => drawTransitions(box, chain, label));
  return panel("Regimes and transitions", caption, graph);
}

function togetherSection(together, charts) {
  const { fields, regimes } = together;
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const rows = fields.map((field) => {
    const centres = regimes.map(({ centre }) => centre[field]);
    const scale = Math.max(...centres) - Math.min(...centres);
    return row("td", [field, ...centres.map((centre) => number(centre, scale))]);
  });
  const head = row("th", ["Field", ...regimes.map(({ id }) => `#${id}`)]);
  const centres = element("div", { className: "scroll" }, element("table", {}, head, ...rows));
  return element(
    "section",
    {},
    heading(element("h3", {}, "The fields together"), quiet("which values come with which")),
    element(
      "div",
      { className: "models" },
      panel("Centres", "Each field's usual value in each regime.", centres),
      transitionsPanel(together, charts, ({ id }) => `#${id}`),
    ),
  );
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
    x, y: density.map((y) => Math.min(y, top)), mode: "lines", fill: "tozeroy",
    fillcolor: colour("tint"),
    line: { color: colour("line"), width: 1.5 }, hoverinfo: "skip",
  };
  const peaks = {
    x: modes.map((mode) => mode.value), y: modes.map((mode) => Math.min(height(mode.value), top)),
    text: modes.map((mode) => (labelled.includes(mode) ? label(mode) : "")),
    hovertext: modes.map((mode) => `mode ${number(mode.value, scale)}: ${percent(mode.mass)}`),
    mode: "markers+text", textposition: "top center", marker: { color: colour("line"), size: 7 },
    hoverinfo: "text", cliponaxis: false,
  };
  const strips = {
    type: "bar", yaxis: "y2", y: regions.map(() => 1), hoverinfo: "text",
    x: regions.map(({ low, high }) => (low + high) / 2),
    width: regions.map(({ low, high }) => high - low),
    marker: { color: regions.map((_, i) => colour(i % 2 ? "quiet" : "edge")) },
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
    const color = colour(share >= 0.25 ? "quiet" : "edge");
    if (share >= 0.1) {
      const text = percent(share);
      annotations.push({ x: x[12], y: y[12], text, showarrow: false, bgcolor: colour("paper") });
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
    hoverinfo: "text", textfont: { color: colour("text"), size: 11 },
    marker: {
      size: Math.min(52, (0.9 * box.clientWidth) / regimes.length), opacity: 1,
      color: regimes.map(({ id }) => colour(id === current ? "chosen" : "grid")),
      line: { color: colour("line"), width: regimes.map(({ id }) => (id === current ? 2 : 0)) },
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
