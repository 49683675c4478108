// One series over time. The plot's margins are fixed, so that stacked fields line up, and so that
// the incidents can be laid over it as ordinary links.

const MARGIN = { l: 56, r: 10, t: 10, b: 38 };
const MARKED = 300; // incidents in view, the worst first
const LABEL_PIXELS = 70; // a narrower stretch has no room for its name
const SCORE_PANE = 0.2; // of the height

const scoreHeight = (score) => (score === null ? null : Math.log1p(Math.max(score, 0)));

function hoverText({ count, least, most, low, high, score }) {
  const reads = count === 1 ? `<b>${least}</b>` : `<b>${least} to ${most}</b> (${count} readings)`;
  if (low === null) return `${reads}<br>no band`;
  return `${reads}<br>expected ${number(low, high - low)} to ${number(high, high - low)}` +
    (score === null ? "" : `<br>score ${score.toFixed(1)}`);
}

/** A run of readings is drawn as the range that it covers, which for one reading is a line. */
function readingTraces(points, clock) {
  const parts = stretches(points);
  const trace = (outline, height = drawable) => {
    const corners = parts.flatMap((part) => [...outline(part), null]);
    return {
      x: corners.map((corner) => corner && clock.toAxis((corner[0].start + corner[0].end) / 2)),
      y: corners.map((corner) => corner && height(corner[0][corner[1]])),
      mode: "lines", hoverinfo: "skip",
    };
  };
  const edge = (name) => (part) => part.filter((p) => p[name] !== null).map((p) => [p, name]);
  const area = (top, bottom) => (part) => [...edge(top)(part), ...edge(bottom)(part).reverse()];
  const filled = (name) => ({ fill: "toself", fillcolor: colour(name), line: { width: 0 } });
  const runs = longestRun(points) > 1;
  const dotted = new Set(parts.filter((part) => part.length === 1 || points.length < 200).flat());
  const line = { color: colour("line"), width: runs ? 0.8 : 1.2 };
  return [
    { ...trace(area("high", "low")), ...filled("band") },
    { ...trace(area("most", "least")), ...filled("run"), visible: runs },
    { ...trace(edge("least")), visible: runs, line },
    {
      ...trace(edge("most")), line, name: "readings",
      text: parts.flatMap((part) => [...part.map(hoverText), ""]),
      hoverinfo: "all", hovertemplate: "%{text}<extra></extra>",
    },
    {
      ...trace((part) => edge("most")(part.filter((p) => p.count === 1 && dotted.has(p)))),
      mode: "markers", marker: { color: colour("line"), size: 4 },
    },
    {
      ...trace(edge("score"), scoreHeight), name: "score", yaxis: "y2",
      line: { color: colour("quiet"), width: 1 },
    },
  ];
}

function forecastTraces(ahead, clock) {
  const x = ahead.map(({ start }) => clock.toAxis(start));
  const column = (name) => ahead.map((point) => drawable(point[name]));
  const text = ahead.map(({ value, low, high }) => {
    const [middle, from, to] = [value, low, high].map((each) => number(each, high - low));
    return `forecast <b>${middle}</b><br>90% within ${from} to ${to}`;
  });
  return [
    {
      x: [...x, ...x.toReversed()], y: [...column("high"), ...column("low").reverse()],
      mode: "lines", fill: "toself", fillcolor: colour("ahead"), line: { width: 0 },
      hoverinfo: "skip",
    },
    {
      x, y: column("value"), text, name: "forecast", mode: "lines",
      line: { color: colour("forecast"), width: 1.5, dash: "dot" },
      hovertemplate: "%{text}<extra></extra>",
    },
  ];
}

/** What is in view, and any limit that is near enough not to flatten it. */
function valueRange(points, limits) {
  const values = points.flatMap((p) => [p.least, p.most, p.low, p.high]).filter(Number.isFinite);
  if (!values.length) return [0, 1];
  const low = drawable(least(values)), high = drawable(most(values)), reach = 3 * (high - low);
  const near = limits.filter((limit) => limit > low - reach && limit < high + reach);
  const [from, to] = [Math.min(low, ...near), Math.max(high, ...near)];
  const margin = 0.08 * (to - from) || Math.abs(to) / 100 || 1;
  return [from - margin, to + margin];
}

/** Shaded stretches, and lines across. */
function timelineShapes(series, marked, span, range) {
  const { clock, points } = series, labelled = LABEL_PIXELS / main.clientWidth;
  const shade = (from, to, name, opacity, text = "") => ({
    type: "rect", layer: "below", yref: "paper", y0: 0, y1: 1, opacity,
    x0: clock.toAxis(Math.max(from, span[0])), x1: clock.toAxis(Math.min(to, span[1])),
    fillcolor: colour(name), line: { color: colour(name), width: opacity < 1 ? 2 : 0 },
    label: {
      text: share(Math.min(to, span[1]), span) - Math.max(share(from, span), 0) > labelled ? text : "",
      textposition: "top left",
    },
  });
  const across = (yref, y, name, text) => ({
    type: "line", xref: "paper", yref, x0: 0, x1: 1, y0: y, y1: y,
    line: { color: colour(name), width: 1, dash: text ? "dash" : "dot" },
    label: { text: text ?? "", textposition: "start", font: { color: colour(name) } },
  });
  const readyAt = points.find((point) => point.low !== null)?.start ?? points.at(-1)?.end;
  return [
    series.scored && readyAt > span[0] && points[0].start < span[1] &&
      shade(points[0].start, readyAt, "veil", 1, "warm-up"),
    ...series.muted.filter((mute) => overlaps(mute, span))
      .map(({ start, end }) => shade(start, end, "hush", 1, "muted")),
    ...marked.map(({ start, end, kind }) => shade(start, end, kind, 0.16)),
    ...series.limits.filter(({ value }) => value > range[0] && value < range[1])
      .map(({ side, value }) => across("y", value, "limit", `${side} limit ${value}`)),
    series.scored && across("y2", scoreHeight(series.alarm_score), "value"),
  ].filter(Boolean);
}

/** A ring where each incident opened, on every field that it names, and a diamond at its peak. */
function incidentLinks(series, marked, span, range) {
  const mark = (incident, className, ms, value) => {
    if (ms < span[0] || ms > span[1]) return [];
    const height = value === null ? "50%" : percentOf(drawable(value), range);
    const label = printable(`${incident.kind} incident: ${reasonOf(incident)}`);
    return link({ incident: incident.id }, "", {
      className: `${className} ${incident.kind}`, title: label, ariaLabel: label,
      tabIndex: -1, // the list below has the same links
      style: `left: ${percentOf(ms, span)}; bottom: ${height}`,
    });
  };
  return marked.flatMap((incident) => {
    const { start, value, peak_time, peak_value, fields, kind } = incident;
    // An event's values are those of the first field that it names.
    const own = (given, ms) =>
      fields[0] === series.field && kind !== "silent" ? given : valueAt(series.points, ms);
    const far = share(peak_time, span) - share(start, span) > 0.015;
    return [
      mark(incident, "ring", start, own(value, start)),
      far ? mark(incident, "peak", peak_time, own(peak_value, peak_time)) : [],
    ].flat();
  });
}

function timeline(series, charts, currentSpan, zoom) {
  const floor = series.scored ? SCORE_PANE + 0.06 : 0;
  const marks = element("div", { style: `height: ${100 * (1 - floor)}%` });
  const inset = `inset: ${MARGIN.t}px ${MARGIN.r}px ${MARGIN.b}px ${MARGIN.l}px`;
  const paint = async (box) => {
    const span = currentSpan(), { clock } = series;
    const points = pointsInView(series.points, span);
    const inside = [...points, ...series.ahead].filter((point) => overlaps(point, span));
    const marked = series.incidents.filter((each) => overlaps(each, span)).slice(0, MARKED);
    const range = valueRange(inside, series.limits.map(({ value }) => value));
    const alarm = series.alarm_score ?? 1;
    const highest = Math.max(most(inside.map(({ score }) => score ?? 0)), alarm);
    const ticks = scoreHeight(highest) > 1.7 * scoreHeight(alarm) ? [alarm, highest] : [alarm];
    const axis = { gridcolor: colour("grid"), zeroline: false, fixedrange: true };
    marks.replaceChildren(...incidentLinks(series, marked, span, range));
    await plot(box, [...readingTraces(points, clock), ...forecastTraces(series.ahead, clock)], {
      margin: { ...MARGIN, autoexpand: false },
      hovermode: "x unified",
      shapes: timelineShapes(series, marked, span, range),
      xaxis: { ...timeAxis(clock, span), anchor: "y2", spikethickness: 1 },
      yaxis: { ...axis, domain: [floor, 1], range, exponentformat: "SI" },
      yaxis2: {
        ...axis, visible: series.scored, domain: [0, SCORE_PANE],
        range: [0, 1.1 * scoreHeight(Math.max(highest, 1.5 * alarm))],
        tickvals: ticks.map(scoreHeight),
        ticktext: ticks.map((score) => (score < 1e5 ? score.toFixed(1) : score.toExponential(0))),
      },
    });
    listenForZoom(box, clock, zoom);
  };
  const over = element("div", { className: "marks", style: inset }, marks);
  return element("div", { className: "frame" }, charts.add("timeline", paint), over);
}
